//! The recorder's side of hooked functions: plans, counts and timed calls.

mod choice;
mod findings;
mod harvest;
mod module;
mod pairs;
mod planner;
mod prototypes;
mod strays;
mod timing;

pub use timing::CallStack;
pub use tracewright_patch::ARGUMENT_REGISTERS;

use super::Sink;
use super::segment;
use super::timeline::Timeline;
use crate::Error;
use harvest::Harvest;
use pairs::Pairs;
use planner::Planner;
use std::sync::atomic::Ordering::Relaxed;
use strays::Strays;
use tracewright_channel::counters::Counters;
use tracewright_pattern::{ModulePattern, Target};
use tracewright_recording::Warning;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Count,
    Enter,
    Time,
}

#[derive(Clone)]
pub struct Wish {
    pub target: Target,
    pub work: Work,
    /// How the user asked for it.
    pub typed: String,
    /// It may match nothing.
    pub is_optional: bool,
}

#[derive(Clone)]
pub struct HookOptions {
    pub wishes: Vec<Wish>,
    /// Only calls from these. None means from anywhere.
    pub callers: Vec<ModulePattern>,
    /// If arguments are wanted, the most to keep of a string.
    pub string_size: Option<u32>,
    /// Entries also have each of [`ARGUMENT_REGISTERS`], as a field such as `%rdi`.
    pub with_registers: bool,
    /// A string argument also has its address, as a field such as `&name`. A result has only that.
    pub with_addresses: bool,
    /// Entries also have each of these that their function has, as a field such as `$p->next`. A field
    /// such as `!$p->next` is 0, or 1 more than the address that could not be read.
    pub chains: Vec<tracewright_binary::Chain>,
    /// In nanoseconds.
    pub min_duration: u64,
    pub depth: u32,
}

impl HookOptions {
    pub fn has(&self, work: Work) -> bool {
        self.wishes.iter().any(|wish| wish.work == work)
    }
}

pub struct Hooks {
    pub planner: Planner,
    /// The System V id of the counters.
    pub segment_id: i32,
    counters: &'static Counters,
    pairs: Pairs,
    harvest: Harvest,
    strays: Strays,
    with_stacks: bool,
}

impl Hooks {
    pub fn new(options: HookOptions, with_stacks: bool) -> Result<Self, Error> {
        let (segment_id, base) = segment::share(size_of::<Counters>())?;
        // SAFETY: the segment has that size and is never detached, and any bits are valid atomics.
        let counters: &Counters = unsafe { base.cast().as_ref() };
        counters.string_size.store(options.string_size.unwrap_or(0), Relaxed);
        let (pairs, harvest, strays) = <_>::default();
        let planner = Planner::new(options);
        Ok(Self { planner, segment_id, counters, pairs, harvest, strays, with_stacks })
    }

    /// Writes what has been counted since the last time: by every thread, or by those that have
    /// ended if there are enough new ones.
    pub fn write_counts(&mut self, is_all: bool, timeline: &mut Timeline, sink: &mut Sink) {
        let Self { planner, counters, pairs, harvest, .. } = self;
        harvest.run(counters, is_all, timeline, sink, |number, sink| {
            Some(pairs.resolve(number, false, counters, planner, sink)?.pair)
        });
    }

    pub fn finish(self, sink: &mut Sink) {
        let missed = self.counters.missed.load(Relaxed);
        let missed = (missed > 0).then(|| {
            let message = format!("{missed} calls were missed: there are too many call sites");
            Warning::new(message, "the limit is 262,143; hook fewer functions, or use --caller")
        });
        let untimed = (self.counters.untimed.load(Relaxed) > 0).then(|| {
            Warning::new(
                "calls from some places have entries but no returns",
                "a process can time 65,535 call sites; hook fewer functions, or use --caller",
            )
        });
        missed.into_iter().chain(untimed).for_each(|warning| sink.writer.warn(warning));
        self.planner.finish(sink.writer);
    }
}
