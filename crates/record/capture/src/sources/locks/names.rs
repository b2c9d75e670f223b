//! Which lock is at which address, where it came from, and how often it has been taken.
//!
//! It mirrors the agent's table, and so is no larger.

use crate::agent::wait_message::WaitMessage;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::atomic::Ordering::Relaxed;
use tracewright_abi::RuntimeAddress;
use tracewright_channel::locks::{Entry, LockType, Locks, flag};
use tracewright_channel::waits::WaitStep;
use tracewright_ingest::Converter;
use tracewright_recording::{Body, Lock, LockKind, Origin, Record, StackId, Thread, Writer};

/// How many origins of futexes and shared locks are kept. Their ends are not seen, so at this many
/// all are forgotten.
const MAX_REMEMBERED: usize = 1 << 17;

/// A lock, for as long as it lives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Private { pid: u32, address: u64, family: LockType },
    Shared { file: u64, offset: u64 },
}

impl Key {
    pub fn private(pid: u32, address: u64, lock_type: LockType) -> Self {
        Self::Private { pid, address, family: lock_type.family() }
    }

    pub fn of(pid: u32, message: &WaitMessage) -> Self {
        message
            .shared
            .map_or(Self::private(pid, message.address, message.lock_type), |(file, offset)| {
                Self::Shared { file, offset }
            })
    }
}

pub fn kind_of(lock_type: LockType) -> LockKind {
    match lock_type {
        LockType::Mutex => LockKind::Mutex,
        LockType::Writer => LockKind::Writer,
        LockType::Reader => LockKind::Reader,
        LockType::Spinlock => LockKind::Spinlock,
        LockType::Semaphore => LockKind::Semaphore,
        LockType::Barrier => LockKind::Barrier,
        LockType::Condition => LockKind::Condition,
        LockType::Futex => LockKind::Futex,
    }
}

/// The lock that has an entry of the agent's table.
struct TrackedLock {
    pid: u32,
    address: u64,
    family: LockType,
    key: Key,
    /// The key in that entry, which changes when another lock takes it over.
    entry_key: u64,
    origin: Origin,
    since: u64,
    /// How much of the entry's counts has been collected, in the order of [`Entry::counts`].
    taken: [u64; 2],
}

#[derive(Default)]
struct Process {
    /// The parent's pid, and the time of the fork.
    parent: Option<(u32, u64)>,
    entries: FxHashSet<usize>,
    /// The newest entry for each lock.
    newest: FxHashMap<(u64, LockType), usize>,
    unwritten: FxHashMap<Lock, u64>,
}

pub struct Names {
    table: &'static Locks,
    tracked_locks: FxHashMap<usize, TrackedLock>,
    processes: FxHashMap<u32, Process>,
    remembered: FxHashMap<Key, Origin>,
}

impl TrackedLock {
    fn take_counts(&mut self, counts: [u64; 2], unwritten: &mut FxHashMap<Lock, u64>) {
        for ((count, taken), lock_type) in
            counts.into_iter().zip(&mut self.taken).zip([self.family, LockType::Reader])
        {
            if count > *taken {
                let sum = unwritten
                    .entry(Lock { kind: kind_of(lock_type), origin: self.origin })
                    .or_default();
                *sum = sum.saturating_add(count - std::mem::replace(taken, count));
            }
        }
    }
}

impl Names {
    pub fn new(table: &'static Locks) -> Self {
        Self {
            table,
            tracked_locks: FxHashMap::default(),
            processes: FxHashMap::default(),
            remembered: FxHashMap::default(),
        }
    }

    pub fn fork(&mut self, time: u64, pid: u32, parent: u32) {
        self.processes.entry(pid).or_default().parent = Some((parent, time));
    }

    fn tracked(&self, pid: u32, address: u64, lock_type: LockType) -> Option<&TrackedLock> {
        self.tracked_locks
            .get(self.processes.get(&pid)?.newest.get(&(address, lock_type.family()))?)
    }

    pub fn key(&self, pid: u32, address: u64, lock_type: LockType) -> Key {
        self.tracked(pid, address, lock_type)
            .map_or(Key::private(pid, address, lock_type), |tracked| tracked.key)
    }

    /// For a lock that a thread with that stack is waiting for.
    pub fn origin(
        &mut self,
        pid: u32,
        (address, lock_type): (u64, LockType),
        key: Key,
        stack: StackId,
        converter: &mut Converter,
    ) -> Origin {
        let known = self.tracked(pid, address, lock_type).map(|tracked| tracked.origin);
        known.or_else(|| self.remembered.get(&key).copied()).unwrap_or_else(|| {
            let variable = converter.variable_at(pid, RuntimeAddress(address));
            self.remember(key, variable.map_or(Origin::FirstUsed(stack), Origin::Variable))
        })
    }

    fn remember(&mut self, key: Key, origin: Origin) -> Origin {
        if self.remembered.len() >= MAX_REMEMBERED {
            self.remembered.clear();
        }
        self.remembered.insert(key, origin);
        origin
    }

    /// What this process, its parent before the fork, or one that shares the lock knows of it.
    fn earlier_origin(&self, pid: u32, message: &WaitMessage) -> Option<Origin> {
        let inherited = || {
            let (parent, fork) = self.processes.get(&pid)?.parent?;
            let tracked = self.tracked(parent, message.address, message.lock_type)?;
            (tracked.since < fork && matches!(tracked.origin, Origin::Made(_))).then_some(tracked)
        };
        let known = self
            .tracked(pid, message.address, message.lock_type)
            .or_else(inherited)
            .map(|it| it.origin);
        known.or_else(|| self.remembered.get(&Key::of(pid, message)).copied())
    }

    /// Takes a message that a lock has a new entry in the table, and collects the counts of the old one.
    pub fn enter(&mut self, time: u64, pid: u32, message: &WaitMessage, converter: &mut Converter) {
        let WaitStep::New { entry, key: entry_key, previous_count, previous_reader_count } =
            message.step
        else {
            return;
        };
        let index = entry as usize % self.table.entries.len();
        if let Some(mut old) = self.tracked_locks.remove(&index) {
            let process = self.processes.entry(old.pid).or_default();
            old.take_counts([previous_count, previous_reader_count], &mut process.unwritten);
            process.entries.remove(&index);
            if process.newest.get(&(old.address, old.family)) == Some(&index) {
                process.newest.remove(&(old.address, old.family));
            }
        }
        let address = message.address;
        let family = message.lock_type.family();
        let key = Key::of(pid, message);
        let variable = converter.variable_at(pid, RuntimeAddress(address)).map(Origin::Variable);
        let earlier = || self.earlier_origin(pid, message).filter(|_| !message.has(flag::MADE));
        let origin = variable.or_else(earlier).unwrap_or_else(|| {
            let stack = message.unwind(pid, converter, |_| {});
            if message.has(flag::MADE) { Origin::Made(stack) } else { Origin::FirstUsed(stack) }
        });
        if message.shared.is_some() {
            self.remember(key, origin);
        }
        let process = self.processes.entry(pid).or_default();
        process.entries.insert(index);
        process.newest.insert((address, family), index);
        self.tracked_locks.insert(
            index,
            TrackedLock {
                pid,
                address,
                family,
                key,
                entry_key,
                origin,
                since: time,
                taken: [0; 2],
            },
        );
    }

    pub fn pids(&self) -> Vec<u32> {
        self.processes.keys().copied().collect()
    }

    pub fn write_counts(&mut self, time: u64, pid: u32, writer: &mut Writer) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        for &index in &process.entries {
            let entry = self.table.entry(index);
            let counts = entry.counts.each_ref().map(|count| count.load(Relaxed));
            // Otherwise the message of its successor has the counts.
            let is_there =
                |it: &&mut TrackedLock| entry.key.load(Relaxed) & !Entry::DESTROYED == it.entry_key;
            if let Some(tracked) = self.tracked_locks.get_mut(&index).filter(is_there) {
                tracked.take_counts(counts, &mut process.unwritten);
            }
        }
        for (lock, count) in process.unwritten.drain() {
            let body = Body::Acquired { lock: writer.intern_lock(lock), count };
            writer.record(&Record { time, thread: Thread::main_of(pid), body });
        }
    }

    pub fn end_process(&mut self, time: u64, pid: u32, writer: &mut Writer) {
        self.write_counts(time, pid, writer);
        for index in self.processes.remove(&pid).map(|it| it.entries).unwrap_or_default() {
            if let Some(TrackedLock { entry_key, .. }) = self.tracked_locks.remove(&index) {
                let _ = self.table.entry(index).key.compare_exchange(
                    entry_key,
                    entry_key | Entry::DESTROYED,
                    Relaxed,
                    Relaxed,
                );
            }
        }
        self.remembered.retain(|key, _| !matches!(key, Key::Private { pid: of, .. } if *of == pid));
    }
}
