//! Answers the requests of `tracewright control`.

use super::collectors::Collectors;
use super::files::Files;
use crate::clock;
use crate::control::{Reply, Request, Status};
use std::path::PathBuf;

/// Everything up to `time` has been converted. `start` is when the recording began.
pub fn answer(
    request: Request,
    start: u64,
    time: u64,
    files: &Files,
    collectors: &mut Collectors,
) -> Reply {
    let Collectors { agent, pipeline, pid, .. } = collectors;
    match (request, agent) {
        (Request::Status, agent) => {
            let mut status = Status {
                recorder: std::process::id(),
                program: *pid,
                file: files.path.display().to_string(),
                elapsed_ns: clock::now() - start,
                ..agent.as_mut().map(|agent| agent.status(&mut pipeline.sink())).unwrap_or_default()
            };
            pipeline.each_stage(|stage, converter| stage.add_status(time, &mut status, converter));
            Reply::Status(status)
        }
        (Request::Switch { pattern, is_on }, Some(agent)) => {
            agent.switch(&pattern, is_on, &pipeline.converter.live_pids(), pipeline.writer())
        }
        (Request::Switch { .. }, None) => Reply::refused(
            "this recording was started without tracepoints",
            "start it with `-e GLOB`, or with `-e '!*'` to have them all off at first",
        ),
        (Request::Snapshot { path }, _) => {
            match files.save(path.map(PathBuf::from), time, collectors) {
                Ok(path) => {
                    Reply::Saved { path: std::path::absolute(&path).unwrap_or(path).into() }
                }
                Err(cause) => Reply::refused(
                    format!("cannot write the snapshot: {cause}"),
                    "name another file with -o",
                ),
            }
        }
        (Request::Stop, _) => Reply::Stopped,
    }
}
