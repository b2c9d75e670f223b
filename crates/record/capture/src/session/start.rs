//! Sets the collectors going, and launches the program or attaches to it.

use super::Session;
use super::collectors::Collectors;
use super::files::Files;
use super::options::{Options, Target};
use super::plan::Plan;
use crate::agent::{AgentCollector, AgentOptions};
use crate::inbox::{self, Message, Outbox};
use crate::machine::machine;
use crate::perf_collector::PerfCollector;
use crate::pipeline::Pipeline;
use crate::sources::{Needs, Resources};
use crate::watcher::Watcher;
use crate::{Error, Launched, clock, control, procfs, signals};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, getrlimit, pidfd_open, setrlimit};
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::thread;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Converter, KernelSymbols, TimeOrder};
use tracewright_recording::{Info, Writer};

impl Session {
    /// When this returns, the program is running. [`Session::begin`] comes next.
    pub fn start(target: &Target, options: Options, mut writer: Writer) -> Result<Self, Error> {
        let Options {
            mut sources,
            engine,
            agent,
            follows_children,
            limits,
            is_live,
            path,
            rotation,
            labels,
        } = options;
        let running = if let Target::Attach(id) = *target { Some(find_process(id)?) } else { None };
        let is_attached = running.is_some();
        let descriptor_limit = allow_more_descriptors();
        let mut pids = match running {
            Some((pid, _)) if follows_children => procfs::process_tree(pid),
            Some((pid, _)) => vec![pid],
            None => Vec::new(),
        };
        match running {
            Some(_) => drop(signals::install()),
            None => _ = signals::sentinel::start()?,
        }
        rotation.iter().for_each(|_| writer.expect_rotation());

        let mut info = Info { labels, ..describe_machine() };
        let needs =
            Needs::new(engine, is_attached, AgentOptions { settings: agent, ..<_>::default() });
        let Plan { arch, sampler, agent, injectors } =
            Plan::make(&mut sources, needs, &pids, &mut info, &mut writer)?;
        let agent =
            agent.map(|agent| AgentCollector::start(agent, engine, sampler.is_some(), injectors));
        let mut agent = agent.transpose()?;
        let (outbox, inbox) = inbox::connect(agent.as_ref().map(AgentCollector::waker));
        let mut order = TimeOrder::default();
        info.start = clock::now();
        info.unix_start = Some(clock::unix_now());
        let perf = sampler.map(|mut sampler| {
            if !follows_children {
                sampler.leave_out_children();
            }
            let since = is_attached.then_some((&mut pids, info.start));
            PerfCollector::start(sampler, since, &mut order, &outbox, &mut writer)
        });
        let perf = perf.transpose()?;
        serve_control(&outbox, &mut writer);

        let mut launched = None;
        let mut pid = 0;
        if let Some((running, handle)) = running {
            pid = running;
            info.inner_pid = procfs::id_in_own_namespace(pid);
            await_end(handle, outbox.clone())?;
            // Another recorder may have attached first; ours is then reached by its own pid.
            drop(control::serve(pid, outbox));
        } else if let Target::Launch(argv) = target {
            pid = launched.insert(launch(argv, agent.as_mut(), descriptor_limit, outbox)?).pid;
            info.command = argv.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        }
        writer.describe(&info);

        let mut pipeline = Pipeline::new(Converter::new(writer, arch, KernelSymbols::Current));
        pipeline.order = order;
        pipeline.converter.expect_status(pid);
        if !follows_children {
            pipeline.only_pid = Some(pid);
            agent.iter_mut().for_each(|agent| agent.keep_only(pid));
        }
        if let Some(agent) = agent.as_mut().filter(|_| is_attached) {
            agent.attach(&pids, &mut pipeline.sink())?;
            if perf.is_none() {
                Watcher::new().catch_up(&pids, info.start, &mut pipeline.order)?;
            }
        }
        let totals = perf.as_ref().map(|perf| perf.totals.clone());
        let locks = agent.as_ref().and_then(AgentCollector::locks);
        let resources =
            Resources { info: &info, pid, is_attached, follows_children, totals, locks };
        pipeline.stages.extend(sources.into_iter().filter_map(|source| source.start(&resources)));
        Ok(Self {
            collectors: Collectors {
                perf,
                agent,
                pipeline,
                inbox,
                pid,
                ended: None,
                requests: Vec::new(),
                channel_read: 0,
            },
            start: info.start,
            files: Files { path, info, rotation, snapshots: Vec::new(), failure: None },
            limits,
            is_live,
            deadline: u64::MAX,
            launched,
            stoppers: Vec::new(),
        })
    }
}

fn describe_machine() -> Info {
    let system = rustix::system::uname();
    Info {
        machine: machine(),
        host: Some(system.nodename().to_string_lossy().into_owned()),
        kernel: Some(system.release().to_string_lossy().into_owned()),
        ..Info::default()
    }
}

fn serve_control(outbox: &Outbox, writer: &mut Writer) {
    if let Err(cause) = control::serve(std::process::id(), outbox.clone()) {
        let message = format!("`tracewright control` cannot reach this recording: {cause}");
        writer.warn(Diagnostic::new(message, "another program may have taken its socket's name"));
    }
}

fn launch(
    argv: &[OsString],
    agent: Option<&mut AgentCollector>,
    descriptor_limit: Rlimit,
    outbox: Outbox,
) -> Result<Launched, Error> {
    let variables = agent.as_ref().map(|agent| agent.variables(argv[0].as_ref()));
    let gate = agent.map(AgentCollector::gate).transpose()?.flatten();
    Launched::start(argv, variables.unwrap_or_default(), descriptor_limit, gate, outbox)
}

/// Given a thread's id, it finds its process.
fn find_process(id: u32) -> Result<(u32, OwnedFd), Error> {
    let pid =
        procfs::Status::of(id).map(|it| it.pid).filter(|&pid| !procfs::threads(pid).is_empty());
    let Some(pid) = pid.and_then(|pid| Pid::from_raw(pid as i32)) else {
        return Err(Error::refused(format!("there is no process {id}"), "it may have ended"));
    };
    Ok((pid.as_raw_pid() as u32, pidfd_open(pid, PidfdFlags::empty())?))
}

/// Sends a message when the process ends.
fn await_end(handle: OwnedFd, out: Outbox) -> Result<(), Error> {
    thread::Builder::new().name("wait".into()).spawn(move || {
        let mut descriptors = [PollFd::new(&handle, PollFlags::IN)];
        if rustix::io::retry_on_intr(|| poll(&mut descriptors, None)).is_ok() {
            out.send(Message::Ended { status: None });
        }
    })?;
    Ok(())
}

/// Every event and every module holds a descriptor. Gives the limit that there was.
fn allow_more_descriptors() -> Rlimit {
    let limit = getrlimit(Resource::Nofile);
    // If this fails, running out is reported where it happens.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    limit
}
