//! Each lock: how often it was taken, who waited for it, and who held it meanwhile.

use crate::charge::blame;
use crate::events::Durations;
use crate::profile::Profile;
use crate::seen::VisitedRecord;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tracewright_recording::{
    Body, FrameId, LockId, LockKind, ModuleId, Origin, Recording, WaitEnd,
};
use tracewright_sort::SharedSort;

/// What happened to a lock in the selection.
#[derive(Default)]
pub struct LockTotals {
    /// How often it was taken, with or without a wait.
    pub acquired: u64,
    /// How long each wait for it lasted.
    pub waits: Durations,
    /// Waits that ended without the lock, as by a timeout.
    pub gave_up: u64,
    /// Waits that never ended, deadlocks included.
    pub unfinished: u64,
    /// The waiting time at each waiter's stack.
    pub waiters: Profile,
    /// The waiting time that each holder's stack caused. It is empty where waiting is idle.
    pub holders: Profile,
}

/// One global lock, or all the locks that come from one place in the code.
pub struct LockRow {
    /// The variable's name, or else where the locks were made or first used.
    pub name: String,
    /// What the waits were for.
    pub kind: LockKind,
    /// The module of a global lock. `None` for any other.
    pub module: Option<ModuleId>,
    /// Whether `totals.acquired` is known. Nothing shows when a futex is taken without a wait.
    pub is_counted: bool,
    /// The recording's locks that this row adds up.
    pub members: Vec<LockId>,
    /// Their sums.
    pub totals: LockTotals,
}

/// Adds up the selected waits and acquisitions of each lock.
#[derive(Default)]
pub struct LockTable(FxHashMap<(LockId, LockKind), LockTotals>);

/// Locks with the same key share a row.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct RowKey {
    name: String,
    variable: Option<FrameId>,
    kind: LockKind,
    is_counted: bool,
}

/// Orders contended locks before futexes of unknown purpose, and those before idle waits.
pub(crate) fn section(kind: LockKind) -> u8 {
    match kind.is_idle() {
        Some(false) => 0,
        None => 1,
        Some(true) => 2,
    }
}

impl LockTotals {
    fn merge(&mut self, other: Self) {
        self.acquired = self.acquired.saturating_add(other.acquired);
        self.gave_up += other.gave_up;
        self.unfinished += other.unfinished;
        self.waits.merge(&other.waits);
        self.waiters.merge(&other.waiters);
        self.holders.merge(&other.holders);
    }
}

impl LockTable {
    /// Takes every record of a pass.
    pub fn add(&mut self, recording: &Recording, seen: &VisitedRecord) {
        match (seen.record.body, seen.wait_kind) {
            _ if !seen.is_selected => {}
            (Body::Wait(wait), Some(kind)) => {
                let totals = self.0.entry((wait.lock, kind)).or_default();
                totals.waits.add(wait.duration);
                totals.gave_up += u64::from(wait.end == WaitEnd::GaveUp);
                totals.unfinished +=
                    u64::from(matches!(wait.end, WaitEnd::Unfinished | WaitEnd::Deadlocked));
                totals.waiters.add(wait.stack, wait.duration);
                if kind.is_idle() != Some(true) {
                    blame(&wait).for_each(|share| totals.holders.add(share.stack, share.time));
                }
            }
            (Body::Acquired { lock, count }, _) => {
                let totals =
                    self.0.entry((lock, recording.definitions.lock(lock).kind)).or_default();
                totals.acquired = totals.acquired.saturating_add(count);
            }
            _ => {}
        }
    }

    /// Gives contended locks first, then futexes of unknown purpose, then idle waits. Within each,
    /// the longest total wait is first.
    pub fn into_rows(self, recording: &Recording) -> Vec<LockRow> {
        let mut rows = BTreeMap::<_, LockRow>::new();
        for ((id, kind), totals) in self.0 {
            let lock = recording.definitions.lock(id);
            let name = recording.lock_name(id);
            let variable =
                if let Origin::Variable(frame) = lock.origin { Some(frame) } else { None };
            let module = variable.map(|frame| recording.definitions.frame(frame).module);
            let is_counted = !matches!(
                lock.kind,
                LockKind::Futex | LockKind::Condition | LockKind::Signal | LockKind::Gil
            );
            let key = RowKey { name: name.clone(), variable, kind, is_counted };
            let row = rows.entry(key).or_insert_with(|| LockRow {
                name,
                kind,
                module,
                is_counted,
                members: Vec::new(),
                totals: LockTotals::default(),
            });
            row.members.push(id);
            row.totals.merge(totals);
        }
        // A semaphore that only ever handed out work has its count on that row.
        let signals: Vec<_> =
            rows.keys().filter(|key| key.kind == LockKind::Signal).cloned().collect();
        for signal in signals {
            let taken = RowKey { kind: LockKind::Semaphore, is_counted: true, ..signal.clone() };
            if let Some(acquired) = rows
                .get(&taken)
                .filter(|it| it.totals.waits.count == 0)
                .map(|it| it.totals.acquired)
            {
                rows.remove(&taken);
                rows.entry(signal).and_modify(|row| {
                    row.totals.acquired = acquired;
                    row.is_counted = true;
                });
            }
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.shared_sort_by_key(|row| {
            (section(row.kind), Reverse((row.totals.waits.total, row.totals.acquired)))
        });
        rows
    }
}
