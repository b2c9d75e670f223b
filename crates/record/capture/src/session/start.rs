//! Sets the collectors going, and launches the program or attaches to it.

use super::Session;
use super::collectors::Collectors;
use super::files::Files;
use super::options::{Options, Target};
use super::plan::Plan;
use crate::agent::{AgentCollector, AgentOptions};
use crate::attach::Injector;
use crate::inbox::{self, Message, Outbox};
use crate::live_host::THIS_MACHINE;
use crate::machine::machine;
use crate::mapped::MappedFiles;
use crate::perf_collector::{PerfCollector, Watched};
use crate::pipeline::Pipeline;
use crate::running::{allow_more_descriptors, find_processes, with_descendants};
use crate::runtimes::{LoadedPython, command_runs_python};
use crate::sources::{Needs, Opening, Resources};
use crate::watcher::Watcher;
use crate::wide::{Turnover, Wide};
use crate::{Error, Launched, clock, control, procfs, signals};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::Rlimit;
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
        let (ids, command, wide) = match target {
            Target::Launch(command) => (&[][..], &command[..], None),
            Target::Attach(ids) => (&ids[..], &[][..], None),
            Target::Wide { cgroup, command } => {
                (&[][..], &command[..], Some(Wide::open(cgroup.as_deref())?))
            }
        };
        let (named, handles) = find_processes(ids)?;
        let is_attached = !named.is_empty();
        let is_wide = wide.is_some();
        let descriptor_limit = allow_more_descriptors();
        let mut pids = if follows_children { with_descendants(&named) } else { named.clone() };
        match command {
            [] => drop(signals::install()),
            _ => _ = signals::sentinel::start()?,
        }
        rotation.iter().for_each(|_| writer.expect_rotation());

        let mut info = Info { labels, ..describe_machine() };
        let agent = AgentOptions { settings: agent, ..<_>::default() };
        let agent_can_read_python = python_check(command, &named);
        let needs =
            Needs { is_wide, agent_can_read_python, ..Needs::new(engine, is_attached, agent) };
        let Plan { arch, sampler, agent, injectors } =
            Plan::make(&mut sources, needs, (&pids, named.len()), &mut info, &mut writer)?;
        let agent =
            agent.map(|agent| AgentCollector::start(agent, engine, sampler.is_some(), injectors));
        let mut agent = agent.transpose()?;
        let (outbox, inbox) = inbox::connect(agent.as_ref().map(AgentCollector::waker));
        let mut order = TimeOrder::default();
        info.start = clock::now();
        info.unix_start = Some(clock::unix_now());
        let processes = sampler.as_ref().and_then(|sampler| sampler.processes.clone());
        let perf = sampler.map(|mut sampler| {
            if !follows_children {
                sampler.leave_out_children();
            }
            let watched = match &wide {
                Some(wide) => Watched::Wide(wide),
                None if is_attached => Watched::Processes(named.len()),
                None => Watched::NextChild,
            };
            PerfCollector::start(
                sampler,
                watched,
                (&mut pids, info.start),
                &mut order,
                &outbox,
                &mut writer,
            )
        });
        let perf = perf.transpose()?;
        serve_control(&outbox, &mut writer);
        let opening = Opening {
            running: &pids,
            is_whole_machine: matches!(target, Target::Wide { cgroup: None, .. }),
            outbox: &outbox,
            processes: processes.as_deref(),
        };
        sources.iter_mut().try_for_each(|source| source.open(&opening, &mut writer))?;

        let mut launched = None;
        let mut pid = named.first().copied().unwrap_or(0);
        if is_attached {
            info.inner_pid = procfs::id_in_own_namespace(pid);
            await_ends(handles, outbox.clone())?;
            // Another recorder may have attached first; ours is then reached by its own pid.
            named.iter().for_each(|&pid| drop(control::serve(pid, outbox.clone())));
        } else if !command.is_empty() {
            pid = launched.insert(launch(command, agent.as_mut(), descriptor_limit, outbox)?).pid;
            info.command = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        }
        writer.describe(&info);

        let mut pipeline = Pipeline::new(Converter::new(writer, arch, KernelSymbols::Current));
        pipeline.order = order;
        pipeline.converter.go_live(THIS_MACHINE);
        pipeline.converter.start_naming_threads_with(crate::spare_cpu::leave);
        pipeline.converter.expect_status(pid);
        if !follows_children {
            let only =
                pipeline.only_pids.insert(if is_attached { named.clone() } else { vec![pid] });
            agent.iter_mut().for_each(|agent| agent.keep_only(only));
        }
        pipeline.turnover = wide.map(|wide| Turnover::new(wide, &mut pipeline.converter));
        if let Some(agent) = agent.as_mut().filter(|_| is_attached) {
            agent.attach(&pids, &mut pipeline.sink())?;
            if perf.is_none() {
                Watcher::new().catch_up(&pids, named.len(), info.start, &mut pipeline.order)?;
            }
        }
        let totals = perf.as_ref().map(|perf| perf.totals.clone());
        let locks = agent.as_ref().and_then(AgentCollector::locks);
        let resources = Resources {
            info: &info,
            pid,
            is_attached,
            is_wide,
            running: &pids,
            follows_children,
            totals,
            locks,
        };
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
                is_hurried: false,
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

/// Returns a function that tells whether the command, or else each named process, runs a CPython that the
/// agent can enter and read.
fn python_check(command: &[OsString], named: &[u32]) -> Box<dyn Fn() -> bool> {
    if let Some(name) = command.first().cloned() {
        return Box::new(move || command_runs_python(name.as_ref()));
    }
    let named = named.to_vec();
    Box::new(move || {
        let files = &mut MappedFiles::default();
        named.iter().any(|&pid| LoadedPython::of(pid, files).is_some_and(|it| it.is_exported))
            && named.iter().all(|&pid| Injector::open(pid).is_ok())
    })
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

/// Sends a message when all of the processes have ended.
fn await_ends(handles: Vec<OwnedFd>, out: Outbox) -> Result<(), Error> {
    thread::Builder::new().name("wait".into()).spawn(move || {
        let await_end = |handle: &OwnedFd| {
            let mut descriptors = [PollFd::new(handle, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut descriptors, None)).is_ok()
        };
        if handles.iter().all(await_end) {
            out.send(Message::Ended { status: None });
        }
    })?;
    Ok(())
}
