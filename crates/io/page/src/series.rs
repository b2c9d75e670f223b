//! The rows of one table. When there are too many, those that are alike and close in time become
//! one row, so that sums stay exact and only the timing gets coarser.

use crate::tables::Table;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The shortest step of time within which rows are merged, in nanoseconds.
const FINEST: u64 = 1000;

/// What rows must have in common to be merged.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct RowKey {
    /// The thread's row of the timeline.
    pub lane: u32,
    /// An event type, or a row of the table of locks.
    pub key: u32,
    /// Its row in the table of stacks.
    pub stack: u32,
    /// How a slice ended, or the tid of a lock's holder.
    pub mark: u32,
    /// For a lock's holder, the stack of the thread that waited.
    pub waiter: u32,
}

#[derive(Clone, Copy, Debug)]
struct Row {
    key: RowKey,
    start: u64,
    end: u64,
    weight: u64,
    count: u64,
    longest: u64,
}

/// Rows with times, of which there are at most about `max_rows`.
pub struct Series {
    rows: Vec<Row>,
    max_rows: usize,
    duration: u64,
    /// The nanoseconds within which rows are merged. It is 0 until any are.
    step: u64,
    indices: FxHashMap<(RowKey, u64), u32>,
}

impl Series {
    pub fn new(max_rows: usize, duration: u64) -> Self {
        // Some step has to be longer, even than a forged time.
        let duration = duration.min(u64::MAX - 1);
        Self { rows: Vec::new(), max_rows, duration, step: 0, indices: FxHashMap::default() }
    }

    /// Makes a series that keeps sums, and no times.
    pub fn of_sums() -> Self {
        Self { step: u64::MAX, ..Self::new(usize::MAX, 0) }
    }

    /// Adds a charge or a record, with the time that it spans.
    pub fn add(&mut self, key: RowKey, Range { start, end }: Range<u64>, weight: u64) {
        self.put(Row { key, start, end, weight, count: 1, longest: weight });
        while self.rows.len() > self.max_rows && self.step <= self.duration {
            self.step = self.step.saturating_mul(2).max(FINEST).max(self.duration >> 24);
            self.indices.clear();
            std::mem::take(&mut self.rows).into_iter().for_each(|row| self.put(row));
        }
    }

    /// Adds another's rows as they are.
    pub fn append(&mut self, mut other: Self) {
        self.rows.append(&mut other.rows);
    }

    fn put(&mut self, row: Row) {
        // The long ones are those that people look for.
        if self.step == 0 || (row.count == 1 && row.end - row.start >= self.step) {
            return self.rows.push(row);
        }
        let next = self.rows.len() as u32;
        let index = *self.indices.entry((row.key, row.start / self.step)).or_insert(next);
        let Some(sum) = self.rows.get_mut(index as usize) else { return self.rows.push(row) };
        sum.start = sum.start.min(row.start);
        sum.end = sum.end.max(row.end);
        sum.weight = sum.weight.saturating_add(row.weight);
        sum.count += row.count;
        sum.longest = sum.longest.max(row.longest);
    }

    /// Gives the rows, sorted by lane and then by start.
    pub fn into_table(mut self, noun: &'static str) -> Table {
        self.rows.sort_unstable_by_key(|row| (row.key.lane, row.start));
        let mut table = Table::new(self.rows.len());
        table.noun = noun;
        table.step = if self.step == u64::MAX { 0 } else { self.step };
        let rows = || self.rows.iter();
        table.add_differences("start", rows().map(|row| row.start));
        table.add("length", rows().map(|row| row.end - row.start));
        table.add("weight", rows().map(|row| row.weight));
        table.add("count", rows().map(|row| row.count));
        table.add("longest", rows().map(|row| if row.count == 1 { 0 } else { row.longest }));
        table.add("lane", rows().map(|row| row.key.lane.into()));
        table.add("key", rows().map(|row| row.key.key.into()));
        table.add("stack", rows().map(|row| row.key.stack.into()));
        if rows().any(|row| row.key.waiter != 0) {
            table.add("waiter", rows().map(|row| row.key.waiter.into()));
        }
        table.add("mark", rows().map(|row| row.key.mark.into()));
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_keeps_sums_and_long_records() {
        let mut series = Series::new(100, 1_000_000_000);
        let row_key = |key| RowKey { key, ..RowKey::default() };
        for turn in 0..90_000 {
            let start = u64::from(turn) * 10_000;
            series.add(row_key(turn % 3), start..start + 7, 7);
        }
        series.add(row_key(0), 900_000_000..1_000_000_000, 100_000_000);
        assert!((30..=100).contains(&series.rows.len()), "{}", series.rows.len());
        let sum = |of: fn(&Row) -> u64| {
            series.rows.iter().filter(|it| it.key.key == 1).map(of).sum::<u64>()
        };
        assert_eq!((sum(|row| row.count), sum(|row| row.weight)), (30_000, 210_000));
        let last = series.rows.last().unwrap();
        assert_eq!((last.start, last.count), (900_000_000, 1));
    }

    #[test]
    fn more_keys_than_room_are_all_kept() {
        let mut series = Series::new(10, u64::MAX);
        (0..100).for_each(|key| series.add(RowKey { key, ..RowKey::default() }, 5..5, 1));
        assert_eq!(series.rows.len(), 100);
    }
}
