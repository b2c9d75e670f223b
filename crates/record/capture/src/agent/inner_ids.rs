//! From the ids that an agent in another pid namespace knows, to ours.

use crate::procfs;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex};
use tracewright_recording::Thread;

/// Then all are looked up afresh.
const MAX_KNOWN: usize = 1 << 17;

/// Its copies share what has been learnt. The default knows no namespace.
#[derive(Clone, Default)]
pub struct InnerIds {
    /// The process that was attached to, and its namespace.
    root: Option<(u32, u64)>,
    /// None for a thread that had ended before it was first asked for.
    known: Arc<Mutex<FxHashMap<u32, Option<u32>>>>,
}

impl InnerIds {
    pub fn of(pid: u32) -> Self {
        let namespace = procfs::id_in_own_namespace(pid)
            .and(procfs::Namespace::of(pid, procfs::NamespaceKind::Pid).map(|it| it.inode).ok());
        Self { root: namespace.map(|it| (pid, it)), ..Self::default() }
    }

    fn find(&self, inner: u32, candidates: impl FnOnce(u32, u64) -> Vec<u32>) -> Option<u32> {
        let (root, namespace) = self.root?;
        let mut known = self.known.lock().ok()?;
        let is_stale = |outer: &Option<u32>| {
            outer.and_then(procfs::id_in_own_namespace).is_some_and(|it| it != inner)
        };
        if known.get(&inner).is_none_or(is_stale) {
            if known.len() >= MAX_KNOWN {
                known.clear();
            }
            // The newest are the likeliest.
            let mut candidates = candidates(root, namespace).into_iter().rev();
            known.insert(
                inner,
                candidates.find(|&it| procfs::id_in_own_namespace(it) == Some(inner)),
            );
        }
        known[&inner]
    }

    pub fn process(&self, inner: u32) -> Option<u32> {
        self.find(inner, |root, namespace| {
            let mut pids = [procfs::process_tree(root), procfs::younger_processes()].concat();
            pids.retain(|&pid| {
                procfs::Namespace::of(pid, procfs::NamespaceKind::Pid)
                    .map(|it| it.inode)
                    .is_ok_and(|it| it == namespace)
            });
            pids
        })
    }

    /// `pid` is ours for its process.
    pub fn thread_of(&self, pid: u32, inner: u32) -> Option<u32> {
        self.find(inner, |_, _| procfs::threads(pid))
    }

    /// Also says whether some of it has had to stay as it was.
    pub fn thread(&self, inner: Thread) -> (Thread, bool) {
        let Some(pid) = self.process(inner.pid) else { return (inner, true) };
        let tid = self.thread_of(pid, inner.tid);
        (Thread { pid, tid: tid.unwrap_or(inner.tid) }, tid.is_none())
    }
}
