//! `export`, which writes a recording in another tool's format.

mod stacks;

use crate::baseline;
use crate::failure::{Failure, USAGE};
use crate::input::Input;
use crate::labels::Labels;
use crate::output_file::{self, write_to};
use crate::selectors::Selectors;
use crate::terminal::notices;
use crate::weight::Weighting;
use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use tracewright_analysis::{Detail, Selection, Summary};
use tracewright_export::{firefox, parquet, perfetto, pprof};
use tracewright_flamegraph::write_svg;
use tracewright_formats::ctf::CtfWriter;
use tracewright_recording::Recording;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// One stack a line, with its weight in nanoseconds or as a count
    Folded,
    /// An interactive flame graph
    Svg,
    /// A profile for `go tool pprof` and the services that read its format
    Pprof,
    /// A profile for the Firefox Profiler
    Firefox,
    /// A trace for Perfetto
    Perfetto,
    /// A folder in the Common Trace Format 1.8, as LTTng writes
    Ctf,
    /// A folder of tables, to which many recordings can be added
    Parquet,
}

/// Write a recording in another tool's format
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright export --format svg -o flame.svg
  tracewright export --format svg --weight wall -o wall.svg
  tracewright export --format svg --own-code --root handle_request -o own.svg
  tracewright export --format folded --comm 'worker*' -o stacks.txt
  tracewright export --format pprof -o profile.pb.gz
  tracewright export --format perfetto -o trace.pftrace
  tracewright export --format parquet --label service=cart -o fleet")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file or folder to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    labels: Labels,
    #[command(flatten)]
    baseline: baseline::BaselineFlag,
    #[command(flatten)]
    weighting: Weighting,
    #[command(flatten)]
    selectors: Selectors,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let Arguments { input, format, output, labels, baseline, weighting, selectors } = arguments;
    let output = output.as_deref().filter(|&path| !output_file::is_dash(path));
    check_usage(format, output, baseline.path())?;
    let recording = &mut input.open()?;
    let selection = &weighting.with(selectors, &recording.info)?;
    [input.path()]
        .into_iter()
        .chain(baseline.path())
        .try_for_each(|it| output_file::check_is_apart(output, it))?;
    recording.info.labels.extend(BTreeMap::from(labels));
    let title = input.title(recording);
    let folder = output.unwrap_or(Path::new(""));
    let unwritable = |cause| Failure::cannot("write", folder, cause);
    let summary = match format {
        Format::Folded => {
            let (nodes, summary) = stacks::by_thread_name(recording, selection);
            write_to(output, |out| stacks::write_folded(out, &nodes)).map(|()| summary)?
        }
        Format::Svg => {
            let baseline = baseline.open(&input, recording, selection)?;
            let (graph, summary) = stacks::flame_graph(title, recording, selection, baseline);
            write_to(output, |out| write_svg(&graph, out)).map(|()| summary)?
        }
        Format::Pprof => {
            let summary = selection.summarize(recording, Detail::ThreadNames, |_, _| {});
            write_to(output, |out| pprof::write(recording, &summary, out)).map(|()| summary)?
        }
        Format::Firefox => {
            let selection = &selection.shape_stacks(recording);
            write_to(output, |out| firefox::write(recording, selection, &title, out))?
        }
        Format::Perfetto => {
            let selection = &selection.shape_stacks(recording);
            write_to(output, |out| perfetto::write(recording, selection, out))?
        }
        Format::Ctf => write_ctf(recording, selection, folder).map_err(unwritable)?,
        Format::Parquet => {
            let selection = &selection.shape_stacks(recording);
            let (name, summary) =
                parquet::write(recording, selection, folder).map_err(unwritable)?;
            notices::progress(&format!(
                "wrote {}",
                folder.join(format!("*/{name}.parquet")).display()
            ));
            summary
        }
    };
    notices::brief(&summary.warnings);
    Ok(())
}

fn check_usage(
    format: Format,
    output: Option<&Path>,
    baseline: Option<&Path>,
) -> Result<(), Failure> {
    let (message, advice) = match (format, output) {
        _ if baseline.is_some() && format != Format::Svg => (
            "only `--format svg` compares with a baseline",
            "`report` and `view` also take --baseline",
        ),
        (Format::Ctf, None) => ("CTF is a folder", "name it with -o"),
        (Format::Parquet, None) => ("Parquet's tables are a folder", "name it with -o"),
        (Format::Pprof | Format::Perfetto, None) if io::stdout().is_terminal() => {
            ("that format is not text, so it is not written to a terminal", "name a file with -o")
        }
        _ => return Ok(()),
    };
    Err(Failure::new(message).advise(advice).with_status(USAGE))
}

fn write_ctf(
    recording: &mut Recording,
    selection: &Selection,
    folder: &Path,
) -> io::Result<Summary> {
    let selection = selection.shape_stacks(recording);
    let mut writer = CtfWriter::create(folder, recording)?;
    let summary = selection.visit(recording, |seen| match seen.is_selected {
        true => writer.write(seen.record, seen.comm.map(|comm| &**comm), seen.wait_kind),
        false => Ok(()),
    })?;
    writer.finish().map(|()| summary)
}
