//! Sets the sources going, and launches the program or attaches to it.

use super::{Options, Session, Target};
use crate::inbox::{self, Message, Outbox};
use crate::kernel::KernelSource;
use crate::sources::{Sources, machine};
use crate::tracing::{Detail, Sink, Tracing, Work};
use crate::waits::Waits;
use crate::watcher::Watcher;
use crate::{Error, Launched, clock, control, procfs, signals, witness};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, getrlimit, pidfd_open, setrlimit};
use std::os::fd::OwnedFd;
use std::thread;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Converter, KernelSymbols, TimeOrder};
use tracewright_recording::{Info, Writer};

/// All but the times, and what is known only of the target.
fn describe(options: &Options, sources: &Sources) -> Info {
    let (system, tracing) = (rustix::system::uname(), options.tracing.as_ref());
    let has = |work| tracing.is_some_and(|it| it.hooks.has(work));
    Info {
        machine: machine(),
        host: Some(system.nodename().to_string_lossy().into_owned()),
        kernel: Some(system.release().to_string_lossy().into_owned()),
        labels: options.labels.clone(),
        sample_period: sources.period.or(sources.timers.as_ref().map(|it| it.periods[0])),
        timer_cause: sources.timers.as_ref().map(|it| it.cause()),
        has_tracepoints: tracing.is_some_and(|it| !it.rules.is_empty() || !it.triggers.is_empty()),
        counts_calls: has(Work::Count),
        times_calls: has(Work::Time),
        has_arguments: tracing.is_some_and(|it| matches!(it.hooks.detail, Detail::Arguments(_))),
        min_duration: tracing.map(|it| it.hooks.min_duration).filter(|&it| it > 0),
        has_locks: tracing.is_some_and(|it| it.watches_locks),
        has_off_cpu: options.off_cpu,
        has_wake_ups: sources.sampler.as_ref().is_some_and(|it| it.sees_wake_ups()),
        ..Info::default()
    }
}

impl Session {
    /// When this returns, the program is running. [`Session::begin`] comes next.
    pub fn start(target: &Target, mut options: Options, mut writer: Writer) -> Result<Self, Error> {
        let running = if let Target::Attach(id) = *target { Some(find_process(id)?) } else { None };
        let descriptor_limit = allow_more_descriptors();
        let mut family = match running {
            Some((pid, _)) if options.follows_children => procfs::family(pid),
            Some((pid, _)) => vec![pid],
            None => Vec::new(),
        };
        match running {
            Some(_) => drop(signals::install()),
            None => witness::start()?,
        }
        options.rotation.iter().for_each(|_| writer.expect_rotation());
        let sources = Sources::choose(&family, &mut options, &mut writer)?;
        let mut info = describe(&options, &sources);
        let Sources { arch, sampler, period, timers, doors } = sources;
        let sees_kernel = sampler.as_ref().is_some_and(|it| it.sees_kernel);
        let tracing = options
            .tracing
            .take()
            .map(|it| Tracing::start(it, options.engine, sampler.is_some(), doors));
        let mut tracing = tracing.transpose()?;
        let (outbox, inbox) = inbox::connect(tracing.as_ref().map(Tracing::bell));
        let mut order = TimeOrder::default();
        (info.start, info.unix_start) = (clock::now(), Some(clock::unix_now()));

        let since = running.is_some().then_some((&mut family, info.start));
        let kernel = sampler.map(|sampler| {
            KernelSource::start(sampler, period, since, &mut order, &outbox, &mut writer)
        });
        let kernel = kernel.transpose()?;
        if let Err(cause) = control::serve(std::process::id(), outbox.clone()) {
            let message = format!("`tracewright control` cannot reach this recording: {cause}");
            writer
                .warn(Diagnostic::new(message, "another program may have taken its socket's name"));
        }
        let (mut launched, mut pid) = (None, 0);
        if let Some((running, handle)) = running {
            (pid, info.inner_pid) = (running, procfs::inner_id(running));
            await_end(handle, outbox.clone())?;
            // Another recorder may have attached first; ours is then reached by its own pid.
            drop(control::serve(pid, outbox));
        } else if let Target::Launch(argv) = target {
            let variables = tracing.as_ref().map(|it| it.variables(argv[0].as_ref()));
            let variables = variables.unwrap_or_default();
            let gate = tracing.as_mut().map(Tracing::gate).transpose()?.flatten();
            pid = launched
                .insert(Launched::start(argv, variables, descriptor_limit, gate, outbox)?)
                .pid;
            info.command = argv.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        }
        writer.describe(&info);
        let mut converter = Converter::new(writer, arch, KernelSymbols::Current);
        converter.expect_status(pid);
        if let Some(tracing) = tracing.as_mut().filter(|_| !options.follows_children) {
            tracing.keep_only(pid);
        }
        if launched.is_none()
            && let Some(tracing) = &mut tracing
        {
            tracing.attach(&family, &mut Sink::new(&mut order, &mut converter))?;
            if kernel.is_none() {
                Watcher::new().catch_up(&family, info.start, &mut order)?;
            }
        }
        Ok(Self {
            deadline: u64::MAX,
            options,
            start: info.start,
            pid,
            launched,
            ended: None,
            waits: Waits::new(&info, tracing.as_ref().and_then(|it| it.locks), sees_kernel),
            info,
            kernel,
            timers,
            tracing,
            inbox,
            requests: Vec::new(),
            snapshots: Vec::new(),
            order,
            converter,
            channel_read: 0,
            failure: None,
        })
    }

    /// Turns the agent on in a process that was running already. Records flow from now on, so
    /// whoever has the writer's tap has to be ready. If this fails, the run that follows only tidies up.
    pub fn begin(&mut self) -> Result<(), Error> {
        let (mut begun, mut since) = (Ok(()), self.start);
        if self.launched.is_none()
            && let Some(tracing) = &mut self.tracing
        {
            begun = tracing.begin(&mut Sink::new(&mut self.order, &mut self.converter));
            self.timers.iter_mut().for_each(|timers| timers.begin_in_running(self.pid));
            since = clock::now();
        }
        let duration = self.options.duration.map_or(u64::MAX, |it| clock::after(since, it));
        self.deadline = if begun.is_ok() { duration } else { 0 };
        begun
    }
}

/// Given a thread's id, it finds its process.
fn find_process(id: u32) -> Result<(u32, OwnedFd), Error> {
    let pid = procfs::status_field(id, "Tgid").filter(|&pid| !procfs::threads(pid).is_empty());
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
