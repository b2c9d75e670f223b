//! Keeps the threads that load names off one CPU, for as long as the program runs.
//!
//! They start together, and would take a tenth of a program's first second on a small machine. A low
//! priority would starve them on a busy one, and only root could raise it again.

use crate::procfs;
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use tracewright_ingest::NAMING_THREAD;

static IS_SPARED: AtomicBool = AtomicBool::new(true);

/// Keeps the calling thread, and any that it starts, off the last of its CPUs.
pub fn leave() {
    let Ok(mut cpus) = sched_getaffinity(None) else { return };
    let last = (0..CpuSet::MAX_CPU).rfind(|&cpu| cpus.is_set(cpu));
    if let Some(last) = last.filter(|_| cpus.count() > 1 && IS_SPARED.load(SeqCst)) {
        cpus.unset(last);
        // A sandbox may forbid it, which only costs time.
        let _ = sched_setaffinity(None, &cpus);
    }
}

/// Gives those threads all of the calling thread's CPUs again, since the user now waits for the names.
pub fn take_back() {
    IS_SPARED.store(false, SeqCst);
    let Ok(cpus) = sched_getaffinity(None) else { return };
    for tid in procfs::listed_threads(std::process::id()) {
        if procfs::comm(tid).is_some_and(|comm| comm == NAMING_THREAD) {
            let _ = sched_setaffinity(Pid::from_raw(tid as i32), &cpus);
        }
    }
}
