//! Reads the traces below a folder into one recording.
//!
//! `metadata` parses a trace's description of itself, in CTF 1.8 or 2, and `classes` compiles that into the steps of
//! `plan`. `convert` then has `decode` run those steps over each packet.

mod classes;
mod compile;
mod convert;
mod decode;
mod folders;
mod losses;
mod metadata;
mod packets;
mod plan;
mod stringify;
mod thread_names;

use classes::TracePlan;
use convert::Conversion;
use folders::{Folder, Search};
use metadata::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Info, Writer};

/// Why no trace below a folder could be read.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// No folder there has a `metadata` file.
    #[error("it is a folder with no CTF trace in it")]
    NoTrace,
    /// Every trace has a problem. This is the first, with its file's path.
    #[error("{0}")]
    Unreadable(String),
}

/// Imports the CTF traces below a folder. It holds one packet in memory, however long they are.
pub struct CtfReader {
    traces: Vec<Trace>,
    problems: Vec<String>,
}

struct Trace {
    /// The trace's UUID, or else its path. All parts of a rotated trace share a UUID.
    identity: String,
    plan: TracePlan,
    files: Vec<PathBuf>,
    info: Info,
}

impl CtfReader {
    /// Reads the metadata. It fails only if no trace at all can be read.
    pub fn open(directory: &Path) -> Result<Self, OpenError> {
        let Search { found, mut problems } = Search::below(directory);
        let traces: Vec<_> =
            found.into_iter().filter_map(|folder| Trace::open(folder, &mut problems)).collect();
        if traces.is_empty() {
            return Err(problems
                .into_iter()
                .next()
                .map_or(OpenError::NoTrace, OpenError::Unreadable));
        }
        Ok(Self { traces, problems })
    }

    /// Writes all events into a recording, and finishes `writer`. Damage in a trace becomes a
    /// warning in the recording, so an error means that writing failed.
    pub fn convert(self, mut writer: Writer) -> io::Result<()> {
        for problem in self.problems {
            writer.warn(Diagnostic::new(problem, "what that would have described is left out"));
        }
        let streams = self.traces.iter().flat_map(|trace| trace.plan.streams.values());
        let origin = streams.map(|stream| stream.clock.offset).min().unwrap_or(0);
        let mut conversion = Conversion::new(writer, origin);
        self.traces.iter().for_each(|trace| conversion.add(trace));
        conversion.finish(self.traces[0].info.clone())
    }
}

impl Trace {
    fn open(
        Folder { metadata: path, streams }: Folder,
        problems: &mut Vec<String>,
    ) -> Option<Self> {
        let (metadata, problem) = Metadata::read(&path);
        let is_usable = problem.is_none() || !metadata.events.is_empty();
        problems.extend(problem);
        metadata.is_big_endian.filter(|_| is_usable)?;
        let mut report = |cause: &str| problems.push(format!("{}: {cause}", path.display()));
        let plan = TracePlan::of(&metadata).inspect_err(|cause| report(cause)).ok()?;
        plan.problems.iter().for_each(|cause| report(cause));
        let variable = |name| metadata.variable(name).map(str::to_owned);
        let info = Info {
            machine: variable("machine").unwrap_or_default(),
            host: variable("hostname"),
            kernel: variable("kernel_release"),
            has_tracepoints: true,
            ..Info::default()
        };
        let identity = metadata.uuid.unwrap_or_else(|| path.display().to_string());
        Some(Self { identity, plan, files: streams, info })
    }
}
