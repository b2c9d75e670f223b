//! Shared memory in which the agent counts how often each lock is taken, and by which a holder
//! learns that another thread waits. It is a segment of its own, of a fixed size, for all
//! processes.
//!
//! A lock that nobody waits for costs a count and no message. The messages are in [`crate::waits`].

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// The base-2 logarithm of the number of [`Entry`]s.
pub const ENTRY_BITS: u32 = 18;
/// The base-2 logarithm of the number of [`Queue`]s.
pub const QUEUE_BITS: u32 = 14;
/// The most locks that a thread is known to hold at once, and so that a wait can list.
pub const MAX_HOLDS: usize = 16;

/// The type of a lock and, for a read-write lock, how it is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum LockType {
    /// A `pthread_mutex_t`, or C11's `mtx_t`.
    Mutex = 0,
    /// A `pthread_rwlock_t` that is taken for writing.
    Writer = 1,
    /// A `pthread_rwlock_t` that is taken for reading.
    Reader = 2,
    /// A `pthread_spinlock_t`.
    Spinlock = 3,
    /// A `sem_t`.
    Semaphore = 4,
    /// A `pthread_barrier_t`.
    Barrier = 5,
    /// A `pthread_cond_t`, or C11's `cnd_t`.
    Condition = 6,
    /// A futex that the program reaches through libc's `syscall`, as Rust's locks do.
    Futex = 7,
}

impl LockType {
    /// Every type, each at the index that is its number.
    pub(crate) const ALL: [Self; 8] = {
        use LockType::*;
        [Mutex, Writer, Reader, Spinlock, Semaphore, Barrier, Condition, Futex]
    };

    /// Returns `Writer` for `Reader` and otherwise the type itself, since both take the same lock.
    #[inline(always)]
    pub fn family(self) -> Self {
        if matches!(self, Self::Reader) { Self::Writer } else { self }
    }
}

/// The ids in the heads of messages about waits. [`crate::waits::WaitStep`] has their contents.
pub mod step {
    /// A lock has taken an entry in the table.
    pub const NEW: u16 = 0;
    /// A thread is about to block.
    pub const WAIT: u16 = 1;
    /// Its wait has ended.
    pub const DONE: u16 = 2;
    /// A thread releases a lock that others wait for.
    pub const RELEASE: u16 = 3;
    /// A thread signals a condition variable that has waiters.
    pub const SIGNAL: u16 = 4;
    /// A thread calls a function that may sleep.
    pub const CALL: u16 = 5;
    /// That function has returned.
    pub const RETURN: u16 = 6;
}

/// The bits of [`crate::waits::WaitHeader::flags`].
pub mod flag {
    /// Other processes may use the lock too, at other addresses.
    pub const SHARED: u64 = 1;
    /// The lock has just been initialised, so the message's stack shows where it was made.
    pub const MADE: u64 = 2;
    /// The wait has a deadline.
    pub const TIMED: u64 = 4;
    /// The thread that releases the lock is the one that took it.
    pub const OWN: u64 = 8;
    /// The signal is a broadcast to every waiter.
    pub const ALL: u64 = 16;
}

/// The counts of one lock. A new lock may take over the entry of another.
#[repr(C, align(32))]
pub struct Entry {
    /// The lock's address and [`LockType::family`], mixed with a salt for its process. It is 0
    /// while the entry is free.
    pub key: AtomicU64,
    /// Not zero if the agent has set an unused word in the mutex. A mutex at the same address
    /// without that mark is then a new one, although no call has initialised it.
    pub is_tagged: AtomicU64,
    /// How often the lock was taken: first by all but readers, and then by readers.
    pub counts: [AtomicU64; 2],
}

impl Entry {
    /// A bit that is set in the key once the lock has been destroyed.
    pub const DESTROYED: u64 = 1;
}

/// The number of threads that wait for a lock. Locks whose hashes collide share one, which only
/// costs some messages that nobody needs.
#[repr(C, align(16))]
pub struct Queue {
    /// How many threads wait, and two flag bits. Holders report their releases unless it is 0.
    pub state: AtomicU32,
    /// For a condition variable, how many of its waiters have been signalled and are not yet back.
    pub signalled: AtomicU32,
    /// For a condition variable, the index of its mutex's queue.
    pub mutex: AtomicU32,
}

impl Queue {
    /// Set in `state` if a wait has begun since the last reported release. The next release is then
    /// reported however short its hold was.
    pub const RELEASE_OWED: u32 = 1 << 31;
    /// Set in a mutex's `state` while threads that a condition variable has woken have yet to take
    /// it.
    pub const WANTED_BY_SIGNALLED: u32 = 1 << 30;
    /// The bits of `state` that count the waiting threads.
    pub const WAITERS: u32 = Self::WANTED_BY_SIGNALLED - 1;

    /// Counts a thread that is about to wait.
    pub fn join(&self) {
        self.state.update(SeqCst, Relaxed, |state| state.wrapping_add(1) | Self::RELEASE_OWED);
    }

    /// Counts a thread whose wait is over. The recorder does so for one that died while it waited.
    ///
    /// The last to leave clears [`Self::RELEASE_OWED`] unless `is_release_owed`. A waiter that has
    /// given up still needs the release, to learn who held the lock.
    pub fn leave(&self, is_release_owed: bool) {
        self.state.update(Relaxed, Relaxed, |state| match state & Self::WAITERS {
            0 => state,
            1 if !is_release_owed => state & Self::WANTED_BY_SIGNALLED,
            _ => state - 1,
        });
    }
}

/// The whole segment.
#[repr(C)]
pub struct Locks {
    /// A hash table of the locks that are in use.
    pub entries: [Entry; 1 << ENTRY_BITS],
    /// The counts of waiters, by a hash of the lock.
    pub queues: [Queue; 1 << QUEUE_BITS],
}

impl Locks {
    /// Returns an entry. An index out of range wraps around, so this cannot panic.
    #[inline(always)]
    pub fn entry(&self, index: usize) -> &Entry {
        &self.entries[index % self.entries.len()]
    }

    /// Returns a queue. An index out of range wraps around, so this cannot panic.
    #[inline(always)]
    pub fn queue(&self, index: u32) -> &Queue {
        &self.queues[index as usize % self.queues.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue_with_waiters(count: u32) -> Queue {
        let queue = Queue { state: 0.into(), signalled: 0.into(), mutex: 0.into() };
        (0..count).for_each(|_| queue.join());
        queue
    }

    #[test]
    fn the_last_waiter_to_get_the_lock_ends_the_reports_of_releases() {
        let queue = queue_with_waiters(2);
        queue.leave(false);
        assert_eq!(queue.state.load(Relaxed), Queue::RELEASE_OWED | 1);
        queue.leave(false);
        assert_eq!(queue.state.load(Relaxed), 0);
    }

    #[test]
    fn a_waiter_that_gives_up_is_still_owed_a_release() {
        let queue = queue_with_waiters(1);
        queue.leave(true);
        assert_eq!(queue.state.load(Relaxed), Queue::RELEASE_OWED);
    }

    #[test]
    fn leaving_an_empty_queue_changes_nothing() {
        let queue = queue_with_waiters(0);
        queue.leave(false);
        assert_eq!(queue.state.load(Relaxed), 0);
    }
}
