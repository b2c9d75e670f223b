//! What the slow calls of a name have on their critical paths that its typical ones have not.

use super::history::PathState;
use super::paths::CriticalPaths;
use super::table::PathTable;
use crate::during::{DuringRanges, Operation};
use crate::profile::path_of;
use crate::selection::Selection;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Recording, StackId};

/// A call is slow if it is among the longest tenth, and takes this many times the median.
const SLOW_FACTOR: u64 = 2;

/// The slow calls, or the typical ones.
#[derive(Clone, Copy, Default)]
pub struct Group {
    /// How many there are.
    pub count: u64,
    /// Their mean duration in nanoseconds.
    pub mean: u64,
    /// The shortest and the longest.
    pub extremes: [u64; 2],
}

/// One state at one path of calls, on threads of one name.
pub struct ContrastRow {
    /// That name.
    pub comm: Option<Arc<str>>,
    /// What was going on.
    pub state: PathState,
    /// Where.
    pub stack: StackId,
    /// The mean nanoseconds that a slow call has there.
    pub slow: u64,
    /// Those that a typical call has.
    pub typical: u64,
}

impl ContrastRow {
    /// How much more a slow call has.
    pub fn difference(&self) -> i64 {
        self.slow.saturating_sub(self.typical) as i64
            - self.typical.saturating_sub(self.slow) as i64
    }
}

/// The slow calls beside the typical ones.
#[derive(Default)]
pub struct Contrast {
    /// Those that `--min-duration` picks, or else those that stand out.
    pub slow: Group,
    /// The middle half of the others.
    pub typical: Group,
    /// The largest difference comes first.
    pub rows: Vec<ContrastRow>,
    /// What keeps the rows from telling all.
    pub warnings: Vec<Diagnostic>,
}

impl Contrast {
    /// Contrasts the calls that `--during` names.
    pub fn of(recording: &Recording, paths: &CriticalPaths) -> Self {
        let selection = &paths.selection;
        let mut operations = match &paths.calls {
            Some(calls) if selection.min_duration.is_none() => calls.clone(),
            _ => {
                let of_any_length = Selection { min_duration: None, ..selection.clone() };
                DuringRanges::find(recording, &of_any_length).operations()
            }
        };
        operations.retain(|operation| selection.window().contains(&operation.start));
        operations.sort_unstable_by_key(|operation| (operation.duration(), operation.start));
        let (others, slow) = operations.split_at(first_slow(&operations, selection.min_duration));
        let typical = &others[others.len() / 4..others.len() - others.len() / 4];
        if slow.is_empty() || typical.is_empty() {
            let message = format!(
                "there is nothing to contrast, with {} slow calls and {} others",
                slow.len(),
                others.len()
            );
            let advice = "name a call or a span that ran several times with --during; \
                          --min-duration says which are slow";
            return Self { warnings: vec![Diagnostic::new(message, advice)], ..Self::default() };
        }

        let tables = [slow, typical].map(|operations| {
            let mut table = PathTable::default();
            paths.pieces(recording, operations.into(), |piece| table.add(&piece));
            table.name_threads(&paths.names);
            table
        });
        let groups = [slow, typical].map(group_of);
        let warnings = tables[0].warnings(recording);
        Self {
            slow: groups[0],
            typical: groups[1],
            rows: rows(recording, tables, groups),
            warnings,
        }
    }
}

/// The index of the first slow one among operations that are sorted by duration.
fn first_slow(operations: &[Operation], min_duration: Option<u64>) -> usize {
    let first_from = |least| operations.partition_point(|operation| operation.duration() < least);
    let Some(median) = operations.get(operations.len().saturating_sub(1) / 2) else { return 0 };
    match (min_duration, first_from(median.duration().saturating_mul(SLOW_FACTOR))) {
        (Some(least), _) => first_from(least),
        (None, first) if first < operations.len() => first.max(operations.len() * 9 / 10),
        (None, _) => operations.len() * 99 / 100,
    }
}

fn group_of(operations: &[Operation]) -> Group {
    let sum: u128 = operations.iter().map(|operation| u128::from(operation.duration())).sum();
    Group {
        count: operations.len() as u64,
        mean: (sum / operations.len() as u128) as u64,
        extremes: [operations.first(), operations.last()]
            .map(|it| it.map_or(0, Operation::duration)),
    }
}

fn rows(recording: &Recording, tables: [PathTable; 2], groups: [Group; 2]) -> Vec<ContrastRow> {
    let mut sums = FxHashMap::<_, (StackId, [u64; 2])>::default();
    for (side, table) in tables.iter().enumerate() {
        for row in table.rows(recording) {
            let key = (row.comm, row.state, path_of(recording, row.stack));
            let sum = &mut sums.entry(key).or_insert((row.stack, [0; 2])).1[side];
            *sum = sum.saturating_add(row.time);
        }
    }
    let row = |((comm, state, _), (stack, times)): (_, (_, [u64; 2]))| {
        let [slow, typical] = [0, 1].map(|side| times[side] / groups[side].count);
        ContrastRow { comm, state, stack, slow, typical }
    };
    let mut rows: Vec<_> = sums.into_iter().map(row).collect();
    rows.sort_unstable_by_key(|row| (Reverse(row.difference()), row.state, row.stack));
    rows
}
