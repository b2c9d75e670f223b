//! One recording, from its start to its last chunk.

mod requests;
mod start;

use crate::control::{Reply, Request};
use crate::inbox::{Inbox, Message};
use crate::kernel::KernelSource;
use crate::timers::Timers;
use crate::tracing::{Sink, Tracing, TracingOptions};
use crate::waits::Waits;
use crate::{Engine, Launched, Rotation, clock, procfs, signals};
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::time::Duration;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Converter, Kind, TimeOrder};
use tracewright_recording::{Ending, Info};

/// How long after its time stamp a record may still be on its way into a ring.
const IN_FLIGHT: u64 = 20_000_000;
/// How long an exec waits for its program and arguments to become known.
const EXEC_PATIENCE: u64 = 60_000_000;
/// About the most that a killed recorder loses.
const FLUSH_INTERVAL: u64 = 200_000_000;
const LIVE_FLUSH_INTERVAL: u64 = 40_000_000;
/// About the most that it loses of calls and acquisitions, which have to be gathered first.
const COUNTS_INTERVAL: u64 = 600_000_000;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub enum Target {
    Launch(Vec<OsString>),
    Attach(u32),
}

pub struct Options {
    /// Samples a second of each thread's CPU time, if stacks are to be sampled.
    pub frequency: Option<u32>,
    pub off_cpu: bool,
    pub engine: Engine,
    pub tracing: Option<TracingOptions>,
    pub duration: Option<Duration>,
    /// Whether the program's descendants are recorded, old and new.
    pub follows_children: bool,
    /// How long to go on for children that outlive the program, or for a signalled program.
    pub linger: Duration,
    /// The writer has a tap, which should hear of each record soon.
    pub is_live: bool,
    /// Setting it ends the recording. The program runs on.
    pub stop: Arc<AtomicBool>,
    /// Where the writer writes. Snapshots go beside it.
    pub path: PathBuf,
    pub rotation: Option<Rotation>,
    pub labels: std::collections::BTreeMap<String, String>,
}

pub struct Outcome {
    pub written: io::Result<()>,
    /// All the CPU time that the program used while it was sampled, in nanoseconds.
    pub cpu_time: Option<u64>,
    pub launched: Option<Launched>,
    pub has_ended: bool,
    /// Those that a trigger caused.
    pub snapshots: Vec<PathBuf>,
    pub rotation: Option<Rotation>,
}

pub struct Session {
    options: Options,
    start: u64,
    /// That of the file being written.
    info: Info,
    deadline: u64,
    pid: u32,
    launched: Option<Launched>,
    /// When the program was seen to have ended, and its status.
    ended: Option<(u64, Option<u32>)>,
    kernel: Option<KernelSource>,
    timers: Option<Timers>,
    tracing: Option<Tracing>,
    waits: Waits,
    inbox: Inbox,
    requests: Vec<(Request, Sender<Reply>)>,
    snapshots: Vec<PathBuf>,
    order: TimeOrder,
    converter: Converter,
    /// The time up to which the channel has been emptied.
    channel_read: u64,
    /// Why the next file could not be started.
    failure: Option<io::Error>,
}

impl Session {
    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn inner_pid(&self) -> Option<u32> {
        self.info.inner_pid
    }

    /// The recording has had to take another name.
    pub fn set_path(&mut self, path: PathBuf) {
        self.options.path = path;
    }

    /// The time on `CLOCK_MONOTONIC` that records count from.
    pub fn start_time(&self) -> u64 {
        self.start
    }

    pub fn run(mut self) -> Outcome {
        let interval = if self.options.is_live { LIVE_FLUSH_INTERVAL } else { FLUSH_INTERVAL };
        let is_polled =
            self.tracing.is_some() || self.options.is_live || self.options.rotation.is_some();
        let patience = if is_polled { POLL_INTERVAL } else { Duration::MAX };
        let (mut next_flush, mut stoppers) = (0, Vec::new());
        let mut next_counts = clock::now() + COUNTS_INTERVAL;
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
            self.kernel.iter_mut().for_each(KernelSource::look_for_short_threads);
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
            self.rotate_if_due();
            if now >= next_flush {
                if now >= next_counts {
                    self.write_counts(converted);
                    next_counts = now + COUNTS_INTERVAL;
                }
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

    /// Writes the calls and the acquisitions that so far have only been counted.
    fn write_counts(&mut self, time: u64) {
        if let Some(tracing) = &mut self.tracing {
            tracing.write_counts(&mut Sink::new(&mut self.order, &mut self.converter));
        }
        self.waits.write_counts(time, &mut self.converter);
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
                    self.ended = Some((clock::now(), status));
                    match kernel {
                        Some(kernel) => kernel.drain_now(),
                        None => self.note_end(),
                    }
                }
            }
        }
    }

    /// Without the kernel's word, its threads are known only once their messages have been read.
    fn note_end(&mut self) {
        self.drain();
        if let Some((tracing, (time, _))) = self.tracing.as_mut().zip(self.ended.as_mut()) {
            *time = tracing.bury(Some(self.pid), &mut self.order);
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
            let has_no_thread = matches!(record.kind, Kind::Lost { .. } | Kind::Woken { .. });
            if !self.options.follows_children && record.thread.pid != self.pid && !has_no_thread {
                continue;
            }
            self.kernel.iter_mut().for_each(|it| it.notice(&record, self.converter.writer()));
            if let Some(tracing) = &mut self.tracing {
                tracing.notice(&record, &mut self.converter);
            }
            self.waits.take(record, &mut self.converter);
        }
    }

    fn has_children(&self) -> bool {
        match (&self.kernel, &self.tracing) {
            _ if !self.options.follows_children => false,
            (None, Some(tracing)) => tracing.has_processes(),
            (kernel, _) => {
                let pids = self.converter.live_pids();
                let is_there = |&pid: &u32| !procfs::threads(pid).is_empty();
                let is_unsure = || kernel.as_ref().is_some_and(KernelSource::has_lost_track);
                !pids.is_empty() && (!is_unsure() || pids.iter().any(is_there))
            }
        }
    }

    fn finish(mut self) -> Outcome {
        let has_children = self.ended.is_some() && self.has_children();
        let timed = self.timers.as_ref().and_then(|it| it.cpu_time(self.pid, self.ended.is_some()));
        self.tracing.iter_mut().for_each(|tracing| {
            tracing.close(&self.converter.live_pids(), self.converter.writer())
        });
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
        let mut left_behind = None;
        if let Some(tracing) = self.tracing.take() {
            left_behind =
                tracing.finish(&mut Sink::new(&mut self.order, &mut self.converter), time);
            self.convert(u64::MAX);
        }
        self.waits.finish(time, &mut self.converter);
        drop(left_behind);
        // That time includes the children's.
        if let Some((timers, cpu_time)) =
            self.timers.zip(timed).filter(|_| self.options.follows_children)
        {
            timers.warn_of_missing_time(cpu_time, &mut self.converter);
        }
        let cpu_time = self
            .kernel
            .and_then(|kernel| kernel.finish(&mut self.converter, time, self.pid))
            .or(timed);
        let writer = self.converter.finish(self.ended.and_then(|(_, status)| status));
        let written = writer.finish(&Ending { time, source_was_cut: false });
        let written = self.failure.map_or(written, Err);
        let (launched, snapshots, rotation) =
            (self.launched, self.snapshots, self.options.rotation);
        Outcome {
            written,
            cpu_time,
            launched,
            has_ended: self.ended.is_some(),
            snapshots,
            rotation,
        }
    }

    fn children_left(&self) -> Diagnostic {
        let mut pids = self.converter.live_pids();
        pids.retain(|&pid| procfs::is_running(pid));
        let first = pids.iter().min().and_then(|&pid| Some((pid, procfs::comm(pid)?)));
        let first =
            first.map_or("a child".into(), |(pid, name)| format!("process {pid} (`{name}`)"));
        let others =
            if pids.len() > 1 { format!(" and {} more", pids.len() - 1) } else { "".into() };
        Diagnostic::new(
            format!("{first}{others} outlived the program and the recording"),
            "to follow them for longer, give a time such as `--linger 1h`",
        )
    }
}
