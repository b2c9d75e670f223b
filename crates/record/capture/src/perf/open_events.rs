//! The events that are open on what is recorded, and their totals.

use super::filters::ExtrasFilter;
use std::io;
use std::rc::Rc;
use tracewright_kernel::perf::{Counts, Event};
use tracewright_recording::{CounterId, LossSource};
use tracewright_uprobe::SwitchWalker;

pub(super) struct OpenEvent {
    pub event: Event,
    pub source: LossSource,
    /// `None` unless it is one that `--sample-on` names.
    pub counter: Option<CounterId>,
    /// Whether the time for which it is enabled is its own. A thread's events on all CPUs share one.
    pub has_own_time: bool,
}

/// Dropping them ends all sampling.
pub struct OpenEvents {
    pub(super) events: Vec<OpenEvent>,
    /// The filter that walks the stacks of switches, if there is one.
    pub walker: Option<Rc<SwitchWalker>>,
    /// The events that it writes to.
    pub(super) outputs: Rc<[(u32, Event)]>,
    /// The filters write for as long as these are open.
    pub(super) _filters: Vec<Rc<ExtrasFilter>>,
    pub(super) _extras_outputs: Option<Rc<[(u32, Event)]>>,
    /// Whether samples are taken in kernel mode too.
    pub sees_kernel: bool,
}

impl OpenEvents {
    /// Switches on the events whose kind of record is wanted.
    pub fn enable(&self, is_wanted: impl Fn(LossSource) -> bool) -> io::Result<()> {
        self.events.iter().filter(|it| is_wanted(it.source)).try_for_each(|it| it.event.enable())
    }

    /// Switches all events off.
    pub fn stop(&self) {
        // An event that cannot be disabled ends moments later, when it is closed.
        self.events.iter().for_each(|it| drop(it.event.disable()));
    }

    fn sampling(&self, counter: Option<CounterId>) -> impl Iterator<Item = &OpenEvent> {
        self.events
            .iter()
            .filter(move |it| it.source == LossSource::Samples && it.counter == counter)
    }

    /// Changes the CPU clock's sample period for new threads. Those that have inherited the events
    /// already keep theirs.
    pub fn set_period(&self, period: u64) {
        // If the kernel refuses, new threads are sampled as the others are.
        self.sampling(None).for_each(|it| drop(it.event.set_period(period)));
    }

    /// The totals of a counter or, for `None`, of the CPU clock. They include what was not sampled.
    pub fn totals(&self, counter: Option<CounterId>) -> Counts {
        let mut sum = Counts::default();
        for open in self.sampling(counter) {
            let counts = open.event.counts();
            sum.value += counts.value;
            sum.lost += counts.lost;
            sum.running += counts.running;
            sum.enabled += if open.has_own_time { counts.enabled } else { 0 };
        }
        sum
    }

    /// All the CPU time that the program used, sampled or not, in nanoseconds.
    pub fn cpu_time(&self) -> u64 {
        self.totals(None).value
    }

    /// How many records of that kind have been lost in all. The rings alone cannot tell, since the
    /// kernel announces a loss only before its next record, which may never come.
    pub fn lost(&self, source: LossSource) -> u64 {
        let watching = self.events.iter().filter(|it| it.source == source).map(|it| &it.event);
        let outputs = self.outputs.iter().filter(|_| source == LossSource::SwitchStacks);
        watching.chain(outputs.map(|it| &it.1)).map(|event| event.counts().lost).sum()
    }
}
