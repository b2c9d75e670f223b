//! The locks that a thread holds.

use super::LockTracker;
use super::table::Lock;
use crate::{arch, thread};
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::locks::{Entry, LockType, Queue, flag};
use tracewright_channel::waits::WaitStep;

/// How many held locks a thread remembers. Beyond this many, the oldest is forgotten.
pub const MAX_HOLDS: usize = if cfg!(attached) { 4 } else { tracewright_channel::locks::MAX_HOLDS };
/// While some thread sleeps on a lock, others may take it millions of times. Short holds are added
/// up, and reported as one by the hold that brings them to this many ticks: some 20 to 50 µs.
const MIN_REPORTED_TICKS: u64 = 50_000;

/// The registers of the caller of a lock's function, by which the recorder finds its frame later.
#[derive(Clone, Copy, Default)]
pub struct CallSite {
    pub return_address: usize,
    pub stack_pointer: usize,
    pub frame_pointer: usize,
}

/// A call of a hooked function that waits for a lock, perhaps on a futex at another address.
#[derive(Clone, Copy)]
pub struct SlowPath {
    pub lock: usize,
    pub return_address: usize,
}

/// A lock that the thread holds.
#[derive(Clone, Copy)]
pub struct Hold {
    pub address: usize,
    pub site: CallSite,
    /// The timestamp at which it was taken, or 0 if nobody waited then.
    since: u64,
    queue: u32,
    pub lock_type: LockType,
}

/// The locks that one thread holds. It starts as zeros.
pub struct Holds {
    count: Cell<usize>,
    /// The total length of the short holds that have not been reported yet.
    unreported_ticks: Cell<u64>,
    /// When the recorder that saw these holds attached. What was held under an earlier one may have
    /// been released unseen.
    #[cfg(attached)]
    joined_at: Cell<u64>,
    /// The thread's latest call of a hooked slow path.
    pub slow_path: Cell<SlowPath>,
    all: [Cell<Hold>; MAX_HOLDS],
}

const _: () = assert!(size_of::<Holds>() <= thread::EXTRA_STORAGE && LockType::Mutex as u8 == 0);

#[inline(always)]
pub fn current() -> &'static Holds {
    // SAFETY: the storage is large enough, starts as zeros, and is used by this thread alone.
    let holds = unsafe { &*((arch::thread_storage() + thread::STORAGE_SIZE) as *const Holds) };
    #[cfg(attached)]
    if let latest = crate::attached::JOINED_AT.load(Relaxed)
        && holds.joined_at.replace(latest) != latest
    {
        holds.count.set(0);
    }
    holds
}

impl Holds {
    /// Lists the holds, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Hold> + ExactSizeIterator {
        self.all.iter().take(self.count.get()).map(Cell::get)
    }

    #[inline(always)]
    fn push(&self, hold: Hold) {
        if self.count.get() >= MAX_HOLDS {
            self.remove_at(0);
        }
        self.all[self.count.get() % MAX_HOLDS].set(hold);
        self.count.set(self.count.get() + 1);
    }

    #[cold]
    fn remove_at(&self, index: usize) {
        let later = self.all.iter().take(self.count.get()).skip(index + 1);
        self.all.iter().skip(index).zip(later).for_each(|(place, next)| place.set(next.get()));
        self.count.set(self.count.get().saturating_sub(1));
    }

    pub fn remove(&self, address: usize) -> Option<Hold> {
        let (index, hold) = self.iter().enumerate().rfind(|(_, hold)| hold.address == address)?;
        self.remove_at(index);
        Some(hold)
    }
}

/// Whoever has a lock to itself can count without a locked instruction.
#[inline(always)]
fn count_in(entry: &Entry, lock_type: LockType) {
    let count = &entry.counts[usize::from(lock_type == LockType::Reader)];
    match lock_type {
        LockType::Mutex | LockType::Writer | LockType::Spinlock => {
            count.store(count.load(Relaxed).wrapping_add(1), Relaxed)
        }
        _ => _ = count.fetch_add(1, Relaxed),
    }
}

impl LockTracker {
    /// Counts a lock that has just been taken, and adds it to the thread's holds.
    #[inline(always)]
    pub fn note_acquired(self, lock: Lock, site: CallSite) {
        let holds = current();
        match (self.find_in_first_place(lock), holds.all.get(holds.count.get())) {
            (Some((entry, queue)), Some(place))
                if lock.lock_type != LockType::Semaphore
                    && self.locks.queue(queue).state.load(Relaxed) == 0 =>
            {
                count_in(entry, lock.lock_type);
                place.set(Hold {
                    address: lock.address,
                    site,
                    since: 0,
                    queue,
                    lock_type: lock.lock_type,
                });
                holds.count.set(holds.count.get() + 1);
            }
            _ => note_acquired_slowly(
                lock,
                site.return_address,
                site.stack_pointer,
                site.frame_pointer,
            ),
        }
    }

    pub fn count(self, lock: Lock) {
        count_in(self.entry_of(lock), lock.lock_type);
    }

    pub fn hold(self, lock: Lock, site: CallSite) {
        let queue = self.queue_of(lock, lock.shared_flag());
        let is_watched = self.locks.queue(queue).state.load(Relaxed) != 0;
        let since = if is_watched { self.now() } else { 0 };
        // Whoever takes a semaphore need not give it back.
        if lock.lock_type == LockType::Semaphore {
            current().remove(lock.address);
        }
        current().push(Hold {
            address: lock.address,
            site,
            since,
            queue,
            lock_type: lock.lock_type,
        });
    }

    /// Ends a hold just before the lock is released, and reports it if another thread waits.
    #[inline(always)]
    pub fn release(self, lock: Lock, stack_pointer: usize) {
        let holds = current();
        let last = holds.count.get().wrapping_sub(1);
        match holds.all.get(last).map(Cell::get) {
            Some(Hold { address, queue, .. })
                if address == lock.address && self.locks.queue(queue).state.load(Relaxed) == 0 =>
            {
                holds.count.set(last)
            }
            _ => self.release_slowly(lock, stack_pointer),
        }
    }

    #[cold]
    #[inline(never)]
    fn release_slowly(self, lock: Lock, stack_pointer: usize) {
        let holds = current();
        let flags = lock.shared_flag();
        let hold = holds.remove(lock.address);
        let queue = self.locks.queue(self.queue_of(lock, flags));
        let state = queue.state.load(Relaxed);
        if state == 0 || holds.iter().any(|outer| outer.address == lock.address) {
            return;
        }
        let mut since = hold.map_or(0, |hold| hold.since);
        if since != 0 {
            let now = self.now();
            let held = holds.unreported_ticks.take() + now.saturating_sub(since);
            if held < MIN_REPORTED_TICKS && state & Queue::RELEASE_OWED == 0 {
                return holds.unreported_ticks.set(held);
            }
            since = now.saturating_sub(held);
        }
        queue.state.fetch_and(!Queue::RELEASE_OWED, Relaxed);
        let site = hold.map(|hold| hold.site).unwrap_or_default();
        let flags = flags | if hold.is_some() { flag::OWN } else { 0 };
        let step = WaitStep::Release {
            return_address: site.return_address as u64,
            stack_pointer: site.stack_pointer as u64,
            frame_pointer: site.frame_pointer as u64,
            release_stack_pointer: stack_pointer as u64,
        };
        self.report(step, since, lock, flags);
    }
}

#[cold]
#[inline(never)]
fn note_acquired_slowly(
    lock: Lock,
    return_address: usize,
    stack_pointer: usize,
    frame_pointer: usize,
) {
    if let Some(tracker) = LockTracker::get() {
        tracker.count(lock);
        tracker.hold(lock, CallSite { return_address, stack_pointer, frame_pointer });
    }
}
