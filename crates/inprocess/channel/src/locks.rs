//! Where the agent counts acquisitions, and tells holders that somebody waits. It is a segment of
//! its own, of a fixed size, for all processes.
//!
//! A lock that nobody waits for costs a count and no message.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64};

pub const ENTRY_BITS: u32 = 18;
pub const QUEUE_BITS: u32 = 14;
/// Of one thread's locks, those that a wait tells of.
pub const MOST_HOLDS: usize = 16;

/// What is asked of a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Sort {
    Mutex = 0,
    Writer = 1,
    Reader = 2,
    Spinlock = 3,
    Semaphore = 4,
    Barrier = 5,
    Condition = 6,
    Futex = 7,
}

impl Sort {
    pub const ALL: [Self; 8] = {
        use Sort::*;
        [Mutex, Writer, Reader, Spinlock, Semaphore, Barrier, Condition, Futex]
    };

    /// Readers and writers ask for one lock.
    #[inline(always)]
    pub fn family(self) -> Self {
        if matches!(self, Self::Reader) { Self::Writer } else { self }
    }
}

/// The body of each starts with a stamp or 0, a lock's address, its [`Sort`], and [`flag`]s. More
/// words follow as said here, and last of all a stack.
pub mod step {
    /// The lock has taken an entry. Words: its index, its key, and the counts that it had.
    pub const NEW: u16 = 0;
    /// Words: the lock's queue; its owner's tid, or a condition's mutex, or the lock and the return
    /// address of the last hooked slow path; and a count of locks held, each with its sort.
    pub const WAIT: u16 = 1;
    /// A word: an [`super::outcome`]. It has no stack.
    pub const DONE: u16 = 2;
    /// The stamp is when the hold began. Words: the return address, stack pointer and frame pointer
    /// of the call that took the lock, and the stack pointer of this one.
    pub const RELEASE: u16 = 3;
    /// Of a condition. It has no stack.
    pub const SIGNAL: u16 = 4;
    /// In place of the lock is a function that may sleep.
    pub const CALL: u16 = 5;
    /// From that function. It has no stack.
    pub const RETURN: u16 = 6;
}

pub mod flag {
    /// Other processes may have it too, at other addresses.
    pub const SHARED: u64 = 1;
    /// It is being initialised.
    pub const MADE: u64 = 2;
    /// The wait has a deadline.
    pub const TIMED: u64 = 4;
    /// The thread that releases it is the one that took it.
    pub const OWN: u64 = 8;
    /// The signal is for every waiter.
    pub const ALL: u64 = 16;
}

pub mod outcome {
    pub const TAKEN: u64 = 0;
    pub const GAVE_UP: u64 = 1;
    /// The call did not wait at all.
    pub const REFUSED: u64 = 2;
}

#[repr(C, align(32))]
pub struct Entry {
    /// It stands for a process, an address and a family. 0 while the entry is free.
    pub key: AtomicU64,
    /// Not zero if the lock carries a tag, by whose absence a successor is known.
    pub is_tagged: AtomicU64,
    /// How often it was taken: by anybody but readers, and by them.
    pub counts: [AtomicU64; 2],
}

impl Entry {
    /// Set in the key of a lock that has been destroyed.
    pub const GONE: u64 = 1;
}

/// Locks may share one, which only costs some messages that nobody needs.
#[repr(C, align(16))]
pub struct Queue {
    /// How many threads wait, with the two bits below. Holders tell of releases unless it is 0.
    pub state: AtomicU32,
    /// For a condition: how many of its waiters have been signalled, and their mutex's queue.
    pub signalled: AtomicU32,
    pub mutex: AtomicU32,
}

impl Queue {
    /// A wait has begun since the last release that was told.
    pub const RELEASE_OWED: u32 = 1 << 31;
    /// Threads that a condition has woken are after this mutex.
    pub const WANTED_BY_SIGNALLED: u32 = 1 << 30;
    pub const WAITERS: u32 = Self::WANTED_BY_SIGNALLED - 1;

    pub fn join(&self) {
        self.state.update(SeqCst, Relaxed, |state| state.wrapping_add(1) | Self::RELEASE_OWED);
    }

    /// The recorder does this for a thread that ended while it waited.
    pub fn leave(&self, is_release_owed: bool) {
        self.state.update(Relaxed, Relaxed, |state| match state & Self::WAITERS {
            0 => state,
            1 if !is_release_owed => state & Self::WANTED_BY_SIGNALLED,
            _ => state - 1,
        });
    }
}

#[repr(C)]
pub struct Locks {
    pub entries: [Entry; 1 << ENTRY_BITS],
    pub queues: [Queue; 1 << QUEUE_BITS],
}

impl Locks {
    #[inline(always)]
    pub fn entry(&self, index: usize) -> &Entry {
        &self.entries[index % self.entries.len()]
    }

    #[inline(always)]
    pub fn queue(&self, index: u32) -> &Queue {
        &self.queues[index as usize % self.queues.len()]
    }
}
