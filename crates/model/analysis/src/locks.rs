//! Each lock: how often it was taken, who waited for it, and who held it meanwhile.

use crate::metric::blame;
use crate::{Durations, Profile, Seen, Weight};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tracewright_recording::{
    Body, LockId, LockKind, ModuleId, Origin, Recording, StackId, WaitEnd,
};
use tracewright_sort::SharedSort;

#[derive(Default)]
pub struct LockTotals {
    pub acquired: u64,
    pub waits: Durations,
    pub gave_up: u64,
    pub unfinished: u64,
    pub waiters: Profile,
    pub holders: Profile,
}

pub struct LockRow {
    pub name: String,
    pub kind: LockKind,
    /// For a global.
    pub module: Option<ModuleId>,
    /// Nothing shows when a futex is taken without a wait.
    pub is_counted: bool,
    pub members: Vec<LockId>,
    pub totals: LockTotals,
}

#[derive(Default)]
pub struct LockTable(FxHashMap<(LockId, LockKind), LockTotals>);

impl LockTotals {
    fn merge(&mut self, other: Self) {
        self.acquired = self.acquired.saturating_add(other.acquired);
        (self.gave_up, self.unfinished) =
            (self.gave_up + other.gave_up, self.unfinished + other.unfinished);
        self.waits.merge(&other.waits);
        self.waiters.merge(&other.waiters);
        self.holders.merge(&other.holders);
    }
}

impl LockTable {
    pub fn add(&mut self, recording: &Recording, seen: &Seen) {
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
                    blame(&wait).for_each(|(_, stack, time)| totals.holders.add(stack, time));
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

    /// Locks from one site are one row. Contention comes first, then what may be idle, then what is.
    pub fn into_rows(self, recording: &Recording) -> Vec<LockRow> {
        let mut rows = BTreeMap::<_, LockRow>::new();
        for ((id, kind), totals) in self.0 {
            let (lock, name) = (recording.definitions.lock(id), recording.lock_name(id));
            let variable =
                if let Origin::Variable(frame) = lock.origin { Some(frame) } else { None };
            let module = variable.map(|frame| recording.definitions.frame(frame).module);
            let is_counted =
                !matches!(lock.kind, LockKind::Futex | LockKind::Condition | LockKind::Signal);
            let key = (name.clone(), variable, kind, is_counted);
            let (members, sum) = <_>::default();
            let row = LockRow { name, kind, module, is_counted, members, totals: sum };
            let row = rows.entry(key).or_insert(row);
            row.members.push(id);
            row.totals.merge(totals);
        }
        // A semaphore that only ever handed out work has its count on that row.
        let signals: Vec<_> =
            rows.keys().filter(|key| key.2 == LockKind::Signal).cloned().collect();
        for signal in signals {
            let taken = (signal.0.clone(), signal.1, LockKind::Semaphore, true);
            if let Some(acquired) = rows
                .get(&taken)
                .filter(|it| it.totals.waits.count == 0)
                .map(|it| it.totals.acquired)
            {
                rows.remove(&taken);
                rows.entry(signal)
                    .and_modify(|row| (row.totals.acquired, row.is_counted) = (acquired, true));
            }
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        let section = |kind: LockKind| kind.is_idle().map_or(1, |is_idle| 2 * u8::from(is_idle));
        rows.shared_sort_by_key(|row| {
            (section(row.kind), Reverse((row.totals.waits.total, row.totals.acquired)))
        });
        rows
    }
}

impl Profile {
    /// Largest first. Stacks through the same functions are one, for which their largest stands.
    pub fn by_path(&self, recording: &Recording) -> Vec<(StackId, Weight)> {
        let mut stacks: Vec<_> = self.stacks().collect();
        stacks.shared_sort_by_key(|&(stack, weight)| (Reverse(weight), stack));
        let mut paths = FxHashMap::<_, (StackId, Weight)>::default();
        for (stack, weight) in stacks {
            let functions: Vec<_> = recording.locations(stack).map(|(_, at)| at.function).collect();
            let key = (functions, recording.definitions.stacks.end(stack));
            paths.entry(key).or_insert((stack, Weight::default())).1 += weight;
        }
        let mut paths: Vec<_> = paths.into_values().collect();
        paths.shared_sort_by_key(|&(stack, weight)| (Reverse(weight), stack));
        paths
    }
}
