//! Shows downloads on standard error: a bar on a terminal, and a line for each file that came.

use super::{notices, text};
use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::Duration;
use tracewright_capture::Interruption;
use tracewright_debuginfod::{Progress, Spectator};

const BAR_WIDTH: u64 = 20;
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

static INTERRUPTION: OnceLock<Interruption> = OnceLock::new();

/// A recorder outlives Ctrl-C, so from now on that has to end the downloads.
pub fn end_on_interruption() {
    INTERRUPTION.get_or_init(Interruption::watch);
}

pub struct DownloadBar {
    is_quiet: bool,
    has_bar: bool,
    /// How far into the current download the bar was last drawn.
    drawn: Option<Duration>,
}

impl DownloadBar {
    pub fn new(is_quiet: bool) -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { is_quiet, has_bar: !is_quiet && !is_dumb && io::stderr().is_terminal(), drawn: None }
    }
}

impl Spectator for DownloadBar {
    fn watch(&mut self, progress: Progress) -> ControlFlow<()> {
        if self.has_bar && self.drawn.is_none_or(|it| progress.elapsed >= it + REDRAW_INTERVAL) {
            self.drawn = Some(progress.elapsed);
            // A line that wrapped could not be drawn over.
            let mut room = notices::terminal().width.unwrap_or(80).saturating_sub(1);
            let mut line = bar(progress);
            line.retain(|letter| {
                room = room.saturating_sub(text::width(letter.encode_utf8(&mut [0; 4])));
                room > 0
            });
            notices::say(format!("{CLEAR_LINE}{line}"));
        }
        match INTERRUPTION.get().is_some_and(Interruption::has_come) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    fn finish(&mut self, progress: Progress, is_whole: bool) {
        if self.drawn.take().is_some() {
            notices::say(CLEAR_LINE);
        }
        if is_whole {
            self.note(&format!("downloaded {} for {}", size(progress.bytes), subject(progress)));
        }
    }

    fn note(&mut self, message: &str) {
        if !self.is_quiet {
            notices::progress(message);
        }
    }
}

fn bar(progress: Progress) -> String {
    let (name, bytes) = (subject(progress), size(progress.bytes));
    match progress.size {
        Some(whole @ 1..) => {
            let filled = "#".repeat((progress.bytes.min(whole) * BAR_WIDTH / whole) as usize);
            format!("[{filled:0$}] {bytes} of {1} for {name}", BAR_WIDTH as usize, size(whole))
        }
        _ if progress.bytes > 0 => format!("{bytes} so far for {name}"),
        _ => format!("asking debuginfod about {name} ({} s)", progress.elapsed.as_secs()),
    }
}

fn subject(progress: Progress) -> String {
    text::safe(&progress.subject.file_name().unwrap_or_default().to_string_lossy()).into()
}

fn size(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        _ => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
    }
}
