//! Mutexes, rwlocks, spinlocks, semaphores and barriers.

use super::LockTracker;
use super::holds::CallSite;
use super::real::{self, Real};
use super::table::Lock;
use tracewright_channel::locks::{LockType, flag};
use tracewright_channel::waits::{WaitContext, WaitOutcome};

pub const OWNER_DIED: i32 = 130;
pub const TIMED_OUT: i32 = 110;
pub const C11_TIMED_OUT: i32 = 4;

/// Which argument of a lock's function is a deadline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deadline {
    None,
    Second,
    /// The third argument, after the id of its clock.
    Third,
    /// The same, in a 32-bit program whose seconds have 64 bits.
    #[cfg(target_arch = "arm")]
    Second64,
    #[cfg(target_arch = "arm")]
    Third64,
}

impl Deadline {
    /// Returns whether the deadline is valid. libc may refuse a bad one even if the lock is free,
    /// so only a good one lets us try the lock first.
    #[inline(always)]
    fn is_good(self, [_, second, third]: [usize; 3]) -> bool {
        let is_time = |time: usize, words_of_seconds| {
            // SAFETY: the program has passed it as a timespec.
            time != 0 && unsafe { *(time as *const usize).add(words_of_seconds) } < 1_000_000_000
        };
        let is_clock = (second as u32) < 2;
        match self {
            Self::None => true,
            Self::Second => is_time(second, 1),
            Self::Third => is_clock && is_time(third, 1),
            #[cfg(target_arch = "arm")]
            Self::Second64 => is_time(second, 2),
            #[cfg(target_arch = "arm")]
            Self::Third64 => is_clock && is_time(third, 2),
        }
    }
}

#[inline(always)]
fn is_taken(result: i32) -> bool {
    result == 0 || result == OWNER_DIED
}

#[inline(always)]
fn try_first(lock: Lock, trylock: Real) -> i32 {
    if lock.lock_type == LockType::Semaphore {
        Real::pthread_testcancel.call([0]);
        let errno = real::errno().get();
        let result = trylock.call([lock.address]);
        real::errno().set(errno);
        result
    } else if lock.is_robust() && matches!(trylock, Real::pthread_mutex_trylock) {
        core::hint::cold_path();
        // glibc's trylock leaves one that cannot be recovered locked for good.
        static LONG_AGO: [usize; 2] = [0; 2];
        Real::pthread_mutex_timedlock.call([lock.address, LONG_AGO.as_ptr().addr(), 0])
    } else {
        trylock.call([lock.address])
    }
}

/// Takes a lock with `trylock` if it can, and otherwise reports a wait and calls `real`.
#[inline(always)]
pub fn acquire(
    real: Real,
    arguments: [usize; 3],
    site: CallSite,
    lock_type: LockType,
    trylock: Real,
    deadline: Deadline,
) -> i32 {
    let lock = Lock { address: arguments[0], lock_type };
    let [address, second, third] =
        if deadline == Deadline::None { [lock.address, 0, 0] } else { arguments };
    let Some(tracker) = LockTracker::get() else {
        core::hint::cold_path();
        return real.call([address, second, third]);
    };
    match if deadline.is_good(arguments) { try_first(lock, trylock) } else { -1 } {
        0 => {
            tracker.note_acquired(lock, site);
            0
        }
        tried => contend(lock, real, [address, second, third], tried, site),
    }
}

#[cold]
#[inline(never)]
fn contend(lock: Lock, real: Real, arguments: [usize; 3], mut result: i32, site: CallSite) -> i32 {
    let Some(tracker) = LockTracker::get() else { return result };
    if !is_taken(result) {
        tracker.entry_of(lock);
        let flags = lock.shared_flag() | if arguments[1..] == [0; 2] { 0 } else { flag::TIMED };
        let sleep = || match real.call(arguments) {
            result if is_taken(result) => (result, WaitOutcome::Taken),
            result @ (TIMED_OUT | C11_TIMED_OUT | -1) => (result, WaitOutcome::GaveUp),
            result => (result, WaitOutcome::Refused),
        };
        result = tracker.wait(lock, flags, WaitContext::Lock { owner_tid: lock.owner() }, sleep).0;
    }
    if is_taken(result) {
        tracker.note_acquired(lock, site);
    }
    result
}

#[inline(always)]
pub fn try_acquire(
    real: Real,
    [address, ..]: [usize; 3],
    site: CallSite,
    lock_type: LockType,
) -> i32 {
    let result = real.call([address]);
    let lock = Lock { address, lock_type };
    if let Some(tracker) = LockTracker::get().filter(|_| is_taken(result)) {
        tracker.note_acquired(lock, site);
    }
    result
}

#[inline(always)]
pub fn release(real: Real, [address, ..]: [usize; 3], site: CallSite, lock_type: LockType) -> i32 {
    if let Some(tracker) = LockTracker::get() {
        tracker.release(Lock { address, lock_type }, site.stack_pointer);
    }
    real.call([address])
}

#[inline(always)]
pub fn init(real: Real, arguments: [usize; 3], _: CallSite, lock_type: LockType) -> i32 {
    let result = real.call(arguments);
    if let Some(tracker) = LockTracker::get().filter(|_| result == 0) {
        tracker.register(Lock { address: arguments[0], lock_type }, flag::MADE);
    }
    result
}

#[inline(always)]
pub fn destroy(real: Real, [address, ..]: [usize; 3], _: CallSite, lock_type: LockType) -> i32 {
    let result = real.call([address]);
    // C11's functions give no result.
    let is_gone = result == 0 || matches!(real, Real::mtx_destroy | Real::cnd_destroy);
    if let Some(tracker) = LockTracker::get().filter(|_| is_gone) {
        tracker.forget(Lock { address, lock_type });
    }
    result
}

#[inline(always)]
pub fn pass_barrier(real: Real, [address, ..]: [usize; 3], _: CallSite) -> i32 {
    let Some(tracker) = LockTracker::get() else { return real.call([address]) };
    let lock = Lock { address, lock_type: LockType::Barrier };
    tracker.count(lock);
    let context = WaitContext::Lock { owner_tid: 0 };
    tracker.wait(lock, 0, context, || (real.call([address]), WaitOutcome::Taken)).0
}
