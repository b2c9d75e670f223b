//! Errors, warnings and progress. They go to standard error, which may be closed or full without
//! that being a reason to stop.

use super::{BOLD, CYAN, RED, Terminal, YELLOW};
use anstyle::Style;
use std::io::{self, Write};
use tracewright_recording::Warning;

fn notice(
    terminal: Terminal,
    (style, label): (Style, &str),
    message: &str,
    advice: Option<&str>,
) -> String {
    let line = |style, label: &str, text| {
        format!("{} {}\n", terminal.paint(style, label), terminal.wrap(label.len() + 1, text))
    };
    line(style, label, message)
        + &advice.map_or(String::new(), |advice| line(CYAN, "  help:", advice))
}

pub fn format_warnings(terminal: Terminal, warnings: &[Warning]) -> String {
    let format = |found: &Warning| {
        notice(terminal, (YELLOW, "warning:"), &found.message, Some(&found.advice))
    };
    warnings.iter().map(format).collect()
}

pub fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn terminal() -> Terminal {
    Terminal::of(io::stderr())
}

pub fn error(message: &str, advice: Option<&str>) {
    say(&notice(terminal(), (RED, "error:"), message, advice));
}

pub fn warnings(warnings: &[Warning]) {
    say(&format_warnings(terminal(), warnings));
}

pub fn progress(message: &str) {
    say(&notice(terminal(), (BOLD, "tracewright:"), message, None));
}
