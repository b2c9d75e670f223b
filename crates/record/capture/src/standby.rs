//! Threads that empty the rings when a drain is kept from running.
//!
//! A drain can wake on a CPU that is stuck, while the program goes on filling a ring on another.
//! A kernel without preemption, for one, holds a CPU for as long as it takes to allocate another
//! recorder's rings, which can be 200 ms. No priority helps there. So two threads that never share
//! a CPU each look at the rings now and then, and one of them is always free to run.

use crate::drain::{DrainBackup, raise_priority};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::time::Duration;
use std::{io, thread};

/// How often the rings are checked. A ring of samples that is half full has room for longer than
/// this.
const INTERVAL: Duration = Duration::from_millis(20);

/// Starts the two threads, or one if we may use only one CPU. They end after the drains have.
pub fn start(drains: Vec<DrainBackup>) -> io::Result<()> {
    let allowed = sched_getaffinity(None)?;
    let mut halves = [CpuSet::new(); 2];
    for (index, cpu) in (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).enumerate() {
        halves[index % 2].set(cpu);
    }
    for cpus in halves.into_iter().filter(|cpus| cpus.count() > 0) {
        let drains = drains.clone();
        thread::Builder::new().name("standby".into()).spawn(move || run(&cpus, drains))?;
    }
    Ok(())
}

fn run(cpus: &CpuSet, mut drains: Vec<DrainBackup>) {
    // If those CPUs have been taken away, the thread is still of use on the others.
    let _ = sched_setaffinity(None, cpus);
    raise_priority();
    while !drains.is_empty() {
        thread::sleep(INTERVAL);
        drains.retain(DrainBackup::drain_if_behind);
    }
}
