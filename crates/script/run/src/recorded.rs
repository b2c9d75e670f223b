//! Runs a script over a recording.

use crate::console::{Console, OpenOutput, Output};
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::{limits, points};
use tracewright_analysis::Selection;
use tracewright_recording::{Body, Recording};
use tracewright_script::{RunContext, Runner, Script};

/// Fires the script's handlers for the recording's events, calls and processes.
pub fn run_over_recording(
    script: Script,
    recording: &Recording,
    open_output: OpenOutput,
    console: Console,
) -> Result<(), Error> {
    // The visit ends at the first program.
    let first = recording.visit(|record| match record.body {
        Body::Exec(program) | Body::Attach { program, .. } => {
            Err((record.thread.pid, program.executable))
        }
        _ => Ok(()),
    });
    let (target, program) = first.err().unwrap_or_default();
    let program = program.map(|module| recording.definitions.module(module).path.clone());
    let resolved_points = points::resolve_all(&script, program.as_deref())?;
    limits::check(&script, &resolved_points, limits::Source::Recording, console)?;
    let run_context = RunContext { target, unix_start: recording.info.unix_start.unwrap_or(0) };
    let output = Output::new(open_output().map_err(Error::CannotOpen)?);
    let mut dispatcher =
        Dispatcher::new(Runner::new(script, run_context, output), resolved_points, None, console);
    let health =
        Selection::default().visit(recording, |seen| dispatcher.take(recording, seen.record));
    console.warn_all(health?.warnings);
    console.warn_all(dispatcher.unmatched());
    console.finish(dispatcher.runner, recording.duration())
}
