//! One recording, from its start to its last chunk. The session knows no source by name.

mod collectors;
mod files;
mod options;
mod plan;
mod requests;
mod start;

pub use options::{Limits, Options, Outcome, Target, program_of};

use crate::agent::AgentCollector;
use crate::control::Reply;
use crate::{Error, Launched, clock, drain, procfs, signals};
use collectors::{Collectors, POLL_INTERVAL};
use files::Files;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;
use std::time::Duration;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::Ending;

/// How long after its time stamp a record may still be on its way into a ring.
pub const IN_FLIGHT: u64 = 20_000_000;
/// The same, while waiting longer would cost records. The kernel writes each without being preempted.
const URGENT_IN_FLIGHT: u64 = 500_000;
/// How long an exec waits for its program and arguments to become known.
const EXEC_TIMEOUT: u64 = 60_000_000;
/// About the most that a killed recorder loses.
const FLUSH_INTERVAL: u64 = 200_000_000;
const LIVE_FLUSH_INTERVAL: u64 = 40_000_000;
/// About the most that it loses of calls and acquisitions, which have to be gathered first.
const COUNTS_INTERVAL: u64 = 600_000_000;

/// A recording under way. Call [`Session::start`], [`Session::begin`] and [`Session::run`] in turn.
pub struct Session {
    collectors: Collectors,
    files: Files,
    limits: Limits,
    is_live: bool,
    /// When the recording began, and when it has to end, on `CLOCK_MONOTONIC`.
    start: u64,
    deadline: u64,
    launched: Option<Launched>,
    /// The clients that asked for the end, and are answered once the file is whole.
    stoppers: Vec<Sender<Reply>>,
}

impl Session {
    /// The launched or named process.
    pub fn pid(&self) -> u32 {
        self.collectors.pid
    }

    /// Whether a command was started.
    pub fn has_launched(&self) -> bool {
        self.launched.is_some()
    }

    /// Its id in its own pid namespace, if that is not ours.
    pub fn inner_pid(&self) -> Option<u32> {
        self.files.info.inner_pid
    }

    /// The recording has had to take another name.
    pub fn set_path(&mut self, path: PathBuf) {
        self.files.path = path;
    }

    /// Turns the agent on in a process that was running already. Records flow from now on, so
    /// whoever has the writer's tap has to be ready. If this fails, the run that follows only tidies up.
    pub fn begin(&mut self) -> Result<(), Error> {
        let Collectors { agent, pipeline, .. } = &mut self.collectors;
        let mut begun = Ok(());
        let mut since = self.start;
        if self.launched.is_none() {
            if let Some(agent) = agent {
                begun = agent.begin(&mut pipeline.sink());
                since = clock::now();
            }
            pipeline.each_stage(|stage, _| stage.attached());
        }
        let deadline = self.limits.duration.map_or(u64::MAX, |it| clock::after(since, it));
        self.deadline = if begun.is_ok() { deadline } else { 0 };
        begun
    }

    /// Records until the program and its children have ended, or a limit is reached.
    pub fn run(mut self) -> Outcome {
        let flush_interval = if self.is_live { LIVE_FLUSH_INTERVAL } else { FLUSH_INTERVAL };
        let is_polled =
            self.collectors.agent.is_some() || self.is_live || self.files.rotation.is_some();
        let timeout = if is_polled { POLL_INTERVAL } else { Duration::MAX };
        if self.collectors.perf.as_ref().is_some_and(|perf| perf.totals.walker.is_some()) {
            // Until this thread has taught the walker, copies keep the drain busy, which must not starve it.
            drain::raise_priority();
        }
        let mut next_flush = 0;
        let mut next_counts = clock::now() + COUNTS_INTERVAL;
        while !self.has_to_end() {
            let time_left = Duration::from_nanos(self.deadline.saturating_sub(clock::now()));
            self.receive(timeout.min(time_left));
            let script_waits =
                self.collectors.agent.as_ref().and_then(AgentCollector::script_waits_begun);
            let now = clock::now();
            let drained = self.drain();
            if let Some(script_waits) = script_waits.filter(|_| self.collectors.channel_read >= now)
            {
                self.collectors.serve_waiting_threads(script_waits);
            }
            if std::mem::take(&mut self.collectors.is_hurried) {
                let read =
                    self.collectors.agent.as_ref().map_or(now, |_| self.collectors.channel_read);
                self.collectors.catch_up(now.min(read));
            }
            let ended = self.collectors.ended.map(|end| end.time).filter(|&time| time <= drained);
            let urgent = self.collectors.perf.as_ref().map_or(0, |perf| perf.urgent_until);
            let urgent = urgent.min(drained.saturating_sub(URGENT_IN_FLIGHT));
            let converted = drained.saturating_sub(IN_FLIGHT).max(urgent).max(ended.unwrap_or(0));
            self.collectors.convert(converted);
            self.collectors.pipeline.each_stage(|stage, _| stage.poll());
            if let Some(time) = ended {
                if !self.collectors.has_children() {
                    break;
                }
                self.end_by(clock::after(time, self.limits.linger));
            }
            if signals::take_stop_request() {
                let is_ending = self.launched.is_some() && self.collectors.ended.is_none();
                self.end_by(if is_ending { clock::after(now, self.limits.linger) } else { now });
            }
            self.answer_requests();
            self.rotate_if_due();
            if now >= next_flush {
                if now >= next_counts {
                    self.collectors.write_counts(converted);
                    next_counts = now + COUNTS_INTERVAL;
                }
                self.flush(converted);
                next_flush = now + flush_interval;
            }
        }
        self.finish()
    }

    fn has_to_end(&mut self) -> bool {
        clock::now() >= self.deadline
            || self.collectors.pipeline.writer().has_failed()
            || self.files.failure.is_some()
            || !self.stoppers.is_empty()
            || self.limits.stop.load(Relaxed)
    }

    fn end_by(&mut self, time: u64) {
        self.deadline = self.deadline.min(time);
    }

    fn receive(&mut self, timeout: Duration) {
        let was_running = self.collectors.ended.is_none();
        self.collectors.receive(timeout);
        // Without perf events, the program's threads are known only once their messages have been read.
        if was_running && self.collectors.ended.is_some() && self.collectors.perf.is_none() {
            self.drain();
            self.collectors.record_exits();
        }
    }

    /// Empties the agent's channel, and returns the time up to which both collectors have been emptied.
    fn drain(&mut self) -> u64 {
        let rings_read = self.collectors.rings_read();
        while let Some(pass) = self.collectors.read_channel() {
            if pass.was_triggered {
                self.files.save_for_trigger(pass.until, &mut self.collectors);
            } else if !pass.is_backed_up || self.collectors.ended.is_none() {
                return rings_read.min(pass.until);
            }
        }
        rings_read
    }

    fn answer_requests(&mut self) {
        for (request, client) in std::mem::take(&mut self.collectors.requests) {
            let time = clock::now();
            self.drain();
            self.collectors.catch_up(time);
            match requests::answer(request, self.start, time, &self.files, &mut self.collectors) {
                Reply::Stopped => self.stoppers.push(client),
                reply => drop(client.send(reply)),
            }
        }
    }

    fn rotate_if_due(&mut self) {
        if self.files.is_rotation_due(self.collectors.pipeline.writer()) {
            let time = clock::now();
            self.drain();
            self.files.rotate(time, &mut self.collectors);
        }
    }

    /// Puts what has been converted in the file, and tells the tap up to when that is complete.
    fn flush(&mut self, converted: u64) {
        let Collectors { agent, pipeline, .. } = &mut self.collectors;
        let settled = converted.saturating_sub(EXEC_TIMEOUT);
        pipeline.converter.flush(settled, self.is_live);
        let whole = agent.as_ref().map_or(settled, |agent| settled.min(agent.whole_until()));
        pipeline.writer().mark_watermark(whole);
    }

    fn finish(mut self) -> Outcome {
        let has_children = self.collectors.ended.is_some() && self.collectors.has_children();
        self.collectors.stop();
        let time = clock::now();
        crate::spare_cpu::take_back();
        while self.drain() < time {
            self.receive(POLL_INTERVAL);
        }
        self.collectors.catch_up(u64::MAX);
        if has_children {
            let warning = children_left(self.collectors.pipeline.converter.live_pids());
            self.collectors.pipeline.writer().warn(warning);
        }
        let summary = self.collectors.finish(time);
        let ended = self.collectors.ended;
        let writer = self.collectors.pipeline.converter.finish(ended.and_then(|end| end.status));
        let written = writer.finish(&Ending { time, source_was_cut: false });
        for client in self.stoppers {
            drop(client.send(Reply::Stopped));
        }
        Outcome {
            written: self.files.failure.map_or(written, Err),
            cpu_time: summary.cpu_time,
            launched: self.launched,
            has_ended: ended.is_some(),
            snapshots: self.files.snapshots,
            rotation: self.files.rotation,
        }
    }
}

fn children_left(mut pids: Vec<u32>) -> Diagnostic {
    pids.retain(|&pid| procfs::is_running(pid));
    let first = pids.iter().min().and_then(|&pid| Some((pid, procfs::comm(pid)?)));
    let first = first.map_or("a child".into(), |(pid, name)| format!("process {pid} (`{name}`)"));
    let others = if pids.len() > 1 { format!(" and {} more", pids.len() - 1) } else { "".into() };
    Diagnostic::new(
        format!("{first}{others} outlived the program and the recording"),
        "to follow them for longer, give a time such as `--linger 1h`",
    )
}
