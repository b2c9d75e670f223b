//! One recording, from its start to its last chunk.

use crate::control::{self, Reply, Request, Status};
use crate::inbox::{self, Inbox, Message, Outbox};
use crate::kernel::{KernelSource, sample_period};
use crate::perf::Sampler;
use crate::tracing::{Detail, Sink, Tracing, TracingOptions, Work};
use crate::waits::Waits;
use crate::{Error, Launched, clock, procfs, signals, snapshots};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Resource, getrlimit, pidfd_open, setrlimit};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::time::Duration;
use std::{io, thread};
use tracewright_abi::Arch;
use tracewright_ingest::{
    Converter, KernelRecord, KernelSymbols, Kind, TimeOrder, user_register_mask,
};
use tracewright_recording::{Ending, Info, Thread, Warning, Writer};

/// How long after its time stamp a record may still be on its way into a ring.
const IN_FLIGHT: u64 = 20_000_000;
/// How long an exec waits for its program and arguments to become known.
const EXEC_PATIENCE: u64 = 60_000_000;
/// About the most that a killed recorder loses.
const FLUSH_INTERVAL: u64 = 200_000_000;
const LIVE_FLUSH_INTERVAL: u64 = 40_000_000;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// So that a trigger which fires all the time cannot fill the disk.
const MOST_TRIGGERED_SNAPSHOTS: u32 = 20;

pub enum Target {
    Launch(Vec<OsString>),
    Attach(u32),
}

pub struct Options {
    /// Samples a second of each thread's CPU time, if stacks are to be sampled.
    pub frequency: Option<u32>,
    pub off_cpu: bool,
    pub tracing: Option<TracingOptions>,
    pub duration: Option<Duration>,
    /// How long to go on for children that outlive the program, or for a signalled program.
    pub linger: Duration,
    /// The writer has a tap, which should hear of each record soon.
    pub is_live: bool,
    /// Setting it ends the recording. The program runs on.
    pub stop: Arc<AtomicBool>,
    /// Where the writer writes. Snapshots go beside it.
    pub path: PathBuf,
}

pub struct Outcome {
    pub written: io::Result<()>,
    /// All the CPU time that the program used while it was sampled, in nanoseconds.
    pub cpu_time: Option<u64>,
    pub launched: Option<Launched>,
    pub has_ended: bool,
    /// Those that a trigger caused.
    pub snapshots: Vec<PathBuf>,
}

pub struct Session {
    options: Options,
    start: u64,
    deadline: u64,
    pid: u32,
    launched: Option<Launched>,
    /// When the program was seen to have ended, and its status.
    ended: Option<(u64, Option<u32>)>,
    kernel: Option<KernelSource>,
    tracing: Option<Tracing>,
    waits: Waits,
    inbox: Inbox,
    requests: Vec<(Request, Sender<Reply>)>,
    snapshots: Vec<PathBuf>,
    order: TimeOrder,
    converter: Converter,
    /// The time up to which the channel has been emptied.
    channel_read: u64,
}

impl Session {
    /// When this returns, the program is running and being recorded.
    pub fn start(target: &Target, mut options: Options, mut writer: Writer) -> Result<Self, Error> {
        let system = rustix::system::uname();
        let machine = system.machine().to_string_lossy().into_owned();
        let arch = Arch::from_machine_name(&machine);
        let Some((arch, registers)) = arch.zip(arch.and_then(user_register_mask)) else {
            return Err(Error::refused(
                format!("cannot record on {machine}"),
                "use x86-64, ppc64le, AArch64 or ARMv7",
            ));
        };
        let mut period = options.frequency.map(sample_period).transpose()?;
        let hooks = options.tracing.as_ref().map(|tracing| &tracing.hooks);
        let [counts_calls, times_calls] =
            [Work::Count, Work::Time].map(|work| hooks.is_some_and(|hooks| hooks.has(work)));
        let has_arguments = hooks.is_some_and(|hooks| matches!(hooks.detail, Detail::Arguments(_)));
        let has_tracepoints = options
            .tracing
            .as_ref()
            .is_some_and(|it| !it.rules.is_empty() || !it.triggers.is_empty());
        let sampler = match Sampler::new(period, options.off_cpu, registers) {
            Ok(sampler) => Some(sampler),
            Err(error) if options.off_cpu => return Err(error),
            // Tracepoints need perf events only to notice what the agent cannot.
            Err(Error::Refused { message, advice }) if period.is_none() => {
                let message =
                    format!("a child that ran without the agent would go unnoticed, as {message}");
                writer.warn(Warning::new(message, advice));
                None
            }
            Err(Error::Refused { message, advice }) if counts_calls => {
                writer.warn(Warning::new(
                    format!("calls are counted with no time, as {message}"),
                    advice,
                ));
                period = None;
                None
            }
            Err(error) => return Err(error),
        };
        let has_locks = options.tracing.as_ref().is_some_and(|it| it.watches_locks);
        let sees_kernel = sampler.as_ref().is_some_and(|it| it.sees_kernel);
        if options.off_cpu && !sees_kernel && matches!(target, Target::Launch(_)) {
            options.tracing.get_or_insert_default().watches_sleeps = true;
        }
        let mut tracing =
            options.tracing.take().map(|it| Tracing::start(it, sampler.is_some())).transpose()?;
        let (outbox, inbox) = inbox::connect(tracing.as_ref().map(Tracing::bell));
        let mut order = TimeOrder::default();

        let start = clock::now();
        let mut info = Info {
            start,
            unix_start: Some(clock::unix_now()),
            machine,
            host: Some(system.nodename().to_string_lossy().into_owned()),
            kernel: Some(system.release().to_string_lossy().into_owned()),
            command: Vec::new(),
            sample_period: period,
            has_tracepoints,
            counts_calls,
            times_calls,
            has_arguments,
            has_locks,
            has_off_cpu: options.off_cpu,
        };
        let mut running = None;
        if let Target::Attach(pid) = *target {
            running = Some((await_end_of(pid, outbox.clone())?, start));
            allow_more_descriptors();
            let _no_child_to_restore = signals::install();
        }
        let kernel = sampler
            .map(|sampler| KernelSource::start(sampler, period, running, &mut order, &outbox));
        let kernel = kernel.transpose()?;
        if let Err(cause) = control::serve(std::process::id(), outbox.clone()) {
            let message = format!("`tracewright control` cannot reach this recording: {cause}");
            writer.warn(Warning::new(message, "another program may have taken its socket's name"));
        }
        let (mut launched, mut pid) = (None, running.map_or(0, |(pid, _)| pid));
        match target {
            // Another recorder may have attached first; ours is then reached by its own pid.
            Target::Attach(_) => {
                drop(control::serve(pid, outbox));
                tracing.iter_mut().try_for_each(|it| it.attach(pid, &mut writer))?;
            }
            Target::Launch(argv) => {
                let variables = tracing.as_ref().map(Tracing::variables).unwrap_or_default();
                let gate = tracing.as_mut().map(Tracing::gate).transpose()?.flatten();
                pid = launched.insert(Launched::start(argv, variables, gate, outbox)?).pid;
                // Only now, so that the program inherits the limit that we were given.
                allow_more_descriptors();
                info.command =
                    argv.iter().map(|word| word.to_string_lossy().into_owned()).collect();
            }
        }
        writer.describe(&info);
        let mut converter = Converter::new(writer, arch, KernelSymbols::Current);
        converter.expect_status(pid);
        Ok(Self {
            deadline: options.duration.map_or(u64::MAX, |duration| clock::after(start, duration)),
            options,
            start,
            pid,
            launched,
            ended: None,
            waits: Waits::new(&info, tracing.as_ref().and_then(|it| it.locks), sees_kernel),
            kernel,
            tracing,
            inbox,
            requests: Vec::new(),
            snapshots: Vec::new(),
            order,
            converter,
            channel_read: 0,
        })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The time on `CLOCK_MONOTONIC` that records count from.
    pub fn start_time(&self) -> u64 {
        self.start
    }

    pub fn run(mut self) -> Outcome {
        let interval = if self.options.is_live { LIVE_FLUSH_INTERVAL } else { FLUSH_INTERVAL };
        let is_polled = self.tracing.is_some() || self.options.is_live;
        let patience = if is_polled { POLL_INTERVAL } else { Duration::MAX };
        let (mut next_flush, mut stoppers) = (0, Vec::new());
        while clock::now() < self.deadline
            && !self.converter.writer().has_failed()
            && !self.options.stop.load(Relaxed)
        {
            self.receive(
                patience.min(Duration::from_nanos(self.deadline.saturating_sub(clock::now()))),
            );
            let turns = self.tracing.as_ref().and_then(Tracing::turns_asked);
            let (now, drained) = (clock::now(), self.drain());
            if let Some(turns) = turns.filter(|_| self.channel_read >= now) {
                self.serve(turns);
            }
            let ended = self.ended.map(|(time, _)| time).filter(|&time| time <= drained);
            let converted = drained.saturating_sub(IN_FLIGHT).max(ended.unwrap_or(0));
            self.convert(converted);
            if let Some(time) = ended {
                if !self.has_children() {
                    break;
                }
                self.deadline = self.deadline.min(clock::after(time, self.options.linger));
            }
            if signals::take_stop_request() {
                let is_ending = self.launched.is_some() && self.ended.is_none();
                let grace = if is_ending { self.options.linger } else { Duration::ZERO };
                self.deadline = self.deadline.min(clock::after(now, grace));
            }
            for (request, client) in std::mem::take(&mut self.requests) {
                match self.obey(request) {
                    Reply::Stopped => stoppers.push(client),
                    reply => drop(client.send(reply)),
                }
            }
            if now >= next_flush {
                let settled = converted.saturating_sub(EXEC_PATIENCE);
                self.converter.flush(settled, self.options.is_live);
                let whole =
                    self.tracing.as_ref().map_or(settled, |it| settled.min(it.whole_until()));
                self.converter.writer().mark_whole_until(whole);
                next_flush = now + interval;
            }
        }
        let outcome = self.finish();
        stoppers.into_iter().for_each(|client| drop(client.send(Reply::Stopped)));
        outcome
    }

    fn receive(&mut self, patience: Duration) {
        for message in self.inbox.receive(patience) {
            match (message, &mut self.kernel) {
                (Message::Control(request, client), _) => self.requests.push((request, client)),
                (Message::Batch(batch), kernel) => {
                    let kernel = kernel.as_mut().expect("only its drains send batches");
                    kernel.take(batch, &mut self.order);
                }
                (Message::Ended { status }, kernel) => {
                    let (time, thread) = (clock::now(), Thread::main_of(self.pid));
                    self.ended = Some((time, status));
                    match kernel {
                        Some(kernel) => kernel.drain_now(),
                        None => self.order.push(KernelRecord { time, thread, kind: Kind::Exit }),
                    }
                }
            }
        }
    }

    /// Empties the channel, and gives the time up to which all sources have been emptied.
    fn drain(&mut self) -> u64 {
        let mut drained = self.kernel.as_ref().map_or(u64::MAX, KernelSource::drained);
        while let Some(tracing) = &mut self.tracing {
            let pass = tracing.drain(&mut Sink::new(&mut self.order, &mut self.converter));
            self.channel_read = pass.until;
            if pass.is_backed_up {
                // Stacks wait for the mappings before them, and take too much room to wait long.
                self.catch_up(pass.until);
            }
            if pass.was_triggered {
                self.save_for_trigger(pass.until);
            } else if !pass.is_backed_up || self.ended.is_none() {
                drained = drained.min(pass.until);
                break;
            }
        }
        drained
    }

    /// Threads are waiting, so the script gets its records now. Whatever led to their hits is among them.
    fn serve(&mut self, turns: u32) {
        let time = self.channel_read;
        self.catch_up(time);
        self.converter.flush(time, true);
        self.converter.writer().mark_whole_until(time + 1);
        self.tracing.iter_mut().for_each(|tracing| tracing.serve(turns));
    }

    /// Converts everything up to `time` now, without the usual wait for stragglers.
    fn catch_up(&mut self, time: u64) {
        self.kernel.iter().for_each(KernelSource::drain_now);
        while self.kernel.as_ref().is_some_and(|kernel| kernel.drained() < time) {
            self.receive(POLL_INTERVAL);
        }
        self.convert(time);
    }

    fn convert(&mut self, up_to: u64) {
        for record in self.order.release(up_to) {
            self.kernel.iter_mut().for_each(|it| it.notice(&record, self.converter.writer()));
            if let Some(tracing) = &mut self.tracing {
                tracing.notice(&record, &mut self.converter);
            }
            self.waits.take(record, &mut self.converter);
        }
    }

    fn has_children(&self) -> bool {
        match (&self.kernel, &self.tracing) {
            (None, Some(tracing)) => tracing.has_processes(),
            _ => !self.converter.live_pids().is_empty(),
        }
    }

    fn obey(&mut self, request: Request) -> Reply {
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
        let (path, mut file) = match path {
            Some(path) => snapshots::create(path, &self.options.path)?,
            None => snapshots::create_next(&self.options.path)?,
        };
        self.catch_up(time);
        if let Some(tracing) = &mut self.tracing {
            tracing.write_counts(&mut Sink::new(&mut self.order, &mut self.converter));
        }
        self.waits.write_counts(time, &mut self.converter);
        self.converter.flush(time, true);
        self.converter.writer().snapshot(&mut file, &Ending { time, source_was_cut: false })?;
        Ok(path)
    }

    fn save_for_trigger(&mut self, time: u64) {
        let problem = match self.save(None, time) {
            Ok(path) => {
                self.snapshots.push(path);
                (self.snapshots.len() as u32 == MOST_TRIGGERED_SNAPSHOTS).then(|| {
                    let message = format!(
                        "`--snapshot-on` stopped after {MOST_TRIGGERED_SNAPSHOTS} snapshots"
                    );
                    Warning::new(message, "name a rarer event, or narrow it with --filter")
                })
            }
            Err(cause) => Some(Warning::new(
                format!("cannot write a snapshot: {cause}"),
                "no more were tried",
            )),
        };
        if let Some((warning, tracing)) = problem.zip(self.tracing.as_mut()) {
            tracing.disarm_triggers();
            self.converter.writer().warn(warning);
        }
    }

    fn finish(mut self) -> Outcome {
        let has_children = self.ended.is_some() && self.has_children();
        self.tracing.iter().for_each(|tracing| tracing.close(&self.converter.live_pids()));
        self.kernel.iter().for_each(KernelSource::stop);
        let time = clock::now();
        while self.drain() < time {
            self.receive(POLL_INTERVAL);
        }
        self.catch_up(u64::MAX);
        if has_children {
            let warning = self.children_left();
            self.converter.writer().warn(warning);
        }
        if let Some(tracing) = self.tracing.take() {
            tracing.finish(&mut Sink::new(&mut self.order, &mut self.converter), time);
            self.convert(u64::MAX);
        }
        self.waits.finish(time, &mut self.converter);
        let cpu_time =
            self.kernel.and_then(|kernel| kernel.finish(&mut self.converter, time, self.pid));
        let writer = self.converter.finish(self.ended.and_then(|(_, status)| status));
        let written = writer.finish(&Ending { time, source_was_cut: false });
        let (launched, snapshots) = (self.launched, self.snapshots);
        Outcome { written, cpu_time, launched, has_ended: self.ended.is_some(), snapshots }
    }

    fn children_left(&self) -> Warning {
        let mut pids = self.converter.live_pids();
        pids.retain(|&pid| procfs::is_running(pid));
        let first = pids.iter().min().and_then(|&pid| Some((pid, procfs::comm(pid)?)));
        let first =
            first.map_or("a child".into(), |(pid, name)| format!("process {pid} (`{name}`)"));
        let others =
            if pids.len() > 1 { format!(" and {} more", pids.len() - 1) } else { "".into() };
        Warning::new(
            format!("{first}{others} outlived the program and the recording"),
            "to follow them for longer, give a time such as `--linger 1h`",
        )
    }
}

/// Sends a message when the process ends. Given a thread's id, it returns its process's.
fn await_end_of(id: u32, out: Outbox) -> Result<u32, Error> {
    let pid = procfs::status_field(id, "Tgid").filter(|&pid| !procfs::threads(pid).is_empty());
    let Some(pid) = pid.and_then(|pid| Pid::from_raw(pid as i32)) else {
        return Err(Error::refused(format!("there is no process {id}"), "it may have ended"));
    };
    let handle = pidfd_open(pid, PidfdFlags::empty())?;
    thread::Builder::new().name("wait".into()).spawn(move || {
        let mut descriptors = [PollFd::new(&handle, PollFlags::IN)];
        if rustix::io::retry_on_intr(|| poll(&mut descriptors, None)).is_ok() {
            out.send(Message::Ended { status: None });
        }
    })?;
    Ok(pid.as_raw_pid() as u32)
}

/// Every event and every module holds a descriptor.
fn allow_more_descriptors() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    // If this fails, running out is reported where it happens.
    let _ = setrlimit(Resource::Nofile, limit);
}
