//! Threads, as the agent names them in shared memory.

use rustix::process::{Pid, test_kill_process};
use tracewright_recording::Thread;

/// Unpacks the word in which the agent stores a pid and a tid.
pub fn owner(word: u64) -> Thread {
    Thread { pid: (word >> 32) as u32, tid: word as u32 }
}

pub fn has_ended(thread: Thread) -> bool {
    let tid = i32::try_from(thread.tid).ok().and_then(Pid::from_raw);
    tid.is_some_and(|tid| test_kill_process(tid) == Err(rustix::io::Errno::SRCH))
}
