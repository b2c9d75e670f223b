//! The recorder's side of probes in code: plans, counts, timed calls and points.

mod choice;
mod details;
mod findings;
mod harvest;
mod kernel;
mod kernel_hits;
mod kernel_stack;
mod module;
mod pairs;
mod planner;
mod planting;
mod point_hits;
mod probes;
mod prototypes;
mod ptrace_users;
mod signature;
mod sites;
mod strays;
mod timing;
mod wishes;

pub use details::Taken;
pub use kernel::Kernel;
pub use module::Module;
pub use planner::Planner;
pub use timing::CallStack;
pub use wishes::{Client, Detail, Engine, HookOptions, Site, Takings, Wish, Work};

use super::Sink;
use super::inner_ids::InnerIds;
use super::segment;
use super::timeline::Timeline;
use crate::Error;
use harvest::Harvest;
use kernel_hits::KernelHits;
use pairs::Pairs;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use strays::Strays;
use tracewright_channel::counters::Counters;
use tracewright_diagnostic::Diagnostic;

pub struct Hooks {
    pub planner: Planner,
    /// That of the counters.
    pub shared: segment::Shared,
    counters: &'static Counters,
    pairs: Pairs,
    harvest: Harvest,
    strays: Strays,
    pub kernel_hits: KernelHits,
    points_offered: usize,
    turns_served: u32,
}

impl Hooks {
    pub fn new(planner: Planner, ids: InnerIds) -> Result<Self, Error> {
        let shared = segment::share(size_of::<Counters>())?;
        // SAFETY: the segment has that size and is never detached, and any bits are valid atomics.
        let counters: &Counters = unsafe { shared.base.cast().as_ref() };
        let (pairs, strays, kernel_hits, points_offered, turns_served) = <_>::default();
        let mut harvest = Harvest::default();
        harvest.ids = ids;
        Ok(Self {
            planner,
            shared,
            counters,
            pairs,
            harvest,
            strays,
            kernel_hits,
            points_offered,
            turns_served,
        })
    }

    /// If threads wait for the script: the count to give [`Hooks::serve`] once it has had their hits.
    pub fn turns_asked(&self) -> Option<u32> {
        Some(self.counters.turns_asked.load(SeqCst)).filter(|&asked| asked != self.turns_served)
    }

    pub fn keep_only(&mut self, pid: u32) {
        self.harvest.only_pid = Some(pid);
    }

    pub fn release_waiting(&self) {
        segment::announce(&self.counters.turns_served, usize::MAX);
    }

    pub fn serve(&mut self, turns: u32) {
        self.planner.options.client().into_iter().for_each(Client::await_script);
        self.turns_served = turns;
        self.counters.turns_served.store(turns, SeqCst);
        segment::wake(&self.counters.turns_served, usize::MAX);
    }

    /// Writes what has been counted since the last time: by every thread, or by those that have
    /// ended if there are enough new ones.
    pub fn write_counts(&mut self, is_all: bool, timeline: &mut Timeline, sink: &mut Sink) {
        let Self { planner, counters, pairs, harvest, kernel_hits, .. } = self;
        if is_all {
            kernel_hits.write_counts(sink.writer);
        }
        harvest.run(counters, is_all, timeline, sink, |number, sink| {
            Some(pairs.resolve(number, false, counters, planner, sink)?.pair)
        });
    }

    pub fn finish(self, sink: &mut Sink) {
        let missed = self.counters.missed.load(Relaxed);
        let missed = (missed > 0).then(|| {
            let message = format!("{missed} calls were missed: there are too many call sites");
            Diagnostic::new(message, "the limit is 262,143; hook fewer functions, or use --caller")
        });
        let untimed = (self.counters.untimed.load(Relaxed) > 0).then(|| {
            Diagnostic::new(
                "calls from some places have entries but no returns",
                "a process can time 65,535 call sites; hook fewer functions, or use --caller",
            )
        });
        missed.into_iter().chain(untimed).for_each(|warning| sink.writer.warn(warning));
        self.planner.finish(sink.writer);
    }
}
