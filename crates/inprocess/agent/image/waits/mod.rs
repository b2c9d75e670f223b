//! Interposes on libc's locks, and on its calls that sleep.
//!
//! A lock is tried first. Only if that fails does the thread report a wait and join the lock's
//! queue, by which the holder knows to report its release. The recorder puts the two together.

mod conditions;
mod exports;
pub mod futex;
mod holds;
mod locks;
pub mod real;
mod report;
mod sleeps;
mod table;

use crate::arch;
use crate::process::{self, Process};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::Setting;
use tracewright_channel::locks::Locks;

static LOCKS: AtomicPtr<Locks> = AtomicPtr::new(core::ptr::null_mut());

#[cfg(not(attached))]
fn attach(id: usize) -> Option<usize> {
    crate::sys::attach_segment(id).inspect(|&it| crate::memory_lock::exempt(it, size_of::<Locks>()))
}

#[cfg(attached)]
fn attach(id: usize) -> Option<usize> {
    crate::attached::segments::LOCKS.attach(id, size_of::<Locks>())
}

#[cfg(attached)]
pub fn stop() {
    LOCKS.store(core::ptr::null_mut(), Relaxed);
}

#[cfg(attached)]
pub fn may_sleep(function: &[u8]) -> bool {
    exports::FUNCTIONS.has(function)
}

pub fn start(process: &Process) {
    let header = process.channel.header();
    if header.has(Setting::Waits)
        && let Some(locks) = attach(header.locks.load(Relaxed) as usize)
    {
        LOCKS.store(locks as *mut Locks, Relaxed);
    }
}

/// The process and the shared table of locks. One exists only while waits are recorded.
#[derive(Clone, Copy)]
struct LockTracker {
    process: &'static Process,
    locks: &'static Locks,
}

impl LockTracker {
    #[inline(always)]
    fn get() -> Option<Self> {
        // SAFETY: it is null or the recorder's segment, which is never detached and is all atomics.
        let locks = unsafe { LOCKS.load(Relaxed).as_ref() }?;
        // SAFETY: `start` was given the process.
        Some(Self { process: unsafe { process::get().unwrap_unchecked() }, locks })
    }
}

fn is_glibc() -> bool {
    !arch::libc().stack_end.is_null()
}
