//! The live blocks of one process, and those that it had at its peak.

use rustc_hash::FxHashMap;
use tracewright_recording::{AddressMap, Block, Pool, Record, StackId};

/// A live block. There may be many millions, so it is small.
#[derive(Clone, Copy)]
pub struct Entry {
    pub size: u64,
    pub time: u64,
    /// It counts the process's allocations, from 1.
    serial: u64,
    /// The stack's id, or [`Entry::NOT_SELECTED`].
    stack: u32,
    pub tid: u32,
}

impl Entry {
    const NOT_SELECTED: u32 = u32::MAX;

    #[inline(always)]
    pub fn new(record: &Record, size: u64, stack: Option<StackId>) -> Self {
        let stack = stack.map_or(Self::NOT_SELECTED, |stack| stack.0);
        Self { size, time: record.time, serial: 0, stack, tid: record.thread.tid }
    }

    /// `None` if the block is not selected.
    #[inline(always)]
    pub fn stack(&self) -> Option<StackId> {
        (self.stack != Self::NOT_SELECTED).then_some(StackId(self.stack))
    }
}

/// The state after one allocation.
#[derive(Clone, Copy, Default)]
struct Moment {
    serial: u64,
    time: u64,
    tid: u32,
}

#[derive(Default)]
pub struct Book {
    /// The newest block is often freed next, and then never has to enter the table.
    newest: Option<(u64, Entry)>,
    older: AddressMap<Entry>,
    /// The bytes that the live blocks stand for.
    pub total: u64,
    latest: Moment,
    /// The serial number of each other thread's latest allocation.
    latest_of_others: FxHashMap<u32, u64>,
    peak: Moment,
    peak_total: u64,
    /// The selected blocks that were live at the peak, and are no longer.
    freed_since_peak: Vec<Entry>,
}

impl Book {
    #[inline(always)]
    pub fn note_latest(&mut self, entry: &Entry) {
        if entry.tid != self.latest.tid {
            self.latest_of_others.insert(self.latest.tid, self.latest.serial);
        }
        self.latest = Moment { serial: self.latest.serial + 1, time: entry.time, tid: entry.tid };
    }

    #[inline(always)]
    pub fn insert(&mut self, address: u64, entry: Entry, bytes: u64) {
        self.note_latest(&entry);
        let serial = self.latest.serial;
        self.total = self.total.saturating_add(bytes);
        if let Some((address, entry)) = self.newest.replace((address, Entry { serial, ..entry })) {
            self.older.insert(address, entry);
        }
    }

    /// The total is highest just before it falls, or at the end, so this is asked only then.
    #[inline(always)]
    pub fn consider_peak(&mut self) {
        if self.total > self.peak_total {
            self.peak_total = self.total;
            self.peak = self.latest;
            self.freed_since_peak.clear();
        }
    }

    /// Returns the block, and whether it is its thread's latest.
    #[inline(always)]
    pub fn remove(&mut self, address: u64, bytes: u64) -> Option<(Entry, bool)> {
        let entry = match self.newest.take_if(|it| it.0 == address) {
            Some((_, entry)) => entry,
            None => self.older.remove(&address)?,
        };
        self.total = self.total.saturating_sub(bytes);
        if entry.serial <= self.peak.serial && entry.stack().is_some() {
            self.freed_since_peak.push(entry);
        }
        let is_latest = match entry.tid == self.latest.tid {
            true => entry.serial == self.latest.serial,
            false => self.latest_of_others.get(&entry.tid) == Some(&entry.serial),
        };
        Some((entry, is_latest))
    }

    /// After this, no block is its thread's latest.
    pub fn forget_threads(&mut self) {
        self.latest.tid = 0;
        self.latest_of_others.clear();
    }

    fn by_address(&self) -> impl Iterator<Item = (&u64, &Entry)> {
        self.older.iter().chain(self.newest.iter().map(|(address, entry)| (address, entry)))
    }

    pub fn live(&self) -> impl Iterator<Item = &Entry> {
        self.by_address().map(|(_, entry)| entry)
    }

    pub fn blocks(&self, pool: Pool) -> impl Iterator<Item = Block> {
        self.by_address().map(move |(&address, entry)| Block { pool, address, size: entry.size })
    }

    pub fn at_peak(&self) -> impl Iterator<Item = &Entry> {
        self.live().filter(|entry| entry.serial <= self.peak.serial).chain(&self.freed_since_peak)
    }

    /// The peak's time and its total.
    pub fn peak(&self) -> (u64, u64) {
        (self.peak.time, self.peak_total)
    }
}
