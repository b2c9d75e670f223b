//! Keeps the table of processes true where the kernel's records do not.
//!
//! A process can be moved into a cgroup with no fork or exec, and out of it with no exit. Events on a
//! CPU also see the idle task, and each thread for a moment after its exit. A new cgroup is announced
//! only if the process that makes it is itself being recorded.

use super::Wide;
use super::membership::Membership;
use crate::watcher::Watcher;
use crate::{clock, procfs};
use rustc_hash::FxHashMap;
use tracewright_ingest::{Converter, InputRecord, Kind};

/// The time between two searches for processes that have ended unseen, in nanoseconds.
const SEARCH_INTERVAL: u64 = 5_000_000_000;
/// The pid of the idle task, and of all outside our pid namespace.
const NO_PID: u32 = 0;
/// The id of a thread that has been reaped.
const REAPED: u32 = u32::MAX;

pub struct Turnover {
    membership: Membership,
    watcher: Watcher,
    /// When each thread exited, of those that have done so lately.
    exits: FxHashMap<u32, u64>,
    /// The processes that were found to be gone at `searched`. Their records may still be on the way.
    gone: Vec<u32>,
    searched: u64,
}

impl Turnover {
    pub fn new(wide: Wide, converter: &mut Converter) -> Self {
        converter.expect_all_threads();
        Self {
            membership: Membership::new(wide),
            watcher: Watcher::new(),
            exits: FxHashMap::default(),
            gone: Vec::new(),
            searched: clock::now(),
        }
    }

    /// Takes each record in time order, and says whether it is to be kept.
    pub fn admit(&mut self, record: &mut InputRecord, converter: &mut Converter) -> bool {
        let InputRecord { time, thread, .. } = *record;
        let mut settle = |given| self.membership.settle((time, thread.tid), given, converter);
        match &mut record.kind {
            _ if thread.pid == NO_PID => {}
            Kind::Sample(sample) | Kind::Tracepoint(sample) => {
                sample.cgroup = settle(sample.cgroup)
            }
            Kind::InCgroup(id) => match settle(Some(*id)) {
                Some(settled) => *id = settled,
                None => return false,
            },
            _ => {}
        }
        let kind = &record.kind;
        match kind {
            _ if !record.has_thread() => true,
            _ if matches!(thread.pid, NO_PID | REAPED) => false,
            Kind::Exit => {
                self.exits.insert(thread.tid, time);
                true
            }
            Kind::Attach { .. } | Kind::Exec { .. } => {
                self.revive(thread.tid);
                true
            }
            Kind::Fork { parent } => {
                self.revive(thread.tid);
                // A child whose parent cannot be read is itself adopted, at its next record.
                self.adopt(parent.pid, time, converter)
            }
            _ if thread.tid == REAPED || self.exits.contains_key(&thread.tid) => {
                matches!(kind, Kind::Sample(_))
            }
            _ => self.adopt(thread.pid, time, converter) || matches!(kind, Kind::Sample(_)),
        }
    }

    /// The id has been given to a new thread.
    fn revive(&mut self, tid: u32) {
        self.exits.remove(&tid);
        self.gone.retain(|&pid| pid != tid);
    }

    /// Reads a process from `/proc`, unless it is known. It returns whether it is known now.
    fn adopt(&mut self, pid: u32, time: u64, converter: &mut Converter) -> bool {
        if !converter.is_live(pid) && !procfs::threads(pid).is_empty() {
            let records = self.watcher.records_so_far(pid, time).unwrap_or_default();
            records.into_iter().for_each(|record| converter.take(record));
        }
        converter.is_live(pid)
    }

    /// All records up to `time` have been taken.
    pub fn catch_up(&mut self, time: u64, converter: &mut Converter) {
        if time < self.searched {
            return;
        }
        self.gone.drain(..).for_each(|pid| converter.end_process(self.searched, pid));
        if time - self.searched >= SEARCH_INTERVAL && time != u64::MAX {
            self.exits.retain(|_, exited| *exited + SEARCH_INTERVAL > time);
            self.gone = converter.live_pids();
            self.gone.retain(|&pid| !procfs::is_running(pid) && procfs::threads(pid).is_empty());
            self.searched = clock::now();
        }
    }
}
