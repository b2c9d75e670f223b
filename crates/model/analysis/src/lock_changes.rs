//! Which lock of a baseline is which of the recording, and how the waiting for it has changed.

use crate::changes::growth;
use crate::locks::{LockRow, section};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tracewright_pattern::without_remarks;
use tracewright_recording::LockKind;
use tracewright_sort::SharedSort;

/// A lock in both recordings. At least one of them has it.
#[derive(Clone, Copy)]
pub struct LockChange<'a> {
    /// Its row in the newer recording, or else in the baseline.
    pub latest: &'a LockRow,
    /// Its row in the baseline, if it has one.
    pub before: Option<&'a LockRow>,
    /// Its row in the newer recording, if it has one.
    pub after: Option<&'a LockRow>,
}

impl LockChange<'_> {
    /// How many more nanoseconds were spent waiting for it. It is negative if that shrank.
    pub fn wait_growth(&self) -> i64 {
        let wait = |row: Option<&LockRow>| row.map_or(0, |row| row.totals.waits.total);
        growth(wait(self.before), wait(self.after))
    }
}

/// What stays of a lock's name in another build: `made in main`, but not `(shop.c:12)`.
fn lasting_name(row: &LockRow) -> (LockKind, &str) {
    (row.kind, without_remarks(row.name.rsplit_once(" (").map_or(&row.name, |(name, _)| name)))
}

/// Orders the locks of one function by their lines or addresses, whose digits may differ in number.
fn place(row: &LockRow) -> (usize, &str) {
    (row.name.len(), &row.name)
}

/// Pairs the locks of two recordings, in the sections of the `locks` view and with the largest
/// change first. The locks of one function are paired in order, if both builds have equally many.
/// Otherwise only those at the same line are.
pub fn changed_locks<'a>(before: &'a [LockRow], after: &'a [LockRow]) -> Vec<LockChange<'a>> {
    let mut groups = BTreeMap::<_, [Vec<&LockRow>; 2]>::new();
    for (side, rows) in [before, after].into_iter().enumerate() {
        rows.iter().for_each(|row| groups.entry(lasting_name(row)).or_default()[side].push(row));
    }
    let mut changes = Vec::new();
    for mut group in groups.into_values() {
        group.iter_mut().for_each(|rows| rows.shared_sort_by(|a, b| place(a).cmp(&place(b))));
        let [older, newer] = group;
        let is_alike = older.len() == newer.len();
        let mut older = older.into_iter().peekable();
        let gone = |row| LockChange { latest: row, before: Some(row), after: None };
        for row in newer {
            while let Some(old) = older.next_if(|old| !is_alike && place(old) < place(row)) {
                changes.push(gone(old));
            }
            let before = older.next_if(|old| is_alike || old.name == row.name);
            changes.push(LockChange { latest: row, before, after: Some(row) });
        }
        changes.extend(older.map(gone));
    }
    changes.shared_sort_by_key(|it| {
        (section(it.latest.kind), Reverse(it.wait_growth().unsigned_abs()))
    });
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::locks::LockTotals;

    fn rows(waits: &[(&str, u64)]) -> Vec<LockRow> {
        let row = |&(name, wait): &(&str, u64)| {
            let mut totals = LockTotals::default();
            totals.waits.add(wait);
            let kind = LockKind::Mutex;
            let members = Vec::new();
            LockRow { name: name.into(), kind, module: None, is_counted: true, members, totals }
        };
        waits.iter().map(row).collect()
    }

    #[test]
    fn locks_are_paired_though_their_lines_have_moved_unless_that_would_be_a_guess() {
        let before =
            [("made in f (a.c:8)", 10), ("made in f (a.c:9)", 20), ("made in g (a.c:30)", 5)];
        let after = [
            ("made in f (a.c:10)", 120),
            ("made in f (a.c:9)", 60),
            ("made in g (a.c:31)", 4),
            ("made in g (a.c:32)", 3),
        ];
        let [before, after] = [rows(&before), rows(&after)];
        let changes = changed_locks(&before, &after);
        let growths: Vec<_> = changes.iter().map(LockChange::wait_growth).collect();
        assert_eq!(growths, [100, 50, -5, 4, 3]);
    }
}
