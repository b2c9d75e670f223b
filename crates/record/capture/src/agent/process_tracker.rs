//! Follows processes and threads where the kernel does not report them.

use super::thread_ids::has_ended;
use crate::clock;
use crate::mapped::MappedFiles;
use crate::sink::Sink;
use rustc_hash::FxHashSet;
use tracewright_ingest::{InputRecord, Kind};
use tracewright_recording::Thread;
use tracewright_sort::SharedSort;

/// In nanoseconds. An end is recorded up to this late.
const INTERVAL: u64 = 50_000_000;

/// The threads that the agent has announced, which are polled to see when they exit.
pub struct ProcessTracker {
    pub files: MappedFiles,
    threads: FxHashSet<Thread>,
    next_poll: u64,
}

impl ProcessTracker {
    pub fn new() -> Self {
        Self { files: MappedFiles::default(), threads: FxHashSet::default(), next_poll: 0 }
    }

    /// Starts tracking a thread, and returns whether it is new.
    pub fn add(&mut self, thread: Thread) -> bool {
        self.threads.insert(thread)
    }

    /// Starts tracking all threads of a process that was running already.
    pub fn adopt(&mut self, pid: u32) {
        let tids = crate::procfs::threads(pid).into_iter().chain([pid]);
        self.threads.extend(tids.map(|tid| Thread { pid, tid }));
    }

    pub fn is_due(&self) -> bool {
        clock::now() >= self.next_poll
    }

    /// Records the exit of each thread that has ended, and returns the time. `ended` is a process
    /// that is known to have.
    pub fn record_exits(&mut self, ended: Option<u32>, sink: &mut Sink) -> u64 {
        self.threads.extend(ended.map(Thread::main_of));
        let mut dead: Vec<_> =
            self.threads.extract_if(|it| Some(it.pid) == ended || has_ended(*it)).collect();
        dead.shared_sort_by_key(|thread| (thread.is_main(), *thread));
        let time = clock::now();
        dead.into_iter()
            .for_each(|thread| sink.push(InputRecord { time, thread, kind: Kind::Exit }));
        self.next_poll = time + INTERVAL;
        time
    }
}
