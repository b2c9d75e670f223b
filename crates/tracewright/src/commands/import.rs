use crate::failure::Failure;
use crate::input::{self, DEFAULT_FILE, Source};
use crate::output_file::OutputFile;
use crate::terminal::notices;
use crate::views::{View, health};
use std::path::PathBuf;
use tracewright_analysis::Selection;

/// Convert a perf.data or an LTTng trace into a recording, which needs none of the binaries
#[derive(clap::Args)]
#[command(after_help = "Example:
  tracewright import perf.data -o trace.twr")]
pub struct Arguments {
    /// The file or folder to convert, or - for standard input
    file: PathBuf,
    /// The recording to write
    #[arg(short, long, value_name = "OUT", default_value = DEFAULT_FILE)]
    output: PathBuf,
}

pub fn run(Arguments { file, output }: Arguments) -> Result<(), Failure> {
    let source = Source::open(&file)?;
    let (draft, out) = OutputFile::create(&output)?;
    source.convert(out)?;
    if draft.is_regular() {
        draft.publish()?;
        let recording = input::open(&output)?;
        let (_, found) = View::Health.build(&recording, &Selection::default());
        notices::progress(&format!(
            "wrote {}: {}",
            output.display(),
            health::line(&recording, &found)
        ));
        notices::warnings(&found.warnings);
    }
    Ok(())
}
