//! One recording, from its start to its last chunk.

use crate::drain::{Batch, Drain};
use crate::perf::{Sampler, Totals};
use crate::watcher::Watcher;
use crate::{Error, Launched, clock, procfs, signals};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Resource, getrlimit, pidfd_open, setrlimit};
use std::ffi::OsString;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;
use std::{io, thread};
use tracewright_abi::Arch;
use tracewright_ingest::{Converter, KernelSymbols, Kind, TimeOrder, user_register_mask};
use tracewright_recording::{Body, Ending, Info, LossSource, Record, Thread, Warning, Writer};

/// How long after its time stamp a record may still be on its way into a ring.
const IN_FLIGHT: u64 = 20_000_000;
/// The most that a killed recorder loses.
const FLUSH_INTERVAL: u64 = 200_000_000;
/// When this many batches wait, draining stops and the kernel counts what it drops.
const BACKLOG: usize = 4096;

pub enum Target {
    Launch(Vec<OsString>),
    Attach(u32),
}

pub struct Options {
    /// Samples a second of each thread's CPU time.
    pub frequency: u32,
    pub duration: Option<Duration>,
    /// How long to go on for children that outlive the program, or for a signalled program.
    pub linger: Duration,
}

pub struct Outcome {
    pub written: io::Result<()>,
    /// All the CPU time that the program used while it was recorded, in nanoseconds.
    pub cpu_time: u64,
    pub launched: Option<Launched>,
    pub has_ended: bool,
}

pub(crate) enum Message {
    Batch(Batch),
    Ended { status: Option<u32> },
}

pub struct Session {
    options: Options,
    start: u64,
    pid: u32,
    launched: Option<Launched>,
    /// When the program was seen to have ended, and its status.
    ended: Option<(u64, Option<u32>)>,
    totals: Totals,
    drains: [Drain; 2],
    /// For each drain, the time up to which its records have arrived.
    drained: [u64; 2],
    inbox: Receiver<Message>,
    order: TimeOrder,
    converter: Converter,
    announced_losses: [u64; LossSource::ALL.len()],
}

impl Session {
    /// When this returns, the program is running and being sampled.
    pub fn start(target: &Target, options: Options, mut writer: Writer) -> Result<Self, Error> {
        let system = rustix::system::uname();
        let machine = system.machine().to_string_lossy().into_owned();
        let arch = Arch::from_machine_name(&machine);
        let Some((arch, registers)) = arch.zip(arch.and_then(user_register_mask)) else {
            return Err(Error::refused(format!("cannot sample on {machine}"), "use x86-64"));
        };
        let period = sample_period(options.frequency)?;
        let mut sampler = Sampler::new(period, registers)?;
        let (outbox, inbox) = mpsc::sync_channel(BACKLOG);
        let (mut watcher, mut order) = (Watcher::new(), TimeOrder::default());

        let start = clock::now();
        let mut info = Info {
            start,
            unix_start: Some(clock::unix_now()),
            machine,
            host: Some(system.nodename().to_string_lossy().into_owned()),
            kernel: Some(system.release().to_string_lossy().into_owned()),
            command: Vec::new(),
            sample_period: Some(period),
        };
        let (totals, mut pid) = match *target {
            Target::Launch(_) => (sampler.watch_next_child()?, 0),
            Target::Attach(pid) => {
                let pid = await_end_of(pid, outbox.clone())?;
                allow_more_descriptors();
                let _no_child_to_restore = signals::install();
                let totals = sampler.watch_process(pid)?;
                watcher.catch_up(pid, start)?.into_iter().for_each(|record| order.push(record));
                (totals, pid)
            }
        };
        let drains = [
            Drain::start(0, sampler.sample_rings, None, outbox.clone())?,
            Drain::start(1, sampler.process_rings, Some(watcher), outbox.clone())?,
        ];
        let mut launched = None;
        if let Target::Launch(argv) = target {
            pid = launched.insert(Launched::start(argv, outbox)?).pid;
            // Only now, so that the program inherits the limit that we were given.
            allow_more_descriptors();
            info.command = argv.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        }
        writer.describe(&info);
        let mut converter = Converter::new(writer, arch, KernelSymbols::Current);
        converter.expect_status(pid);
        Ok(Self {
            options,
            start,
            pid,
            launched,
            ended: None,
            totals,
            drains,
            drained: [0; 2],
            inbox,
            order,
            converter,
            announced_losses: <_>::default(),
        })
    }

    pub fn run(mut self) -> Outcome {
        let mut deadline = self.options.duration.map_or(u64::MAX, |d| clock::after(self.start, d));
        let mut next_flush = 0;
        while clock::now() < deadline && !self.converter.writer().has_failed() {
            self.receive(Duration::from_nanos(deadline.saturating_sub(clock::now())));
            let (now, drained) = (clock::now(), self.drained[0].min(self.drained[1]));
            let ended = self.ended.map(|(time, _)| time).filter(|&time| time <= drained);
            self.convert(drained.saturating_sub(IN_FLIGHT).max(ended.unwrap_or(0)));
            if let Some(time) = ended {
                if self.converter.live_pids().is_empty() {
                    break;
                }
                deadline = deadline.min(clock::after(time, self.options.linger));
            }
            if signals::take_stop_request() {
                let is_ending = self.launched.is_some() && self.ended.is_none();
                let grace = if is_ending { self.options.linger } else { Duration::ZERO };
                deadline = deadline.min(clock::after(now, grace));
            }
            if now >= next_flush {
                self.converter.flush();
                next_flush = now + FLUSH_INTERVAL;
            }
        }
        self.finish()
    }

    fn receive(&mut self, patience: Duration) {
        match self.inbox.recv_timeout(patience) {
            Ok(Message::Batch(batch)) => {
                self.drained[batch.drain] = if batch.is_last { u64::MAX } else { batch.time };
                batch.records.into_iter().for_each(|record| self.order.push(record));
                batch.warnings.into_iter().for_each(|found| self.converter.writer().warn(found));
            }
            Ok(Message::Ended { status }) => {
                self.ended = Some((clock::now(), status));
                self.drains.iter().for_each(Drain::ring);
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => self.drained = [u64::MAX; 2],
            Err(mpsc::RecvTimeoutError::Timeout) => {}
        }
    }

    fn convert(&mut self, up_to: u64) {
        for record in self.order.release(up_to) {
            if let Kind::Lost { count, source } = record.kind {
                self.announced_losses[source as usize] += count;
            }
            self.converter.take(record);
        }
    }

    fn finish(mut self) -> Outcome {
        self.totals.stop();
        let time = clock::now();
        self.drains.iter().for_each(Drain::stop);
        while self.drained != [u64::MAX; 2] {
            self.receive(Duration::MAX);
        }
        self.convert(u64::MAX);
        for source in LossSource::ALL {
            let announced = self.announced_losses[source as usize];
            if let count @ 1.. = self.totals.lost(source).saturating_sub(announced) {
                let (thread, body) = (Thread::main_of(self.pid), Body::Lost { count, source });
                self.converter.writer().record(&Record { time, thread, body });
            }
        }
        let cpu_time = self.totals.cpu_time();
        for warning in self.unsampled_time(cpu_time).into_iter().chain(self.children_left()) {
            self.converter.writer().warn(warning);
        }
        let writer = self.converter.finish(self.ended.and_then(|(_, status)| status));
        let written = writer.finish(&Ending { time, source_was_cut: false });
        Outcome { written, cpu_time, launched: self.launched, has_ended: self.ended.is_some() }
    }

    fn unsampled_time(&self, cpu_time: u64) -> Option<Warning> {
        let period = 1_000_000_000 / u64::from(self.options.frequency);
        let sampled =
            self.converter.sampled_time() + period * self.totals.lost(LossSource::Samples);
        let missing = cpu_time.saturating_sub(sampled);
        let (cause, advice) = if self.totals.sees_kernel {
            ("in threads too brief to be sampled", "raise -F")
        } else {
            (
                "in the kernel, which this user may not sample",
                "run as root, or run `sudo sysctl kernel.perf_event_paranoid=1`",
            )
        };
        (missing > cpu_time / 10 && missing > 20 * period).then(|| {
            let share = 100 * missing / cpu_time;
            Warning::new(
                format!("{share}% of the CPU time has no samples: it was spent {cause}"),
                advice,
            )
        })
    }

    fn children_left(&self) -> Option<Warning> {
        self.ended?;
        let mut pids = self.converter.live_pids();
        pids.retain(|&pid| procfs::is_running(pid));
        let first = *pids.iter().min()?;
        let others =
            if pids.len() > 1 { format!(" and {} more", pids.len() - 1) } else { "".into() };
        let name = procfs::comm(first).unwrap_or_default();
        Some(Warning::new(
            format!("process {first} (`{name}`){others} outlived the program and the recording"),
            "to follow them for longer, give a time such as `--linger 1h`",
        ))
    }
}

fn sample_period(frequency: u32) -> Result<u64, Error> {
    match procfs::kernel_setting("perf_event_max_sample_rate") {
        Some(limit) if i64::from(frequency) > limit => Err(Error::refused(
            format!("the kernel allows at most {limit} samples a second"),
            "lower -F, or raise the sysctl kernel.perf_event_max_sample_rate",
        )),
        _ => Ok(1_000_000_000 / u64::from(frequency)),
    }
}

/// Sends a message when the process ends. Given a thread's id, it returns its process's.
fn await_end_of(id: u32, out: SyncSender<Message>) -> Result<u32, Error> {
    let pid = procfs::status_field(id, "Tgid").filter(|&pid| !procfs::threads(pid).is_empty());
    let Some(pid) = pid.and_then(|pid| Pid::from_raw(pid as i32)) else {
        return Err(Error::refused(format!("there is no process {id}"), "it may have ended"));
    };
    let handle = pidfd_open(pid, PidfdFlags::empty())?;
    thread::Builder::new().name("wait".into()).spawn(move || {
        let mut descriptors = [PollFd::new(&handle, PollFlags::IN)];
        if rustix::io::retry_on_intr(|| poll(&mut descriptors, None)).is_ok() {
            // The recording may have ended first.
            let _ = out.send(Message::Ended { status: None });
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
