//! What each thread is called, as records go by.

use crate::{Body, Record, Thread};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The latest name of each thread. A name is kept after its thread has ended.
#[derive(Default)]
pub struct ThreadNames(FxHashMap<u32, Arc<str>>);

impl ThreadNames {
    /// Takes every record, in time order, and says whether it named its thread.
    #[inline(always)]
    pub fn update(&mut self, record: &Record) -> bool {
        !matches!(
            record.body,
            Body::Event { .. }
                | Body::Leave { .. }
                | Body::Sample { .. }
                | Body::Syscall(_)
                | Body::Allocation(_)
                | Body::Free(_)
                | Body::Task(_)
        ) && self.rename(record)
    }

    fn rename(&mut self, record: &Record) -> bool {
        let comm = match record.body {
            Body::Rename { comm } => Some(comm.into()),
            Body::Exec(program) | Body::Attach { program, .. } => Some(program.comm.into()),
            Body::Fork { parent } => self.of(parent).cloned(),
            _ => return false,
        };
        match comm {
            Some(comm) => self.0.insert(record.thread.tid, comm),
            None => self.0.remove(&record.thread.tid),
        };
        true
    }

    pub(crate) fn retain(&mut self, keeps_tid: impl Fn(u32) -> bool) {
        self.0.retain(|&tid, _| keeps_tid(tid));
    }

    /// The thread's name or, if it has none, that of its main thread.
    #[inline]
    pub fn of(&self, thread: Thread) -> Option<&Arc<str>> {
        self.0.get(&thread.tid).or_else(|| self.0.get(&thread.pid))
    }
}
