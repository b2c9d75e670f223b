//! Shows downloads on standard error: a bar on a terminal, and a line for each file that came.

use super::progress as line;
use super::{notices, text};
use std::ops::ControlFlow;
use std::sync::OnceLock;

use tracewright_capture::Interruption;
use tracewright_debuginfod::{DownloadObserver, Progress};

static INTERRUPTION: OnceLock<Interruption> = OnceLock::new();

/// A recorder outlives Ctrl-C, so from now on that has to end the downloads.
pub fn end_on_interruption() {
    INTERRUPTION.get_or_init(Interruption::watch);
}

/// Shows the progress of downloads from debuginfod.
pub struct DownloadBar {
    is_quiet: bool,
    has_bar: bool,
}

impl DownloadBar {
    pub fn new(is_quiet: bool) -> Self {
        Self { is_quiet, has_bar: !is_quiet && line::can_draw() }
    }
}

impl DownloadObserver for DownloadBar {
    fn watch(&mut self, progress: Progress) -> ControlFlow<()> {
        if self.has_bar {
            line::draw(|| bar(progress));
        }
        match INTERRUPTION.get().is_some_and(Interruption::was_requested) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    fn finish(&mut self, progress: Progress, is_whole: bool) {
        line::clear();
        if is_whole {
            self.note(&format!(
                "downloaded {} for {}",
                text::size(progress.bytes),
                subject(progress)
            ));
        }
    }

    fn note(&mut self, message: &str) {
        if !self.is_quiet {
            notices::progress(message);
        }
    }
}

fn bar(progress: Progress) -> String {
    let name = subject(progress);
    let bytes = text::size(progress.bytes);
    match progress.size {
        Some(whole @ 1..) => format!(
            "{} {bytes} of {} for {name}",
            line::bar(progress.bytes as f64 / whole as f64),
            text::size(whole)
        ),
        _ if progress.bytes > 0 => format!("{bytes} so far for {name}"),
        _ => format!("asking debuginfod about {name} ({} s)", progress.elapsed.as_secs()),
    }
}

fn subject(progress: Progress) -> String {
    text::safe(&progress.subject.file_name().unwrap_or_default().to_string_lossy()).into()
}
