//! From the ids that an agent in another pid namespace knows, to ours.

use crate::procfs;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex};
use tracewright_recording::Thread;

/// Its copies share what has been learnt. The default knows no namespace.
#[derive(Clone, Default)]
pub struct InnerIds {
    /// The process that was attached to.
    root: Option<u32>,
    /// A thread that was not found stays so.
    known: Arc<Mutex<FxHashMap<u32, Option<u32>>>>,
}

impl InnerIds {
    pub fn of(pid: u32) -> Self {
        let ids = Self { root: procfs::inner_id(pid).map(|_| pid), ..Self::default() };
        procfs::inner_id(pid).and_then(|inner| ids.outer(inner));
        ids
    }

    /// None if the thread had ended before it was first asked for.
    pub fn outer(&self, inner: u32) -> Option<u32> {
        let (root, mut known) = (self.root?, self.known.lock().ok()?);
        let is_stale =
            |outer: &Option<u32>| outer.and_then(procfs::inner_id).is_some_and(|it| it != inner);
        if known.get(&inner).is_none_or(is_stale) {
            known.insert(inner, None);
            let namespace = procfs::namespace(root, "pid").ok();
            let younger = procfs::younger_processes().into_iter();
            let family =
                younger.filter(|pid| procfs::namespace(pid, "pid").ok() == namespace).chain([root]);
            let tids = family.flat_map(procfs::threads);
            known.extend(tids.filter_map(|tid| Some((procfs::inner_id(tid)?, Some(tid)))));
        }
        known[&inner]
    }

    /// Also says whether some of it has had to stay as it was.
    pub fn thread(&self, Thread { pid, tid }: Thread) -> (Thread, bool) {
        let (outer_pid, outer_tid) = (self.outer(pid), self.outer(tid));
        (
            Thread { pid: outer_pid.unwrap_or(pid), tid: outer_tid.unwrap_or(tid) },
            outer_pid.and(outer_tid).is_none(),
        )
    }
}
