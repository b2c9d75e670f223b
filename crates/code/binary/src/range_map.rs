//! Address ranges that may nest or overlap.

use std::cmp::Reverse;
use std::ops::Range;

pub(crate) struct RangeMap<T> {
    entries: Vec<(Range<u64>, T)>,
    /// The highest end among the entries up to each, which tells a backward search when to stop.
    reach: Vec<u64>,
}

impl<T> RangeMap<T> {
    pub fn new(mut entries: Vec<(Range<u64>, T)>) -> Self {
        entries.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        let reach = entries.iter().scan(0, |reach, (range, _)| {
            *reach = range.end.max(*reach);
            Some(*reach)
        });
        Self { reach: reach.collect(), entries }
    }

    /// The entries that contain `address`, innermost first.
    pub fn covering(&self, address: u64) -> impl Iterator<Item = &(Range<u64>, T)> {
        (0..self.started_by(address))
            .rev()
            .take_while(move |&index| self.reach[index] > address)
            .map(|index| &self.entries[index])
            .filter(move |(range, _)| range.end > address)
    }

    pub fn find(&self, address: u64) -> Option<&(Range<u64>, T)> {
        self.covering(address).next()
    }

    pub fn ranges(&self) -> impl Iterator<Item = &Range<u64>> {
        self.entries.iter().map(|(range, _)| range)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().map(|(_, value)| value)
    }

    /// The first start above `address`.
    pub fn next_start(&self, address: u64) -> Option<u64> {
        self.entries.get(self.started_by(address)).map(|(range, _)| range.start)
    }

    fn started_by(&self, address: u64) -> usize {
        self.entries.partition_point(|(range, _)| range.start <= address)
    }
}

impl<T> FromIterator<(Range<u64>, T)> for RangeMap<T> {
    fn from_iter<I: IntoIterator<Item = (Range<u64>, T)>>(entries: I) -> Self {
        Self::new(entries.into_iter().collect())
    }
}
