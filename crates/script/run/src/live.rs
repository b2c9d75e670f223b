//! Runs a script beside a running program.

use crate::binder::{Binder, Delivery};
use crate::console::{Console, OpenOutput, Output};
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::kernel::KernelProbes;
use crate::limits::{self, Source};
use crate::points::Subject;
use crate::withheld::Withheld;
use crate::{points, wishes};
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;
use tracewright_capture::{
    Engine, Launched, Limits, Options, Session, Target, can_inject, unix_now,
};
use tracewright_recording::{Follower, Parcel, Step, Writer};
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
    let mut subjects = points::subjects(&script, program.as_deref())?;
    let has_agent = engine != Engine::Kernel
        && match *target {
            Target::Attach(pid) => engine == Engine::Agent || can_inject(pid),
            Target::Launch(_) => true,
        };
    limits::check(
        &script,
        &subjects,
        if has_agent { Source::Agent } else { Source::Kernel },
        console,
    )?;
    let scope =
        if let Target::Attach(pid) = *target { Scope::Process(pid) } else { Scope::NextCommand };
    let mut kernel = KernelProbes::plant(&script, &mut subjects, scope, console)?.map(Box::new);
    let (sender, deliveries) = mpsc::sync_channel(BACKLOG);
    let binder = Arc::new(Binder::new(&script, &subjects, sender.clone()));
    let (sources, mut agent) = wishes::sources(&script, &subjects, &binder, program)?;
    agent.waits_when_full = !is_attached;
    // The kernel's probes would see the agent's own system calls.
    let needs_tracing = kernel.is_none() || subjects.iter().any(Subject::is_in_program);
    let withheld = Withheld::new(open_output().map_err(Error::CannotOpen)?, is_attached);
    let out = Box::new(withheld.clone());

    // A script that has stopped takes no more.
    let writer =
        Writer::without_file(Box::new(move |parcel| drop(sender.send(Delivery::Parcel(parcel)))))?;
    let (stop, unix_start) = (Arc::new(AtomicBool::new(false)), unix_now());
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
        let mut dispatcher = Dispatcher::new(runner, subjects, Some((binder, launcher)), console);
        dispatcher.kernel = kernel;
        let flushed = console.flush(&mut dispatcher.runner).map_err(Error::from);
        drop(begun);
        let followed = flushed.and_then(|()| follow(dispatcher, deliveries));
        stop.store(true, Relaxed);
        followed
    });
    // A program with probes waits for the recorder, so what `begin` prints comes first.
    let _ = await_begin.recv();
    let begun = session.begin();
    let released = withheld.release();
    let launched = session.run().launched;
    let result = follower.join().unwrap_or_else(|panic| resume_unwind(panic));
    begun?;
    released?;
    Ok(LiveOutcome { result, launched })
}

fn follow(mut dispatcher: Dispatcher, deliveries: mpsc::Receiver<Delivery>) -> Result<(), Error> {
    let console = dispatcher.console;
    let mut follower = Follower::default();
    for delivery in deliveries {
        let parcel = match delivery {
            Delivery::Parcel(parcel) => parcel,
            Delivery::Turn(_over) => continue,
        };
        let whole_until = if let Parcel::WholeUntil(time) = parcel { time } else { 0 };
        follower.take(parcel, |recording, step| match step {
            Step::Record(record) => dispatcher.take(recording, record),
            Step::Calls(calls) => {
                dispatcher.take_plain(recording, calls);
                Ok(())
            }
        })?;
        if whole_until < u64::MAX {
            dispatcher.reach(whole_until.saturating_sub(follower.recording().info.start));
        } else {
            dispatcher.reach_end();
        }
        console.flush(&mut dispatcher.runner)?;
        if dispatcher.runner.has_stopped() || whole_until == u64::MAX {
            break;
        }
    }
    console.warn_all(dispatcher.shortcomings(follower.recording()));
    console.finish(dispatcher.runner, dispatcher.time)
}
