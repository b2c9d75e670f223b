//! Runs a script beside a running program.

use super::binder::Binder;
use super::dispatch::{self, Dispatcher};
use super::kernel::KernelProbes;
use super::limits::{self, Source};
use super::points::Subject;
use super::withheld::Withheld;
use super::{Output, create, finish, points, wishes};
use crate::engine::{Engine, program_of};
use crate::failure::{Failure, OWN_FAILURE};
use crate::input;
use crate::terminal::notices;
use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;
use tracewright_capture::{Exit, Launched, Limits, Options, Session, Target, can_enter, unix_now};
use tracewright_recording::{Follower, Parcel, Step, Writer};
use tracewright_script::{Runner, Script, Surroundings};
use tracewright_uprobe::kprobes::Scope;

/// Beyond this many chunks, a slow script holds the recorder up.
const BACKLOG: usize = 64;

pub enum Delivery {
    Parcel(Parcel),
    /// To be dropped once all before it has been handled.
    Turn(mpsc::Sender<()>),
}

pub fn run(
    script: Script,
    target: Target,
    engine: Engine,
    output: Option<&Path>,
) -> Result<u8, Failure> {
    let (program, launcher) = match &target {
        Target::Launch(command) => (program_of(command), std::process::id()),
        Target::Attach(pid) => (std::fs::read_link(format!("/proc/{pid}/exe")).ok(), 0),
    };
    crate::symbols::fetch_ahead(program.as_deref());
    let mut subjects = points::subjects(&script, program.as_deref())?;
    let has_agent = engine != Engine::Kernel
        && match target {
            Target::Attach(pid) => engine == Engine::Agent || can_enter(pid),
            Target::Launch(_) => true,
        };
    limits::check(&script, &subjects, if has_agent { Source::Agent } else { Source::Kernel })?;
    let scope =
        if let Target::Attach(pid) = target { Scope::Process(pid) } else { Scope::NextCommand };
    let mut kernel = KernelProbes::plant(&script, &mut subjects, scope)?.map(Box::new);
    let (sender, deliveries) = mpsc::sync_channel(BACKLOG);
    let binder = Arc::new(Binder::new(&script, &subjects, sender.clone()));
    let (sources, mut agent) = wishes::sources(&script, &subjects, &binder, program)?;
    agent.waits_when_full = matches!(target, Target::Launch(_));
    // The kernel's probes would see the agent's own system calls.
    let needs_tracing = kernel.is_none() || subjects.iter().any(Subject::is_in_program);
    let withheld = Withheld::new(create(output)?, matches!(target, Target::Attach(_)));
    let out = Box::new(withheld.clone());

    let nowhere = File::create("/dev/null").and_then(Writer::new);
    let mut writer =
        nowhere.map_err(|cause| Failure::cannot("write", "/dev/null".as_ref(), cause))?;
    // A script that has stopped takes no more.
    writer.only_tap(Box::new(move |parcel| drop(sender.send(Delivery::Parcel(parcel)))));
    let (stop, unix_start) = (Arc::new(AtomicBool::new(false)), unix_now());
    let options = Options {
        sources: if needs_tracing { sources } else { Vec::new() },
        engine: engine.into(),
        agent,
        follows_children: true,
        limits: Limits { duration: None, linger: Duration::from_secs(2), stop: stop.clone() },
        is_live: true,
        rotation: None,
        path: input::DEFAULT_FILE.into(),
        labels: <_>::default(),
    };
    let mut session = Session::start(&target, options, writer)?;
    kernel.iter_mut().for_each(|kernel| kernel.start = session.start_time());
    let surroundings = Surroundings { target: session.pid(), unix_start };
    let (begun, await_begin) = mpsc::channel::<()>();
    let follower = thread::spawn(move || {
        let runner = Runner::new(script, surroundings, Output::new(out));
        let mut dispatcher = Dispatcher::new(runner, subjects, Some((binder, launcher)));
        dispatcher.kernel = kernel;
        let flushed = dispatch::flush(&mut dispatcher.runner).map_err(Failure::from);
        drop(begun);
        let followed = flushed.and_then(|()| follow(dispatcher, deliveries));
        stop.store(true, Relaxed);
        followed.err().map(|failure| failure.report(OWN_FAILURE)).filter(|&status| status != 0)
    });
    // A program with probes waits for the recorder, so what `begin` prints comes first.
    let _ = await_begin.recv();
    let begun = session.begin();
    let released = withheld.release();
    let launched = session.run().launched;
    let own_status = follower.join().unwrap_or(Some(OWN_FAILURE));
    begun?;
    released?;
    let exit = launched.map(Launched::wait).transpose();
    let exit =
        exit.map_err(|cause| Failure::new(format!("cannot wait for the program: {cause}")))?;
    Ok(own_status.unwrap_or_else(|| exit.map_or(0, Exit::pass_on)))
}

fn follow(mut dispatcher: Dispatcher, deliveries: mpsc::Receiver<Delivery>) -> Result<(), Failure> {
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
        dispatch::flush(&mut dispatcher.runner)?;
        if dispatcher.runner.has_stopped() || whole_until == u64::MAX {
            break;
        }
    }
    notices::warnings(&dispatcher.shortcomings(follower.recording()));
    finish(dispatcher.runner, dispatcher.time)
}
