//! The spans and calls that people look for, which are listed however many others there are.

use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use tracewright_analysis::{Operation, Slice, SliceEnd};
use tracewright_recording::EventTypeId;
use tracewright_sort::SharedSort;

/// How many of the slowest are kept for each function or span, even if all of those are quick.
const OF_EACH_TYPE: usize = 20;

/// A slice, by its place among the selected entries, which is the same in both passes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    duration: u64,
    ordinal: u64,
    operation: Operation,
}

/// The longest slices that it has been offered, with the shortest of those on top.
#[derive(Default)]
struct Longest(BinaryHeap<Reverse<Candidate>>);

impl Longest {
    fn offer(&mut self, candidate: Candidate, room: usize) {
        if self.0.len() < room {
            self.0.push(Reverse(candidate));
        } else if let Some(mut shortest) = self.0.peek_mut()
            && shortest.0.duration < candidate.duration
        {
            *shortest = Reverse(candidate);
        }
    }

    /// The longest comes first.
    fn ranked(&self) -> impl Iterator<Item = Candidate> + use<> {
        self.0.clone().into_sorted_vec().into_iter().map(|Reverse(it)| it)
    }
}

/// The slowest slices: of those that end in each way, and of each type.
pub struct Notable {
    room: usize,
    returned: Longest,
    unwound: Longest,
    unfinished: Longest,
    by_type: FxHashMap<EventTypeId, Longest>,
}

impl Notable {
    /// It keeps up to `room` slices that end in each way.
    pub fn new(room: usize) -> Self {
        Self {
            room,
            returned: Longest::default(),
            unwound: Longest::default(),
            unfinished: Longest::default(),
            by_type: FxHashMap::default(),
        }
    }

    /// Takes a slice whose entry holds its ordinal.
    pub fn offer(&mut self, slice: Slice<u64>) {
        let Some(ordinal) = slice.entry else { return };
        let candidate =
            Candidate { duration: slice.duration, ordinal, operation: Operation::of(&slice) };
        let alike = match slice.end {
            SliceEnd::Returned => &mut self.returned,
            SliceEnd::Unwound => &mut self.unwound,
            SliceEnd::Unfinished => &mut self.unfinished,
        };
        alike.offer(candidate, self.room);
        self.by_type.entry(slice.event_type).or_default().offer(candidate, OF_EACH_TYPE);
    }

    /// Every type gets its slowest before any gets its second.
    fn of_types(&self) -> impl Iterator<Item = Candidate> {
        let mut all: Vec<_> =
            self.by_type.values().flat_map(|it| it.ranked().enumerate()).collect();
        all.shared_sort_by_key(|&(rank, it)| (rank, it.ordinal));
        all.into_iter().map(|(_, candidate)| candidate)
    }

    /// The ordinals of up to `room` slices of each way of ending, and of as many for the types.
    pub fn ordinals(&self, room: usize) -> FxHashSet<u64> {
        let endings = [&self.returned, &self.unwound, &self.unfinished];
        let of_endings = endings.into_iter().flat_map(|it| it.ranked().take(room));
        of_endings.chain(self.of_types().take(room)).map(|it| it.ordinal).collect()
    }

    /// The slowest of each type, and then of all that have returned. Some come twice.
    pub fn slowest(&self) -> impl Iterator<Item = (u64, Operation)> {
        self.of_types().chain(self.returned.ranked()).map(|it| (it.ordinal, it.operation))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracewright_recording::Thread;

    #[test]
    fn the_slowest_of_each_ending_and_of_each_type_are_kept() {
        let mut notable = Notable::new(2);
        let mut offer = |ordinal, event_type, duration, end| {
            notable.offer(Slice {
                thread: Thread { pid: 1, tid: 1 },
                task: None,
                event_type: EventTypeId(event_type),
                start: 0,
                duration,
                end,
                is_nested: true,
                entry: Some(ordinal),
            })
        };
        (0..100).for_each(|ordinal| offer(ordinal, 0, 1000 + ordinal, SliceEnd::Returned));
        offer(100, 0, 1, SliceEnd::Unwound);
        offer(101, 0, 2, SliceEnd::Unfinished);
        offer(102, 1, 3, SliceEnd::Returned);
        assert_eq!(notable.ordinals(2), [98, 99, 100, 101, 102].into_iter().collect());
    }
}
