//! Which cgroup each thread is in, and a metric's sum for each cgroup.

use crate::critical::PathTable;
use crate::metric::Metric;
use crate::profile::Weight;
use crate::seen::VisitedRecord;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use tracewright_pattern::Glob;
use tracewright_recording::{Body, Record, Thread};
use tracewright_sort::SharedSort;

/// The latest cgroup of each thread.
#[derive(Default)]
pub(crate) struct ThreadCgroups(FxHashMap<u32, Arc<str>>);

impl ThreadCgroups {
    /// Takes every record, in time order, and says whether it put its thread in a cgroup.
    pub fn update(&mut self, record: &Record) -> bool {
        let path = match record.body {
            Body::Cgroup { path } => Some(path.into()),
            Body::Fork { parent } => self.of(parent).cloned(),
            _ => return false,
        };
        match path {
            Some(path) => self.0.insert(record.thread.tid, path),
            None => self.0.remove(&record.thread.tid),
        };
        true
    }

    pub fn of(&self, thread: Thread) -> Option<&Arc<str>> {
        self.0.get(&thread.tid)
    }
}

/// Whether the glob names the cgroup or one above it, by its path or by the last part of that.
pub(crate) fn is_within(path: &str, glob: &Glob) -> bool {
    let names = Path::new(path).ancestors().flat_map(|it| [Some(it.as_os_str()), it.file_name()]);
    names.filter_map(|name| name?.to_str()).any(|name| glob.matches(name))
}

/// What the threads of one cgroup were charged, without those of the cgroups below it.
#[derive(Default)]
pub struct CgroupRow {
    /// `None` for the threads whose cgroup the recording does not give.
    pub path: Option<Arc<str>>,
    /// The sum of their charges.
    pub weight: Weight,
    /// The processes that they belong to.
    pub pids: FxHashSet<u32>,
}

/// Adds up one metric by cgroup.
pub struct CgroupTable {
    metric: &'static Metric,
    threads: ThreadCgroups,
    rows: BTreeMap<Option<Arc<str>>, CgroupRow>,
}

impl CgroupTable {
    /// Starts with no rows.
    pub fn new(metric: &'static Metric) -> Self {
        Self { metric, threads: ThreadCgroups::default(), rows: BTreeMap::new() }
    }

    /// Takes every record of a pass with `Detail::Charges`.
    pub fn add(&mut self, seen: &VisitedRecord) {
        self.threads.update(seen.record);
        let kinds = self.metric.kinds;
        let wanted = seen.charges.iter().filter(|charge| kinds.contains(&charge.kind));
        for charge in wanted.filter(|charge| charge.stack.is_some()) {
            self.charge(seen.record.thread, Weight { value: charge.value, count: charge.count });
        }
    }

    /// Takes the critical path of that pass, which is empty unless it is the metric.
    pub fn add_path(&mut self, path: &PathTable) {
        path.by_thread().for_each(|(thread, weight)| self.charge(thread, weight));
    }

    fn charge(&mut self, thread: Thread, weight: Weight) {
        let row = self.rows.entry(self.threads.of(thread).cloned()).or_default();
        row.weight += weight;
        row.pids.insert(thread.pid);
    }

    /// The rows, heaviest first.
    pub fn into_rows(self) -> Vec<CgroupRow> {
        let rows = self.rows.into_iter().map(|(path, row)| CgroupRow { path, ..row });
        let mut rows: Vec<_> = rows.collect();
        rows.shared_sort_by_key(|row| Reverse(row.weight));
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cgroup_is_selected_with_all_below_it() {
        let selects = |glob: &str| is_within("/system.slice/db.service/main", &glob.into());
        assert!(["/system.slice", "db.service", "db.*", "/"].into_iter().all(selects));
        assert!(!["/system", "db", "/db.service"].into_iter().any(selects));
    }
}
