//! The recorder's side of probes in code: plans, counts, timed calls and points.

mod allocators;
mod call_run;
mod call_writer;
mod choice;
mod counter_reader;
mod details;
mod kernel;
mod kernel_hits;
mod kernel_stack;
mod missed_targets;
mod module;
mod pairs;
mod planner;
mod planting;
mod point_hits;
mod probes;
mod prototypes;
mod ptrace_users;
mod requests;
mod script_waits;
mod signature;
mod sites;
mod syscall_sites;
mod tasks;
mod timing;

pub use call_run::{CallRun, CallValues};
pub use call_writer::{CallStack, CallWriter};
pub use details::CapturedValues;
pub use kernel::Kernel;
pub use module::Module;
pub use planner::Planner;
pub use point_hits::{PointHit, write_point};
pub use requests::{
    Detail, Engine, FetchRequests, HookOptions, ProbeAction, ProbeRequest, ScriptBinder, Site,
};
pub use tasks::{TaskHooks, absence as tokio_absence};

use super::inner_ids::InnerIds;
use super::timeline::Timeline;
use super::types::Types;
use crate::item::Item;
use crate::sink::Sink;
use counter_reader::CounterReader;
use kernel_hits::KernelHits;
use point_hits::MarkRegistrar;
use script_waits::ScriptWaits;
use std::sync::atomic::Ordering::Relaxed;
use timing::TimedCalls;
use tracewright_channel::counters::Counters;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::Converter;
use tracewright_recording::{ContinuedCall, Thread};

/// The parts that probes in code need, each with one job.
pub struct Hooks {
    pub planner: Planner,
    pub calls: TimedCalls,
    pub counter_reader: CounterReader,
    pub script_waits: ScriptWaits,
    kernel_hits: KernelHits,
    marks: MarkRegistrar,
}

impl Hooks {
    pub fn new(planner: Planner, counters: &'static Counters, ids: InnerIds) -> Self {
        Self {
            planner,
            calls: TimedCalls::new(counters),
            counter_reader: CounterReader::new(ids),
            script_waits: ScriptWaits::new(counters),
            kernel_hits: KernelHits::default(),
            marks: MarkRegistrar::default(),
        }
    }

    /// Begins a pass over the channel: takes in new marks, and queues the hits of the kernel's probes.
    pub fn begin_pass(&mut self, types: &mut Types, sink: &mut Sink) {
        self.marks.register_new(&mut self.planner, types, sink.writer);
        self.kernel_hits.drain(&mut self.planner.kernel, sink);
    }

    /// Takes every item, in time order.
    pub fn observe(&mut self, item: &Item, types: &Types, converter: &mut Converter) {
        let Self { planner, calls, kernel_hits, .. } = self;
        match item {
            Item::Hit(hit) => kernel_hits.take(hit, planner, calls, types, converter),
            Item::Record(record) => kernel_hits.forget_ended(record, calls),
            _ => {}
        }
    }

    /// Ends a pass, in which all threads have been read up to `time`. `stacks` are the agent's.
    pub fn settle<'a>(
        &'a mut self,
        mut stacks: Vec<(Thread, &'a mut CallStack)>,
        time: u64,
        is_last: bool,
        sink: &mut Sink,
    ) {
        stacks.extend(self.kernel_hits.call_stacks());
        let out = &mut CallWriter { planner: &self.planner, sink };
        self.calls.settle(&mut stacks, time, is_last, out);
    }

    /// For a file that begins at `time`: the calls that are under way. `stacks` are the agent's.
    pub fn continued_calls<'a>(
        &'a mut self,
        mut stacks: Vec<(Thread, &'a mut CallStack)>,
        time: u64,
    ) -> Vec<ContinuedCall> {
        stacks.extend(self.kernel_hits.call_stacks());
        timing::continued_calls(&stacks, time)
    }

    /// Writes what has been counted since the last time: by every thread, or by those that have
    /// ended if there are enough new ones.
    pub fn write_counts(&mut self, is_all: bool, timeline: &mut Timeline, sink: &mut Sink) {
        let TimedCalls { counters, pairs, .. } = &mut self.calls;
        if is_all {
            self.kernel_hits.write_counts(sink.writer);
        }
        self.counter_reader.run(counters, is_all, timeline, sink, |number, sink| {
            Some(pairs.resolve(number, false, counters, &self.planner, sink)?.pair)
        });
    }

    pub fn finish(self, sink: &mut Sink) {
        let missed = self.calls.counters.missed.load(Relaxed);
        let missed = (missed > 0).then(|| {
            let message = format!("{missed} calls were missed: there are too many call sites");
            Diagnostic::new(message, "the limit is 262,143; hook fewer functions, or use --caller")
        });
        let untimed = (self.calls.counters.untimed.load(Relaxed) > 0).then(|| {
            Diagnostic::new(
                "calls from some places have entries but no returns",
                "a process can time 65,535 call sites; hook fewer functions, or use --caller",
            )
        });
        missed.into_iter().chain(untimed).for_each(|warning| sink.writer.warn(warning));
        self.planner.finish(sink.writer);
    }
}
