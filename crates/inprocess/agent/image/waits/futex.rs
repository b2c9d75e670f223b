//! Locks that are built on a futex, and reach it through libc's `syscall`, as Rust's are.

use super::real::{self, Real};
use super::table::Lock;
use super::{LockTracker, holds};
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::locks::{LockType, Queue, flag};
use tracewright_channel::waits::{WaitContext, WaitOutcome, WaitStep};

const PRIVATE: usize = 128;
const TRY_AGAIN: i32 = 11;

pub fn is_futex(system_call: usize) -> bool {
    const WITH_64_BIT_TIME: usize = 422;
    system_call == crate::arch::sysno::FUTEX
        || (cfg!(target_arch = "arm") && system_call == WITH_64_BIT_TIME)
}

#[cfg(not(target_arch = "arm"))]
pub fn note_slow_path(lock: usize, return_address: usize) {
    holds::current().slow_path.set(holds::SlowPath { lock, return_address });
}

/// Replaces libc's `syscall` for the futex system call.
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
    let lock = Lock { address, lock_type: LockType::Futex };
    let flags = if operation & PRIVATE == 0 { flag::SHARED } else { 0 };
    match operation % PRIVATE {
        // Plain, priority-inheriting, and with a mask.
        0 | 6 | 9 => {
            let sleep = || match call() {
                0 => (0, WaitOutcome::Taken),
                failed if real::errno().get() == TRY_AGAIN => (failed, WaitOutcome::Refused),
                failed => (failed, WaitOutcome::GaveUp),
            };
            let slow_path = holds::current().slow_path.get();
            let context = WaitContext::Futex {
                lock: slow_path.lock as u64,
                return_address: slow_path.return_address as u64,
            };
            tracker.wait(lock, flags, context, sleep).0
        }
        1 | 7 | 10 => {
            if tracker.locks.queue(tracker.queue_of(lock, flags)).state.load(Relaxed)
                & Queue::WAITERS
                != 0
            {
                report_wake(tracker, lock, flags);
            }
            call()
        }
        _ => call(),
    }
}

/// The agent does not see a futex being taken, so it knows nothing of the hold that ends here.
#[inline(never)]
fn report_wake(tracker: LockTracker, lock: Lock, flags: u64) {
    let step = WaitStep::Release {
        return_address: 0,
        stack_pointer: 0,
        frame_pointer: 0,
        release_stack_pointer: 0,
    };
    tracker.report(step, 0, lock, flags);
}
