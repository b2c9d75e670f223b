//! Runs a script beside a running program.

use crate::binder::{Binder, ScriptInput};
use crate::console::{Console, OpenOutput, Output};
use crate::deferred_output::DeferredOutput;
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::kernel::KernelProbes;
use crate::limits::{self, Source};
use crate::points::ResolvedPoint;
use crate::{points, sources};
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;
use tracewright_capture::{
    Engine, Launched, Limits, Options, Session, Target, can_inject, unix_now,
};
use tracewright_recording::{Follower, Step, TapMessage, Writer};
use tracewright_script::{RunContext, Runner, Script};
use tracewright_uprobe::kprobes::Scope;

/// Beyond this many chunks, a slow script holds the recorder up.
const BACKLOG: usize = 64;

/// How a run beside a program went.
pub struct LiveOutcome {
    /// What stopped the script, if it did not run to its end.
    pub result: Result<(), Error>,
    /// The command, which may still be running, and is to be waited for.
    pub launched: Option<Launched>,
}

/// Launches the program or attaches to it, and runs the script on a thread of its own until either ends.
pub fn run_live(
    script: Script,
    target: &Target,
    engine: Engine,
    open_output: OpenOutput,
    console: Console,
) -> Result<LiveOutcome, Error> {
    let program = target.program();
    let is_attached = matches!(target, Target::Attach(_));
    let launcher = if is_attached { 0 } else { std::process::id() };
    let mut resolved_points = points::resolve_all(&script, program.as_deref())?;
    let has_agent = engine != Engine::Kernel
        && match *target {
            Target::Attach(pid) => engine == Engine::Agent || can_inject(pid),
            Target::Launch(_) => true,
        };
    limits::check(
        &script,
        &resolved_points,
        if has_agent { Source::Agent } else { Source::Kernel },
        console,
    )?;
    let scope =
        if let Target::Attach(pid) = *target { Scope::Process(pid) } else { Scope::NextCommand };
    let mut kernel =
        KernelProbes::install(&script, &mut resolved_points, scope, console)?.map(Box::new);
    let (sender, inputs) = mpsc::sync_channel(BACKLOG);
    let binder = Arc::new(Binder::new(&script, &resolved_points, sender.clone()));
    let (sources, mut agent) = sources::for_script(&script, &resolved_points, &binder, program)?;
    agent.waits_when_full = !is_attached;
    // The kernel's probes would see the agent's own system calls.
    let needs_tracing =
        kernel.is_none() || resolved_points.iter().any(ResolvedPoint::is_in_program);
    let deferred_output =
        DeferredOutput::new(open_output().map_err(Error::CannotOpen)?, is_attached);
    let out = Box::new(deferred_output.clone());

    // A script that has stopped takes no more.
    let writer = Writer::without_file(Box::new(move |message| {
        drop(sender.send(ScriptInput::TapMessage(message)))
    }))?;
    let stop = Arc::new(AtomicBool::new(false));
    let unix_start = unix_now();
    let options = Options {
        sources: if needs_tracing { sources } else { Vec::new() },
        engine,
        agent,
        follows_children: true,
        limits: Limits { duration: None, linger: Duration::from_secs(2), stop: stop.clone() },
        is_live: true,
        rotation: None,
        path: <_>::default(),
        labels: <_>::default(),
    };
    let mut session = Session::start(target, options, writer)?;
    kernel.iter_mut().for_each(|kernel| kernel.start = session.start_time());
    let run_context = RunContext { target: session.pid(), unix_start };
    let (begun, await_begin) = mpsc::channel::<()>();
    let follower = thread::spawn(move || {
        let runner = Runner::new(script, run_context, Output::new(out));
        let mut dispatcher =
            Dispatcher::new(runner, resolved_points, Some((binder, launcher)), console);
        dispatcher.kernel = kernel;
        let flushed = console.flush(&mut dispatcher.runner).map_err(Error::from);
        drop(begun);
        let followed = flushed.and_then(|()| follow(dispatcher, inputs));
        stop.store(true, Relaxed);
        followed
    });
    // A program with probes waits for the recorder, so what `begin` prints comes first.
    let _ = await_begin.recv();
    let begun = session.begin();
    let released = deferred_output.release();
    let launched = session.run().launched;
    let result = follower.join().unwrap_or_else(|panic| resume_unwind(panic));
    begun?;
    released?;
    Ok(LiveOutcome { result, launched })
}

fn follow(mut dispatcher: Dispatcher, inputs: mpsc::Receiver<ScriptInput>) -> Result<(), Error> {
    let console = dispatcher.console;
    let mut follower = Follower::default();
    for input in inputs {
        let message = match input {
            ScriptInput::TapMessage(message) => message,
            ScriptInput::Barrier(_over) => continue,
        };
        let watermark = if let TapMessage::Watermark(time) = message { time } else { 0 };
        follower.take(message, |recording, step| match step {
            Step::Record(record) => dispatcher.take(recording, record),
            Step::Calls(calls) => {
                dispatcher.take_plain(recording, calls);
                Ok(())
            }
        })?;
        if watermark < u64::MAX {
            dispatcher.advance_to(watermark.saturating_sub(follower.recording().info.start));
        } else {
            dispatcher.advance_to_end();
        }
        console.flush(&mut dispatcher.runner)?;
        if dispatcher.runner.has_stopped() || watermark == u64::MAX {
            break;
        }
    }
    console.warn_all(dispatcher.final_warnings(follower.recording()));
    console.finish(dispatcher.runner, dispatcher.time)
}
