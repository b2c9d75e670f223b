//! Puts records from several CPUs' rings and several threads in time order.

use crate::InputRecord;

/// Something that can wait in a [`TimeOrder`].
pub trait Timed {
    /// In nanoseconds.
    fn time(&self) -> u64;

    /// About how much memory its copy of a stack takes, if its writer can be held up for that.
    fn stack_bytes(&self) -> usize;
}

/// A buffer that takes records in any order, and releases them by time.
pub struct TimeOrder<T = InputRecord> {
    records: Vec<T>,
    stack_bytes: usize,
}

impl<T> Default for TimeOrder<T> {
    fn default() -> Self {
        Self { records: Vec::new(), stack_bytes: 0 }
    }
}

impl<T: Timed> TimeOrder<T> {
    /// Adds a record, which may be earlier than others that wait.
    pub fn push(&mut self, record: T) {
        self.stack_bytes += record.stack_bytes();
        self.records.push(record);
    }

    /// About how much memory the waiting records' stacks take.
    pub fn stack_bytes(&self) -> usize {
        self.stack_bytes
    }

    /// How many records have not been released.
    pub fn waiting(&self) -> usize {
        self.records.len()
    }

    /// A time up to which half of the waiting records can be released.
    pub fn median_time(&mut self) -> u64 {
        self.sort();
        self.records.get(self.records.len() / 2).map_or(0, T::time)
    }

    /// Takes out the records up to and including `time`. Those with equal times keep their order.
    pub fn release(&mut self, time: u64) -> impl Iterator<Item = T> {
        self.sort();
        let ready = self.records.partition_point(|record| record.time() <= time);
        self.stack_bytes -= self.records[..ready].iter().map(T::stack_bytes).sum::<usize>();
        self.records.drain(..ready)
    }

    fn sort(&mut self) {
        self.records.sort_by_key(T::time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A time, and a name that is as long as its stack.
    impl Timed for (u64, &'static str) {
        fn time(&self) -> u64 {
            self.0
        }

        fn stack_bytes(&self) -> usize {
            self.1.len()
        }
    }

    #[test]
    fn records_come_out_by_time_and_ties_keep_their_order() {
        let mut order = TimeOrder::default();
        for record in [(9, "late"), (5, "first"), (1, "early"), (5, "second")] {
            order.push(record);
        }
        assert_eq!(order.median_time(), 5);
        let released: Vec<_> = order.release(5).map(|(_, name)| name).collect();
        assert_eq!(released, ["early", "first", "second"]);
        assert_eq!((order.waiting(), order.stack_bytes()), (1, "late".len()));
    }
}
