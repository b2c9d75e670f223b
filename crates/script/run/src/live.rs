//! Runs a script beside a running program.

use crate::binder::{Binder, ScriptInput};
use crate::console::{Console, OpenOutput, Output};
use crate::deferred_output::DeferredOutput;
use crate::dispatch::{Dispatcher, LiveProgram};
use crate::error::Error;
use crate::feed::Feed;
use crate::kernel::InstalledProbes;
use crate::limits::{self, Source};
use crate::points::ResolvedPoint;
use crate::{points, sources};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;
use tracewright_capture::{
    Engine, Launched, Limits, Options, Session, Target, can_inject, unix_now,
};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::Writer;
use tracewright_script::{RunContext, Runner, Script};
use tracewright_uprobe::Scope;

/// Beyond this many batches of records, a slow script holds the recorder up.
const BACKLOG: usize = 256;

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
    // A script is given one process at most.
    let running = if let Target::Attach(pids) = target { pids.first().copied() } else { None };
    let is_attached = running.is_some();
    let parent_pid = if is_attached { 0 } else { std::process::id() };
    let mut resolved_points = points::resolve_all(&script, program.as_deref())?;
    let has_agent = engine != Engine::Kernel
        && running.is_none_or(|pid| engine == Engine::Agent || can_inject(pid));
    limits::check(
        &script,
        &resolved_points,
        if has_agent { Source::Agent } else { Source::Kernel },
        console,
    )?;
    let scope = running.map_or(Scope::NextCommand, |pid| Scope::Processes(vec![pid]));
    let kernel = InstalledProbes::install(&script, &mut resolved_points, scope, console)?;
    let (sender, inputs) = mpsc::sync_channel(BACKLOG);
    let binder = Arc::new(Binder::new(&script, &resolved_points, sender.clone()));
    let (mut sources, mut agent) =
        sources::for_script(&script, &resolved_points, &binder, program)?;
    agent.waits_when_full = !is_attached;
    // The kernel's probes would see the agent's own system calls.
    if kernel.is_some() && !resolved_points.iter().any(ResolvedPoint::is_in_program) {
        sources.clear();
    }
    let deferred_output =
        DeferredOutput::new(open_output().map_err(Error::CannotOpen)?, is_attached);
    let out = Box::new(deferred_output.clone());

    // A script that has stopped takes no more.
    let mut writer = Writer::without_file(Box::new(move |message| {
        drop(sender.send(ScriptInput::TapMessage(message)))
    }))?;
    let (kernel_source, kernel) = kernel.map(|kernel| kernel.split(&mut writer)).unzip();
    if let Some(source) = kernel_source {
        sources.push(Box::new(source));
    }
    let stop = Arc::new(AtomicBool::new(false));
    let unix_start = unix_now();
    let options = Options {
        sources,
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
    let run_context = RunContext { target: session.pid(), unix_start };
    let (begun, await_begin) = mpsc::channel::<()>();
    let follower = thread::spawn(move || {
        let runner = Runner::new(script, run_context, Output::new(out));
        let program = Some(LiveProgram { binder, parent_pid });
        let mut dispatcher = Dispatcher::new(runner, resolved_points, program, console);
        dispatcher.kernel = kernel;
        let feed = Feed::start(dispatcher);
        drop(begun);
        let followed = feed.and_then(|feed| follow(feed, inputs));
        stop.store(true, Relaxed);
        followed
    });
    // A program with probes waits for the recorder, so what `begin` prints comes first.
    let _ = await_begin.recv();
    let begun = session.begin();
    let released = deferred_output.release();
    let launched = session.run().launched;
    // The panic has been printed. The program is still to be waited for.
    let result = follower.join().unwrap_or_else(|_| {
        Err(Diagnostic::new("the script's thread failed", "this is a fault in Tracewright").into())
    });
    begun?;
    released?;
    Ok(LiveOutcome { result, launched })
}

fn follow(mut feed: Feed, inputs: mpsc::Receiver<ScriptInput>) -> Result<(), Error> {
    for input in inputs {
        match input {
            ScriptInput::TapMessage(message) => feed.take(message)?,
            ScriptInput::Barrier(_over) => {}
        }
        if feed.is_over() {
            break;
        }
    }
    feed.finish()
}
