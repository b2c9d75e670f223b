//! Locks that are built on a futex, and reach it through libc's `syscall`, as Rust's are.

use super::real::{self, Real};
use super::table::Lock;
use super::{LockTracker, holds};
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::locks::{Queue, Sort, flag, outcome, step};
use tracewright_channel::message::LONGEST_STACK;

const PRIVATE: usize = 128;
const TRY_AGAIN: i32 = 11;

pub fn is_futex(system_call: usize) -> bool {
    const WITH_64_BIT_TIME: usize = 422;
    system_call == crate::arch::sysno::FUTEX
        || (cfg!(target_arch = "arm") && system_call == WITH_64_BIT_TIME)
}

#[cfg(not(target_arch = "arm"))]
pub fn note_slow_path(lock: usize, return_address: usize) {
    holds::current().slow_path.set([lock, return_address]);
}

pub extern "C" fn call(
    number: usize,
    address: usize,
    operation: usize,
    value: usize,
    deadline: usize,
    other: usize,
    mask: usize,
) -> usize {
    let call = || {
        real::call_at(
            Real::syscall.address(),
            [number, address, operation, value, deadline, other, mask],
        )
    };
    let Some(tracker) = LockTracker::get() else { return call() };
    let lock = Lock { address, lock_type: Sort::Futex };
    let flags = if operation & PRIVATE == 0 { flag::SHARED } else { 0 };
    match operation % PRIVATE {
        // Plain, priority-inheriting, and with a mask.
        0 | 6 | 9 => {
            let sleep = || match call() {
                0 => (0, outcome::TAKEN),
                failed if real::errno().get() == TRY_AGAIN => (failed, outcome::REFUSED),
                failed => (failed, outcome::GAVE_UP),
            };
            tracker
                .wait(lock, flags, holds::current().slow_path.get().map(|word| word as u64), sleep)
                .0
        }
        1 | 7 | 10 => {
            if tracker.locks.queue(tracker.queue_of(lock, flags)).state.load(Relaxed)
                & Queue::WAITERS
                != 0
            {
                tracker.report(step::RELEASE, 0, lock, flags, &[0; 4], LONGEST_STACK);
            }
            call()
        }
        _ => call(),
    }
}
