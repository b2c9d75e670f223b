//! The perf events, other than the CPU clock, that a recording has samples of.

use crate::Info;
use serde::{Deserialize, Serialize};

/// The most counters that one recording can have.
pub const MAX_COUNTERS: usize = 32;

/// The index of a [`Counter`] in [`Info::counters`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CounterId(pub u8);

/// A sampled perf event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counter {
    /// Its name in perf's spelling, with any modifiers.
    pub name: String,
    /// Whether it counts nanoseconds, as the clocks do.
    pub is_time: bool,
}

/// What one sample of a counter stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counted {
    /// The counter that took the sample.
    pub counter: CounterId,
    /// The estimated number of occurrences.
    pub count: u64,
}

impl Info {
    /// Whether anything took samples.
    pub fn has_samples(&self) -> bool {
        self.sample_period.is_some() || !self.counters.is_empty()
    }

    /// Each counter with its id.
    pub fn each_counter(&self) -> impl Iterator<Item = (CounterId, &Counter)> + Clone {
        (0..MAX_COUNTERS as u8).map(CounterId).zip(&self.counters)
    }

    /// The name of a counter, which a damaged file may not have described.
    pub fn counter_name(&self, id: CounterId) -> &str {
        self.counters.get(usize::from(id.0)).map_or("[unknown]", |counter| &counter.name)
    }

    /// The counter with this name, or else the only one that has it before its modifiers.
    pub fn find_counter(&self, name: &str) -> Option<(CounterId, &Counter)> {
        let exact = self.each_counter().find(|(_, counter)| counter.name == name);
        let mut modified = self.each_counter().filter(|(_, counter)| {
            counter.name.rsplit_once(':').is_some_and(|(plain, _)| plain == name)
        });
        exact.or_else(|| modified.next().filter(|_| modified.next().is_none()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modifiers_may_be_left_out_unless_they_tell_two_counters_apart() {
        let counter = |name: &str| Counter { name: name.into(), is_time: false };
        let counters = ["cycles:u", "cycles:k", "faults:u", "cs:u", "cs"].map(counter).into();
        let info = Info { counters, ..Info::default() };
        let found = ["cycles", "cycles:k", "faults", "cs"].map(|name| info.find_counter(name));
        assert_eq!(found.map(|it| Some(it?.0.0)), [None, Some(1), Some(2), Some(4)]);
    }
}
