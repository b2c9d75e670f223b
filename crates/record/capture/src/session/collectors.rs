//! The two collectors, perf events and the agent, and the pipeline that they feed.

use crate::agent::{AgentCollector, Pass};
use crate::control::{Reply, Request};
use crate::inbox::{Inbox, Message};
use crate::item::Item;
use crate::perf_collector::PerfCollector;
use crate::pipeline::Pipeline;
use crate::stage::Summary;
use crate::{clock, procfs};
use std::sync::mpsc::Sender;
use std::time::Duration;

/// How often the agent's channel is emptied when nothing wakes the recorder.
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The end of the launched or named process.
#[derive(Clone, Copy)]
pub struct ProgramEnd {
    /// When it was seen.
    pub time: u64,
    /// As a shell reports it. Only a parent learns it.
    pub status: Option<u32>,
}

pub struct Collectors {
    /// None if perf events are denied.
    pub perf: Option<PerfCollector>,
    /// None if no source needs it.
    pub agent: Option<AgentCollector>,
    pub pipeline: Pipeline,
    pub inbox: Inbox,
    /// The launched or named process.
    pub pid: u32,
    pub ended: Option<ProgramEnd>,
    /// What `tracewright control` has asked, with where each answer goes.
    pub requests: Vec<(Request, Sender<Reply>)>,
    /// The time up to which the agent's channel has been emptied.
    pub channel_read: u64,
    /// Whether a stage has asked for everything so far to be converted now.
    pub is_hurried: bool,
}

impl Collectors {
    /// Takes in what the recorder's other threads have sent, and waits at most `timeout` for that.
    pub fn receive(&mut self, timeout: Duration) {
        for message in self.inbox.receive(timeout) {
            match message {
                Message::Control(request, client) => self.requests.push((request, client)),
                Message::Hurry => self.is_hurried = true,
                Message::Batch(batch) => {
                    let perf = self.perf.as_mut().expect("only its drains send batches");
                    perf.take(batch, &mut self.pipeline.order);
                }
                Message::Ended { status } => {
                    self.ended = Some(ProgramEnd { time: clock::now(), status });
                    self.perf.iter().for_each(PerfCollector::drain_now);
                }
            }
        }
    }

    /// Without perf events: records the exits of the program's threads, whose messages have been read.
    pub fn record_exits(&mut self) {
        if let Some((agent, ended)) = self.agent.as_mut().zip(self.ended.as_mut()) {
            ended.time = agent.record_exits(Some(self.pid), &mut self.pipeline.sink());
        }
    }

    /// The time up to which the perf rings have been emptied.
    pub fn rings_read(&self) -> u64 {
        self.perf.as_ref().map_or(u64::MAX, PerfCollector::drained)
    }

    /// Makes one pass over the agent's channel, if there is one.
    pub fn read_channel(&mut self) -> Option<Pass> {
        let pass = self.agent.as_mut()?.drain(&mut self.pipeline.sink());
        self.channel_read = pass.until;
        if pass.is_backed_up {
            // Stacks wait for the mappings before them, and take too much room to wait long.
            self.catch_up(pass.until);
        }
        Some(pass)
    }

    /// Threads are waiting, so the script gets its records now. Whatever led to their hits is among them.
    pub fn serve_waiting_threads(&mut self, script_waits: u32) {
        let time = self.channel_read;
        self.catch_up(time);
        self.pipeline.converter.flush(time, true);
        self.pipeline.writer().mark_watermark(time + 1);
        self.agent.iter_mut().for_each(|agent| agent.serve(script_waits));
    }

    /// Converts everything up to `time` now, without the usual wait for stragglers.
    pub fn catch_up(&mut self, time: u64) {
        self.perf.iter().for_each(PerfCollector::drain_now);
        while self.rings_read() < time {
            self.receive(POLL_INTERVAL);
        }
        self.convert(time);
    }

    /// Passes the items up to `time` through the pipeline.
    pub fn convert(&mut self, time: u64) {
        self.pipeline.advance(time, |item, converter| {
            if let (Some(perf), Item::Record(record)) = (&mut self.perf, item) {
                perf.observe(record, converter.writer());
            }
            self.agent.iter_mut().for_each(|agent| agent.observe(item, converter));
        });
    }

    /// Writes what so far has only been counted.
    pub fn write_counts(&mut self, time: u64) {
        self.agent.iter_mut().for_each(|agent| agent.write_counts(&mut self.pipeline.sink()));
        self.pipeline.each_stage(|stage, converter| stage.write_counts(time, converter));
    }

    /// Gives the writer all that there is up to `time`, counts and names included.
    pub fn write_up_to(&mut self, time: u64) {
        self.catch_up(time);
        self.pipeline.each_stage(|stage, converter| stage.write_held_back(converter));
        self.write_counts(time);
        self.pipeline.converter.flush(time, true);
    }

    /// Says whether any recorded process is still there, once the program has ended.
    pub fn has_children(&self) -> bool {
        match (&self.perf, &self.agent) {
            _ if self.pipeline.only_pids.is_some() || self.pipeline.turnover.is_some() => false,
            (None, Some(agent)) => agent.has_processes(),
            (perf, _) => {
                let pids = self.pipeline.converter.live_pids();
                let is_there = |&pid: &u32| !procfs::threads(pid).is_empty();
                let is_unsure = || perf.as_ref().is_some_and(PerfCollector::has_lost_track);
                !pids.is_empty() && (!is_unsure() || pids.iter().any(is_there))
            }
        }
    }

    /// Turns the collectors off. What they have taken so far is still to be read.
    pub fn stop(&mut self) {
        let has_ended = self.ended.is_some();
        self.pipeline.each_stage(|stage, _| stage.stop(has_ended));
        if let Some(agent) = &mut self.agent {
            agent.close(&self.pipeline.converter.live_pids(), self.pipeline.writer());
        }
        self.perf.iter().for_each(PerfCollector::stop);
    }

    /// Writes the last records and the warnings, once all has been read.
    pub fn finish(&mut self, time: u64) -> Summary {
        // Stages still read the memory that a running process is left with, so it is freed after them.
        let left_behind =
            self.agent.take().map(|agent| agent.finish(&mut self.pipeline.sink(), time));
        self.convert(u64::MAX);
        let summary = self.pipeline.finish_stages(time);
        drop(left_behind);
        if let Some(perf) = self.perf.take() {
            perf.finish(time, self.pid, self.pipeline.writer());
        }
        summary
    }
}
