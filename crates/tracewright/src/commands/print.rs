//! `print`, which shows each selected record.

use crate::failure::Failure;
use crate::input::Input;
use crate::printing::{JsonPrinter, OPENING, Printer, TextPrinter};
use crate::selectors::Selectors;
use crate::terminal::notices;
use rustix::fs::FileType;
use std::io::{self, Write};
use tracewright_analysis::Selection;
use tracewright_recording::Recording;

/// Output is written once this many bytes wait.
const BUFFER: usize = 64 << 10;

/// Show every record, in time order
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright print --since 1.5s --until 1.6s
  tracewright print perf.data --json --frames")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Write one JSON object a line
    #[arg(long)]
    json: bool,
    /// Add each frame's module, address, file and line
    #[arg(long, requires = "json")]
    frames: bool,
    #[command(flatten)]
    selectors: Selectors,
}

// With only line tables, an inlined frame has no path, and a test profiles this one by its path.
#[inline(never)]
pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let recording = &mut arguments.input.open()?;
    let selection = &Selection::from(arguments.selectors);
    selection.show_named_interpreter(recording);
    // A bar would be drawn among the records, on a terminal or in a pager.
    let kind = rustix::fs::fstat(io::stdout()).map(|it| FileType::from_raw_mode(it.st_mode));
    recording.on_progress.take_if(|_| kind != Ok(FileType::RegularFile));
    if arguments.json {
        print_all(recording, selection, JsonPrinter::new(arguments.frames))
    } else {
        print_all(recording, selection, TextPrinter::default())
    }
}

fn print_all(
    recording: &Recording,
    selection: &Selection,
    mut printer: impl Printer,
) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    let mut buffer = Vec::with_capacity(2 * BUFFER);
    let summary = selection.visit(recording, |seen| -> io::Result<()> {
        if seen.is_selected {
            printer.print(&mut buffer, recording, seen);
        }
        if buffer.len() >= BUFFER && !buffer.ends_with(OPENING) {
            stdout.write_all(&buffer)?;
            buffer.clear();
        }
        Ok(())
    })?;
    stdout.write_all(&buffer)?;
    notices::brief(&summary.warnings);
    Ok(())
}
