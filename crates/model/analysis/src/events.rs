//! How often each tracepoint fired, and how long spans took.

use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use tracewright_recording::{Counts, EventTypeId, Recording};
use tracewright_schema::{EventKind, EventType};
use tracewright_sort::SharedSort;

/// Durations are kept to this many significant bits, which is within 0.1%.
const PRECISION: u32 = 11;
const TRACEPOINTS: &[EventKind] = &[EventKind::Event, EventKind::Span];

/// A place among sorted durations, such as p99.9.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Percentile(u64);

impl Percentile {
    /// How finely a percent is divided.
    const STEPS: u64 = 1000;
    /// The median.
    pub const P50: Self = Self(50 * Self::STEPS);
    /// Nine in ten are no longer.
    pub const P90: Self = Self(90 * Self::STEPS);
    /// All but one in a hundred are no longer.
    pub const P99: Self = Self(99 * Self::STEPS);
    /// The longest.
    pub const MAX: Self = Self(100 * Self::STEPS);

    /// `None` unless it is above 0, and at most 100.
    pub fn new(percent: f64) -> Option<Self> {
        let steps = (percent * Self::STEPS as f64).round() as u64;
        (1..=Self::MAX.0).contains(&steps).then_some(Self(steps))
    }

    pub(crate) fn share(self) -> f64 {
        self.0 as f64 / Self::MAX.0 as f64
    }
}

impl fmt::Display for Percentile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "p{}", self.0 as f64 / Self::STEPS as f64)
    }
}

/// A histogram of durations, in nanoseconds.
#[derive(Clone, Debug, Default)]
pub struct Durations {
    /// How many there are.
    pub count: u64,
    /// Their exact sum.
    pub total: u64,
    /// The exact longest, or 0 if there are none.
    pub longest: u64,
    /// How many there are of each duration, after rounding down.
    rounded: FxHashMap<u64, u64>,
    /// The same for durations that need no rounding. It is quicker, and is made once there are
    /// many.
    short: Vec<u64>,
}

impl Durations {
    /// Counts one more duration.
    #[inline(always)]
    pub fn add(&mut self, duration: u64) {
        match self.short.get_mut(duration as usize) {
            Some(count) => *count += 1,
            None => self.add_rounded(duration),
        }
        self.count += 1;
        self.total = self.total.saturating_add(duration);
        self.longest = self.longest.max(duration);
    }

    fn add_rounded(&mut self, duration: u64) {
        let dropped = (u64::BITS - duration.leading_zeros()).saturating_sub(PRECISION);
        *self.rounded.entry(duration >> dropped << dropped).or_default() += 1;
        if self.count > 1 << PRECISION {
            self.short.resize(1 << PRECISION, 0);
        }
    }

    fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        let short = (0..).zip(self.short.iter().copied()).filter(|&(_, count)| count > 0);
        short.chain(self.rounded.iter().map(|(&value, &count)| (value, count)))
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other.counts().for_each(|(value, count)| *self.rounded.entry(value).or_default() += count);
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
        self.longest = self.longest.max(other.longest);
    }

    /// The least duration that this many in a hundred do not exceed. `None` if there are none.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        self.at(Percentile(percent * Percentile::STEPS))
    }

    /// How many are longer than this.
    pub(crate) fn count_above(&self, limit: u64) -> u64 {
        self.counts().filter(|&(value, _)| value > limit).map(|(_, count)| count).sum()
    }

    /// Like [`Self::percentile`], for one that need not be whole.
    pub fn at(&self, Percentile(steps): Percentile) -> Option<u64> {
        let exact = u128::from(self.count) * u128::from(steps);
        let rank = (exact.div_ceil((100 * Percentile::STEPS).into()) as u64).max(1);
        let mut seen = 0;
        let mut sorted: Vec<_> = self.counts().collect();
        sorted.sort_unstable();
        let found = sorted.into_iter().find(|(_, count)| {
            seen += *count;
            seen >= rank
        });
        found.map(|(value, _)| if rank == self.count { self.longest } else { value })
    }
}

/// The selected records of one tracepoint, span, recorded function or system call.
#[derive(Clone, Debug, Default)]
pub struct EventTotals {
    /// How often it fired, or was entered.
    pub count: u64,
    /// How often it was left.
    pub leaves: u64,
    /// How many of those leaves were by an exception, a panic or a jump.
    pub unwound: u64,
    /// For a system call, how often it failed.
    pub errors: u64,
    /// How long it lasted, each time that it was left.
    pub durations: Durations,
}

/// The totals of each event type in a recording.
#[derive(Default)]
pub struct EventTally {
    totals: Vec<EventTotals>,
    kinds: Vec<EventKind>,
}

impl EventTally {
    /// Starts from the writer's counts if the events themselves are being skipped.
    pub(crate) fn new(recording: &Recording) -> Self {
        let mut totals = vec![EventTotals::default(); recording.definitions.event_types.len()];
        let skipped = recording.counts().filter(|_| recording.skips_events());
        for (totals, &(records, leaves)) in
            totals.iter_mut().zip(skipped.map_or(&[][..], |Counts { events, .. }| events))
        {
            totals.count = records.saturating_sub(leaves);
            totals.leaves = leaves;
        }
        Self { totals, kinds: recording.definitions.event_types.iter().map(|it| it.kind).collect() }
    }

    #[inline]
    pub(crate) fn of(&mut self, event_type: EventTypeId) -> &mut EventTotals {
        &mut self.totals[event_type.0 as usize]
    }

    /// The totals of one event type.
    pub fn totals(&self, event_type: EventTypeId) -> &EventTotals {
        &self.totals[event_type.0 as usize]
    }

    fn of_kinds(&self, kinds: &[EventKind]) -> impl Iterator<Item = &EventTotals> {
        self.totals
            .iter()
            .zip(&self.kinds)
            .filter_map(|(it, kind)| kinds.contains(kind).then_some(it))
    }

    /// How often recorded functions were entered.
    pub fn calls(&self) -> u64 {
        self.of_kinds(&[EventKind::Call, EventKind::Entry]).map(|totals| totals.count).sum()
    }

    /// How many system calls were made.
    pub fn syscalls(&self) -> u64 {
        self.of_kinds(&[EventKind::Syscall]).map(|totals| totals.count).sum()
    }

    /// How many records tracepoints made. A span has one for its entry and one for its end, as it
    /// does when it is lost.
    pub fn records(&self) -> u64 {
        self.of_kinds(TRACEPOINTS).map(|totals| totals.count + totals.leaves).sum()
    }

    /// The tracepoints that fired, most frequent first. Those of one name and kind count as one.
    pub fn by_name<'a>(&self, recording: &'a Recording) -> Vec<(&'a EventType, EventTotals)> {
        self.rows(recording, TRACEPOINTS)
    }

    /// The system calls that were made, with the one that took longest in all first.
    pub fn by_syscall<'a>(&self, recording: &'a Recording) -> Vec<(&'a EventType, EventTotals)> {
        let mut rows = self.rows(recording, &[EventKind::Syscall]);
        rows.shared_sort_by_key(|(_, totals)| Reverse(totals.durations.total));
        rows
    }

    /// The events of those kinds, most frequent first. Those of one name and kind count as one.
    pub fn rows<'a>(
        &self,
        recording: &'a Recording,
        kinds: &[EventKind],
    ) -> Vec<(&'a EventType, EventTotals)> {
        let mut named = BTreeMap::<_, (&EventType, EventTotals)>::new();
        let all = recording.definitions.event_types.iter().zip(&self.totals);
        for (event, totals) in
            all.filter(|(it, totals)| kinds.contains(&it.kind) && totals.count + totals.leaves > 0)
        {
            let (_, sum) = named
                .entry((&event.name, event.kind as u8))
                .or_insert((event, EventTotals::default()));
            sum.count += totals.count;
            sum.leaves += totals.leaves;
            sum.unwound += totals.unwound;
            sum.errors += totals.errors;
            sum.durations.merge(&totals.durations);
        }
        let mut rows: Vec<_> = named.into_values().collect();
        rows.shared_sort_by_key(|(_, totals)| Reverse(totals.count));
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_a_thousandth_of_the_sorted_values() {
        let mut many = Durations::default();
        (0..10_000).for_each(|turn| many.add(turn % 100 + 1));
        assert_eq!([50, 99].map(|percent| many.percentile(percent)), [Some(50), Some(99)]);
        let mut durations = Durations::default();
        assert_eq!(durations.percentile(50), None);
        (1..=1000).rev().for_each(|rank| durations.add(rank * 987_653));
        for percent in [1, 50, 90, 99, 100] {
            let found = durations.percentile(percent).unwrap();
            let exact = percent * 10 * 987_653;
            assert!(found <= exact && exact - found <= exact / 1000, "{found} for {exact}");
        }
    }
}
