//! Finds a lock's entry and its queue.

use super::{LockTracker, is_glibc};
use crate::thread;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::locks::{ENTRY_BITS, Entry, LockType, QUEUE_BITS, flag};
use tracewright_channel::waits::WaitStep;

/// A lock's entry is among this many, from the one that its key hashes to.
const WINDOW: usize = 8;

/// The indices of 32-bit words in libc's locks.
mod word {
    const IS_WIDE: bool = usize::BITS == 64;
    /// glibc uses this one only in recursive mutexes.
    pub const TAG: usize = 1;
    pub const OWNER: usize = 2;
    pub const KIND: usize = if IS_WIDE { 4 } else { 3 };
    pub const SHARED_BARRIER: usize = 3;
    pub const SHARED_SEMAPHORE: usize = if IS_WIDE { 2 } else { 1 };
    pub const MUSL_PRIVATE_SEMAPHORE: usize = 2;
    pub const SHARED_RWLOCK: (usize, u32) = if IS_WIDE { (7, !0) } else { (6, 0xff00) };
}
const ROBUST: u32 = 16;
const SHARED: u32 = 128;

#[derive(Clone, Copy)]
pub struct Lock {
    pub address: usize,
    pub lock_type: LockType,
}

#[inline(always)]
fn hash(key: u64) -> u64 {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline(always)]
fn queue_for(key: u64) -> u32 {
    (hash(key) >> (64 - QUEUE_BITS)) as u32
}

impl Lock {
    #[inline(always)]
    fn word(self, index: usize) -> &'static AtomicU32 {
        // SAFETY: each caller names a word within its sort of lock, which the program is using.
        unsafe { AtomicU32::from_ptr((self.address as *mut u32).add(index)) }
    }

    #[inline(always)]
    fn key(self, salt: u64) -> u64 {
        ((self.address as u64) << 4 | (self.lock_type.family() as u64) << 1) ^ salt
    }

    /// Returns glibc's `__kind` of a mutex, or 0 for other locks. musl has a zero there.
    #[inline(always)]
    fn mutex_kind(self) -> u32 {
        if self.lock_type == LockType::Mutex { self.word(word::KIND).load(Relaxed) } else { 0 }
    }

    #[inline(always)]
    pub fn is_robust(self) -> bool {
        self.mutex_kind() & ROBUST != 0
    }

    #[inline(always)]
    pub fn shared_flag(self) -> u64 {
        let (index, mask) = word::SHARED_RWLOCK;
        let is_shared = match self.lock_type {
            LockType::Reader | LockType::Writer => self.word(index).load(Relaxed) & mask != 0,
            LockType::Semaphore if is_glibc() => {
                self.word(word::SHARED_SEMAPHORE).load(Relaxed) != 0
            }
            LockType::Semaphore => self.word(word::MUSL_PRIVATE_SEMAPHORE).load(Relaxed) == 0,
            LockType::Barrier => is_glibc() && self.word(word::SHARED_BARRIER).load(Relaxed) != 0,
            _ => self.mutex_kind() & SHARED != 0,
        };
        if is_shared { flag::SHARED } else { 0 }
    }

    #[inline(always)]
    fn has(self, entry: &Entry, key: u64) -> bool {
        entry.key.load(Relaxed) == key
            && (self.lock_type != LockType::Mutex
                || self.word(word::TAG).load(Relaxed) != 0
                || entry.is_tagged.load(Relaxed) == 0)
    }

    /// Returns the holder's tid, or 0 if it is not known.
    pub fn owner(self) -> u32 {
        let has_one = self.lock_type == LockType::Mutex && is_glibc();
        if has_one { self.word(word::OWNER).load(Relaxed) } else { 0 }
    }
}

impl LockTracker {
    #[inline(always)]
    fn key(self, lock: Lock) -> u64 {
        let salt = match self.process.identity.lock_salt.load(Relaxed) {
            0 => self.first_salt(),
            salt => salt,
        };
        lock.key(salt)
    }

    #[cold]
    fn first_salt(self) -> u64 {
        let process = self.process;
        let thread = thread::current();
        thread.ensure_initialized(process);
        let seed = thread.stamp(process) ^ u64::from(thread.owner.get().pid) << 40;
        let salt = (hash(seed) | 1 << 63) & !Entry::DESTROYED;
        process.identity.lock_salt.compare_exchange(0, salt, Relaxed, Relaxed).err().unwrap_or(salt)
    }

    /// Returns the index of a lock's queue. A lock that processes share is known by its offset in a
    /// page, since only that is the same wherever it is mapped.
    #[inline(always)]
    pub fn queue_of(self, lock: Lock, flags: u64) -> u32 {
        let key =
            if flags & flag::SHARED == 0 { self.key(lock) } else { lock.address as u64 % 4096 };
        queue_for(key)
    }

    #[inline(always)]
    fn window(self, key: u64) -> impl Iterator<Item = (usize, &'static Entry)> {
        let first = (hash(key) >> (64 - ENTRY_BITS)) as usize;
        (first..first + WINDOW).map(move |index| (index, self.locks.entry(index)))
    }

    /// The fast path, which makes no call: returns the entry and the queue of a private lock, if
    /// the entry is the first that its key hashes to.
    #[inline(always)]
    pub fn find_in_first_place(self, lock: Lock) -> Option<(&'static Entry, u32)> {
        let key = lock.key(self.process.identity.lock_salt.load(Relaxed));
        let (_, entry) = self.window(key).next()?;
        (lock.has(entry, key) && lock.shared_flag() == 0).then(|| (entry, queue_for(key)))
    }

    /// Returns a lock's entry, and registers a lock that has none.
    pub fn entry_of(self, lock: Lock) -> &'static Entry {
        let key = self.key(lock);
        match self.window(key).find(|(_, entry)| lock.has(entry, key)) {
            Some((_, entry)) => entry,
            None => self.register(lock, 0),
        }
    }

    /// Returns a lock an entry and reports it. It takes that of an earlier lock at the same
    /// address, or an unused one, or else evicts another lock.
    #[inline(never)]
    pub fn register(self, lock: Lock, flags: u64) -> &'static Entry {
        let key = self.key(lock);
        let eviction_cost = |&(index, entry): &(usize, &Entry)| match entry.key.load(Relaxed) {
            found if found & !Entry::DESTROYED == key => (0, 0),
            found if found == 0 || found & Entry::DESTROYED != 0 => (1, 0),
            found => (2, hash(found ^ key ^ index as u64)),
        };
        let (index, entry) =
            self.window(key).min_by_key(eviction_cost).unwrap_or((0, self.locks.entry(0)));
        // No call tells when a `std::mutex` comes or goes, but a new one is all zeros.
        let is_tagged = lock.lock_type == LockType::Mutex
            && flags & flag::MADE == 0
            && is_glibc()
            && lock.mutex_kind() == 0;
        if is_tagged {
            lock.word(word::TAG).store(1, Relaxed);
        }
        entry.is_tagged.store(is_tagged.into(), Relaxed);
        let [previous_count, previous_reader_count] =
            entry.counts.each_ref().map(|count| count.swap(0, Relaxed));
        entry.key.store(key, Relaxed);
        let index = (index % self.locks.entries.len()) as u64;
        let step = WaitStep::New { entry: index, key, previous_count, previous_reader_count };
        self.report(step, 0, lock, flags | lock.shared_flag());
        entry
    }

    pub fn forget(self, lock: Lock) {
        let key = self.key(lock);
        for (_, entry) in self.window(key) {
            let _ = entry.key.compare_exchange(key, key | Entry::DESTROYED, Relaxed, Relaxed);
        }
    }
}
