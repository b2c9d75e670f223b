//! `import`, which converts another tool's file into a recording.

use crate::failure::Failure;
use crate::input::{self, DEFAULT_FILE, Library, Source};
use crate::output_file::OutputFile;
use crate::terminal::notices;
use crate::views::{View, health};
use std::path::PathBuf;
use tracewright_analysis::Selection;

/// Convert a perf.data, an LD_PROFILE file or an LTTng trace into a recording, which needs none of the binaries
#[derive(clap::Args)]
#[command(after_help = "Example:
  tracewright import perf.data -o trace.twr")]
pub struct Arguments {
    /// The file or folder to convert, or - for standard input
    file: PathBuf,
    /// The recording to write, or - for standard output
    #[arg(short, long, value_name = "OUT", default_value = DEFAULT_FILE)]
    output: PathBuf,
    #[command(flatten)]
    library: Library,
}

pub fn run(Arguments { file, output, library }: Arguments) -> Result<(), Failure> {
    let source = Source::open(&file, &library)?;
    let (mut draft, out) = OutputFile::create(&output)?;
    let renaming = source.renaming();
    source.convert(out)?;
    if draft.is_regular {
        draft.publish()?;
        let mut recording = input::complete(&draft.path, renaming)?;
        let (_, summary, recording) = View::Health.build(&mut recording, &Selection::default(), 0);
        notices::progress(&format!(
            "wrote {}: {}",
            draft.path.display(),
            health::line(recording, &summary)
        ));
        notices::brief(&summary.warnings);
    }
    Ok(())
}
