//! Merges runs of records, each in time order, into one stream in time order.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

/// Orders runs so that records with equal times come out in the order in which they were written.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct RunKey {
    /// The time of the run's next record.
    pub time: u64,
    /// Where the run's chunk or batch comes among the others.
    pub batch: u64,
    /// Where the run ends inside that.
    pub end: usize,
}

/// A position in one run of records.
pub trait Run {
    fn key(&self) -> RunKey;
}

/// Puts the earliest run on top of a heap.
struct EarliestFirst<R>(R);

impl<R: Run> Ord for EarliestFirst<R> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.key().cmp(&self.0.key())
    }
}

impl<R: Run> PartialOrd for EarliestFirst<R> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<R: Run> PartialEq for EarliestFirst<R> {
    fn eq(&self, other: &Self) -> bool {
        self.0.key() == other.0.key()
    }
}

impl<R: Run> Eq for EarliestFirst<R> {}

/// The runs that still have records.
pub struct Merge<R>(BinaryHeap<EarliestFirst<R>>);

impl<R: Run> Default for Merge<R> {
    fn default() -> Self {
        Self(BinaryHeap::new())
    }
}

impl<R: Run> Merge<R> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, run: R) {
        self.0.push(EarliestFirst(run));
    }

    /// Reads the records before `horizon`, or all. `read` gives out a run's next record and those
    /// after it that come before the time that it is passed, and says whether the run has more.
    /// `ended` gets each run that has none.
    #[inline(always)]
    pub fn advance<E>(
        &mut self,
        horizon: Option<u64>,
        mut read: impl FnMut(&mut R, u64) -> Result<bool, E>,
        mut ended: impl FnMut(R),
    ) -> Result<(), E> {
        loop {
            // The runner-up in a binary heap is one of the root's two children.
            let children = self.0.as_slice().iter().skip(1).take(2);
            let runner_up = children.map(|next| next.0.key()).min();
            let Some(mut first) = self.0.peek_mut() else { return Ok(()) };
            if horizon.is_some_and(|horizon| first.0.key().time >= horizon) {
                return Ok(());
            }
            // Many records may share a time, and the run that was written first gives all of those.
            let end_of = |next: RunKey| {
                let is_first = RunKey { time: next.time, ..first.0.key() } < next;
                next.time.saturating_add(is_first.into())
            };
            let until = horizon.unwrap_or(u64::MAX).min(runner_up.map_or(u64::MAX, end_of));
            if !read(&mut first.0, until)? {
                ended(PeekMut::pop(first).0);
            }
        }
    }
}
