//! Condition variables. libc takes the mutex again out of our sight, so from a signal on, the
//! mutex's holders tell of their releases until all who were woken are back.

use super::Watch;
use super::holds::{self, CallSite};
use super::locks::{C11_TIMED_OUT, OWNER_DIED, TIMED_OUT};
use super::real::Real;
use super::table::Lock;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::locks::{Queue, Sort, flag, outcome, step};

#[inline(never)]
pub fn wait(real: Real, arguments: [usize; 4]) -> i32 {
    let Some(watch) = Watch::get() else { return real.call(arguments) };
    let condition = Lock { address: arguments[0], sort: Sort::Condition };
    let mutex = Lock { address: arguments[1], sort: Sort::Mutex };
    let hold = holds::current().iter().rfind(|hold| hold.address == mutex.address);
    let (queue, mutex_queue) = (
        watch.locks.queue(watch.queue_of(condition, 0)),
        watch.queue_of(mutex, mutex.shared_flag()),
    );
    watch.entry_of(condition);
    queue.mutex.store(mutex_queue, Relaxed);
    watch.release(mutex, 0);

    let about = [mutex.address as u64, mutex.shared_flag()];
    let (result, ended) = watch.wait(condition, 0, about, || match real.call(arguments) {
        result @ (TIMED_OUT | C11_TIMED_OUT) => (result, outcome::GAVE_UP),
        result @ (0 | OWNER_DIED) => (result, outcome::TAKEN),
        result => (result, outcome::REFUSED),
    });

    let waiting = queue.state.load(Relaxed) & Queue::WAITERS;
    let one_fewer =
        |woken: u32| woken.saturating_sub((ended == outcome::TAKEN).into()).min(waiting);
    if one_fewer(queue.signalled.update(Relaxed, Relaxed, one_fewer)) == 0 {
        watch.locks.queue(mutex_queue).state.fetch_and(!Queue::WANTED, Relaxed);
    }
    if ended != outcome::REFUSED {
        watch.count(mutex);
    }
    if let Some(hold) = hold {
        watch.hold(mutex, hold.site);
    }
    result
}

#[inline(always)]
pub fn signal(real: Real, [address, ..]: [usize; 3], _: CallSite, flags: u64) -> i32 {
    if let Some(watch) = Watch::get() {
        let condition = Lock { address, sort: Sort::Condition };
        let queue = watch.locks.queue(watch.queue_of(condition, 0));
        let waiting = queue.state.load(Relaxed) & Queue::WAITERS;
        let more = |woken: u32| {
            (woken < waiting).then(|| if flags == flag::ALL { waiting } else { woken + 1 })
        };
        if queue.signalled.try_update(Relaxed, Relaxed, more).is_ok() {
            watch.tell(step::SIGNAL, 0, condition, flags, &[], 0);
            watch.locks.queue(queue.mutex.load(Relaxed)).state.fetch_or(Queue::WANTED, Relaxed);
        }
    }
    real.call([address])
}
