//! Condition variables. libc takes the mutex again out of our sight. So from a signal on, the
//! mutex's holders report their releases, until all the threads that were woken are back.

use super::LockTracker;
use super::holds::{self, CallSite};
use super::locks::{C11_TIMED_OUT, OWNER_DIED, TIMED_OUT};
use super::real::Real;
use super::table::Lock;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::locks::{LockType, Queue, flag};
use tracewright_channel::waits::{WaitContext, WaitOutcome, WaitStep};

#[inline(never)]
pub fn wait(real: Real, arguments: [usize; 4]) -> i32 {
    let Some(tracker) = LockTracker::get() else { return real.call(arguments) };
    let condition = Lock { address: arguments[0], lock_type: LockType::Condition };
    let mutex = Lock { address: arguments[1], lock_type: LockType::Mutex };
    let hold = holds::current().iter().rfind(|hold| hold.address == mutex.address);
    let queue = tracker.locks.queue(tracker.queue_of(condition, 0));
    let mutex_queue = tracker.queue_of(mutex, mutex.shared_flag());
    tracker.entry_of(condition);
    queue.mutex.store(mutex_queue, Relaxed);
    tracker.release(mutex, 0);

    let context =
        WaitContext::Condition { mutex: mutex.address as u64, mutex_flags: mutex.shared_flag() };
    let (result, ended) = tracker.wait(condition, 0, context, || match real.call(arguments) {
        result @ (TIMED_OUT | C11_TIMED_OUT) => (result, WaitOutcome::GaveUp),
        result @ (0 | OWNER_DIED) => (result, WaitOutcome::Taken),
        result => (result, WaitOutcome::Refused),
    });

    let waiting = queue.state.load(Relaxed) & Queue::WAITERS;
    let one_fewer =
        |woken: u32| woken.saturating_sub((ended == WaitOutcome::Taken).into()).min(waiting);
    if one_fewer(queue.signalled.update(Relaxed, Relaxed, one_fewer)) == 0 {
        tracker.locks.queue(mutex_queue).state.fetch_and(!Queue::WANTED_BY_SIGNALLED, Relaxed);
    }
    if ended != WaitOutcome::Refused {
        tracker.count(mutex);
    }
    if let Some(hold) = hold {
        tracker.hold(mutex, hold.site);
    }
    result
}

#[inline(always)]
pub fn signal(real: Real, [address, ..]: [usize; 3], _: CallSite, flags: u64) -> i32 {
    if let Some(tracker) = LockTracker::get() {
        let condition = Lock { address, lock_type: LockType::Condition };
        let queue = tracker.locks.queue(tracker.queue_of(condition, 0));
        let waiting = queue.state.load(Relaxed) & Queue::WAITERS;
        let more = |woken: u32| {
            (woken < waiting).then(|| if flags == flag::ALL { waiting } else { woken + 1 })
        };
        if queue.signalled.try_update(Relaxed, Relaxed, more).is_ok() {
            tracker.report(WaitStep::Signal, 0, condition, flags);
            tracker
                .locks
                .queue(queue.mutex.load(Relaxed))
                .state
                .fetch_or(Queue::WANTED_BY_SIGNALLED, Relaxed);
        }
    }
    real.call([address])
}
