//! The files that are written in the middle of a recording: snapshots, and the parts of a rotation.

use super::collectors::Collectors;
use crate::Rotation;
use std::io;
use std::path::PathBuf;
use tracewright_diagnostic::Diagnostic;
use tracewright_privacy::Destination;
use tracewright_recording::{Ending, Info, Writer};

/// So that a trigger which fires all the time cannot fill the disk.
const MAX_TRIGGERED_SNAPSHOTS: u32 = 20;

pub struct Files {
    /// Where the writer writes. Snapshots go beside it.
    pub path: PathBuf,
    /// Describes the file that is being written.
    pub info: Info,
    pub rotation: Option<Rotation>,
    /// The snapshots that a trigger has caused.
    pub snapshots: Vec<PathBuf>,
    /// Why the next file could not be started.
    pub failure: Option<io::Error>,
}

impl Files {
    /// Writes a snapshot of all up to `time`. Without a path it gets the next free number.
    pub fn save(
        &self,
        path: Option<PathBuf>,
        time: u64,
        collectors: &mut Collectors,
    ) -> io::Result<PathBuf> {
        let is_recording = |path: &PathBuf| {
            path.canonicalize().is_ok_and(|it| Some(it) == self.path.canonicalize().ok())
        };
        if path.as_ref().is_some_and(is_recording) {
            return Err(io::Error::other("that is the recording itself"));
        }
        let (destination, mut file) = match &path {
            Some(path) => Destination::open(path)?,
            None => Destination::beside(&self.path)?,
        };
        collectors.write_up_to(time);
        collectors
            .pipeline
            .writer()
            .snapshot(&mut file, &Ending { time, source_was_cut: false })?;
        match (path, destination) {
            (None, Destination::Draft(draft)) => {
                Ok(self.path.with_file_name(draft.publish_numbered()?))
            }
            (path, destination) => destination.publish().map(|()| path.unwrap_or_default()),
        }
    }

    pub fn save_for_trigger(&mut self, time: u64, collectors: &mut Collectors) {
        let problem = match self.save(None, time, collectors) {
            Ok(path) => {
                self.snapshots.push(path);
                (self.snapshots.len() as u32 == MAX_TRIGGERED_SNAPSHOTS).then(|| {
                    let message = format!(
                        "`--snapshot-on` stopped after {MAX_TRIGGERED_SNAPSHOTS} snapshots"
                    );
                    Diagnostic::new(message, "name a rarer event, or narrow it with --filter")
                })
            }
            Err(cause) => Some(Diagnostic::new(
                format!("cannot write a snapshot: {cause}"),
                "no more were tried",
            )),
        };
        if let Some((warning, agent)) = problem.zip(collectors.agent.as_mut()) {
            agent.disarm_triggers();
            collectors.pipeline.writer().warn(warning);
        }
    }

    pub fn is_rotation_due(&self, writer: &Writer) -> bool {
        self.rotation.as_ref().is_some_and(|rotation| rotation.is_due(&self.info, writer))
    }

    /// Ends the file at `time`, and starts the next. A failure is kept, and has to end the recording.
    pub fn rotate(&mut self, time: u64, collectors: &mut Collectors) {
        let Some(rotation) = &mut self.rotation else { return };
        collectors.write_up_to(time);
        let info = &mut self.info;
        info.unix_start = info.unix_start.map(|start| start + (time - info.start));
        info.start = time;
        info.continued_calls =
            collectors.agent.as_mut().map(|agent| agent.open_calls(time)).unwrap_or_default();
        let writer = collectors.pipeline.writer();
        if let Err(cause) = rotation.rotate(&self.path, info, writer) {
            let message = format!("cannot start the next file: {cause}");
            writer
                .warn(Diagnostic::new(message, "the recording ends here; make room in its folder"));
            self.failure = Some(cause);
        }
        collectors.pipeline.converter.repeat_cgroups(time);
        collectors.pipeline.each_stage(|stage, converter| stage.begin_file(time, converter));
    }
}
