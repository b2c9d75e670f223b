//! What is done in the middle of a recording: `control`'s requests, snapshots and rotation.

use super::Session;
use crate::clock;
use crate::control::{Reply, Request, Status};
use crate::tracing::Sink;
use std::io;
use std::path::PathBuf;
use tracewright_diagnostic::Diagnostic;
use tracewright_privacy::Destination;
use tracewright_recording::{Ending, Info};

/// So that a trigger which fires all the time cannot fill the disk.
const MOST_TRIGGERED_SNAPSHOTS: u32 = 20;

impl Session {
    pub(super) fn obey(&mut self, request: Request) -> Reply {
        let time = clock::now();
        self.drain();
        self.catch_up(time);
        let pids = self.converter.live_pids();
        let deadlocks = matches!(request, Request::Status)
            .then(|| self.waits.deadlocks(time, &mut self.converter));
        let mut sink = Sink::new(&mut self.order, &mut self.converter);
        match (request, &mut self.tracing) {
            (Request::Status, tracing) => Reply::Status(Status {
                recorder: std::process::id(),
                program: self.pid,
                file: self.options.path.display().to_string(),
                elapsed_ns: clock::now() - self.start,
                deadlocks: deadlocks.unwrap_or_default(),
                ..tracing.as_mut().map(|tracing| tracing.status(&mut sink)).unwrap_or_default()
            }),
            (Request::Switch { pattern, is_on }, Some(tracing)) => {
                tracing.switch(&pattern, is_on, &pids, sink.writer)
            }
            (Request::Switch { .. }, None) => Reply::refused(
                "this recording was started without tracepoints",
                "start it with `-e GLOB`, or with `-e '!*'` to have them all off at first",
            ),
            (Request::Snapshot { path }, _) => match self.save(path.map(PathBuf::from), time) {
                Ok(path) => {
                    Reply::Saved { path: std::path::absolute(&path).unwrap_or(path).into() }
                }
                Err(cause) => Reply::refused(
                    format!("cannot write the snapshot: {cause}"),
                    "name another file with -o",
                ),
            },
            (Request::Stop, _) => {
                self.deadline = 0;
                Reply::Stopped
            }
        }
    }

    fn save(&mut self, path: Option<PathBuf>, time: u64) -> io::Result<PathBuf> {
        let is_recording = |path: &PathBuf| {
            path.canonicalize().is_ok_and(|it| Some(it) == self.options.path.canonicalize().ok())
        };
        if path.as_ref().is_some_and(is_recording) {
            return Err(io::Error::other("that is the recording itself"));
        }
        let (destination, mut file) = match &path {
            Some(path) => Destination::open(path)?,
            None => Destination::beside(&self.options.path)?,
        };
        self.write_up_to(time);
        self.converter.writer().snapshot(&mut file, &Ending { time, source_was_cut: false })?;
        match (path, destination) {
            (None, Destination::Draft(draft)) => {
                Ok(self.options.path.with_file_name(draft.publish_numbered()?))
            }
            (path, destination) => destination.publish().map(|()| path.unwrap_or_default()),
        }
    }

    pub(super) fn save_for_trigger(&mut self, time: u64) {
        let problem = match self.save(None, time) {
            Ok(path) => {
                self.snapshots.push(path);
                (self.snapshots.len() as u32 == MOST_TRIGGERED_SNAPSHOTS).then(|| {
                    let message = format!(
                        "`--snapshot-on` stopped after {MOST_TRIGGERED_SNAPSHOTS} snapshots"
                    );
                    Diagnostic::new(message, "name a rarer event, or narrow it with --filter")
                })
            }
            Err(cause) => Some(Diagnostic::new(
                format!("cannot write a snapshot: {cause}"),
                "no more were tried",
            )),
        };
        if let Some((warning, tracing)) = problem.zip(self.tracing.as_mut()) {
            tracing.disarm_triggers();
            self.converter.writer().warn(warning);
        }
    }

    pub(super) fn rotate_if_due(&mut self) {
        let is_due = |it: &mut crate::Rotation| it.is_due(&self.info, self.converter.writer());
        let Some(mut rotation) = self.options.rotation.take_if(is_due) else { return };
        let time = clock::now();
        self.drain();
        self.write_up_to(time);
        let unix_start = self.info.unix_start.map(|it| it + (time - self.info.start));
        let continued_calls =
            self.tracing.as_mut().map(|it| it.open_calls(time)).unwrap_or_default();
        self.info = Info { start: time, unix_start, continued_calls, ..self.info.clone() };
        if let Err(cause) = rotation.turn(&self.options.path, &self.info, self.converter.writer()) {
            let message = format!("cannot start the next file: {cause}");
            self.converter
                .writer()
                .warn(Diagnostic::new(message, "the recording ends here; make room in its folder"));
            self.deadline = 0;
            self.failure = Some(cause);
        }
        self.options.rotation = Some(rotation);
    }

    /// Gives the writer all that there is up to that time, counts and names included.
    fn write_up_to(&mut self, time: u64) {
        self.catch_up(time);
        self.waits.write_abandoned(&mut self.converter);
        self.write_counts(time);
        self.converter.flush(time, true);
    }
}
