//! Errors, warnings and progress. They go to standard error, which may be closed or full without
//! that being a reason to stop.

use super::{BOLD, CYAN, RED, Terminal, YELLOW, progress, text};
use anstyle::Style;
use std::io::{self, Write};
use tracewright_diagnostic::{Diagnostic, Digest};

fn labelled(terminal: Terminal, style: Style, label: &str, text: &str) -> String {
    format!("{} {}\n", terminal.paint(style, label), terminal.wrap(label.len() + 1, text))
}

fn details(terminal: Terminal, excerpt: Option<&str>, advice: &str) -> String {
    let advice = Some(advice).filter(|advice| !advice.is_empty());
    let excerpt =
        excerpt.into_iter().flat_map(str::lines).map(|line| format!("    {}\n", text::safe(line)));
    excerpt.chain(advice.map(|advice| labelled(terminal, CYAN, "  help:", advice))).collect()
}

/// Lays out warnings, each with its excerpt and its advice.
pub fn format_warnings(terminal: Terminal, warnings: &[Diagnostic]) -> String {
    let format = |Diagnostic { message, advice, excerpt, .. }: &Diagnostic| {
        labelled(terminal, YELLOW, "warning:", message)
            + &details(terminal, excerpt.as_deref(), advice)
    };
    warnings.iter().map(format).collect()
}

/// Writes to standard error, in place of any progress bar.
pub fn say(text: impl AsRef<[u8]>) {
    progress::clear();
    let _ = io::stderr().write_all(text.as_ref());
}

/// What standard error can show.
pub fn terminal() -> Terminal {
    Terminal::of(io::stderr())
}

/// Shows an error, with its excerpt and its advice.
pub fn error(Diagnostic { message, advice, excerpt, .. }: &Diagnostic) {
    say(labelled(terminal(), RED, "error:", message)
        + &details(terminal(), excerpt.as_deref(), advice));
}

/// Shows warnings, each with its excerpt and its advice.
pub fn warnings(warnings: &[Diagnostic]) {
    say(format_warnings(terminal(), warnings));
}

/// Shows the warnings about a recording in short: one of each kind, and a count of the minor ones.
pub fn brief(warnings: &[Diagnostic]) {
    digest(&Digest::of(warnings));
}

/// Shows a digest's warnings, and says how many it has left out.
pub fn digest(Digest { shown, left_out }: &Digest) {
    warnings(shown);
    if *left_out > 0 {
        let count = text::counted(*left_out as u64, "warning");
        note(&format!("{count} of little effect here; see `report --view health`"), "");
    }
}

/// Shows a warning that has no advice.
pub fn warning(message: &str) {
    say(labelled(terminal(), YELLOW, "warning:", message));
}

/// Shows a remark, with some lines below it.
pub fn note(message: &str, excerpt: &str) {
    say(labelled(terminal(), BOLD, "note:", message) + &details(terminal(), Some(excerpt), ""));
}

/// Says what the command has done, after `tracewright:`.
pub fn progress(message: &str) {
    say(labelled(terminal(), BOLD, "tracewright:", message));
}
