//! The tracepoints that any process has described, and the recorder's answer for each.
//!
//! It is apart from the pool, so that no loss of data can cost a definition. It is shared, so that
//! only the first process with a tracepoint waits for an answer.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

pub const ENTRIES: usize = 1 << 16;
const HEAP: usize = 64 << 20;
const MAX_PROBES: usize = 1024;

const DESCRIBED: u8 = 1;
const ANSWERED: u8 = 2;

#[repr(C)]
struct Entry {
    hash: AtomicU64,
    /// Each is an offset in the heap in its high half, and a length in its low.
    description: AtomicU64,
    filter: AtomicU64,
}

#[repr(C, align(64))]
pub struct Catalog {
    /// Goes up after each new description.
    pub questions: AtomicU32,
    /// Goes up after answers. Processes wait on it.
    pub answers: AtomicU32,
    heap_used: AtomicU64,
    /// Sites read these, and are on when theirs is not zero.
    pub switches: [AtomicU32; ENTRIES],
    states: [AtomicU8; ENTRIES],
    entries: [Entry; ENTRIES],
    heap: [AtomicU8; HEAP],
}

/// Text that can be gone through more than once, a piece at a time.
pub type TextPieces<'a> = &'a dyn Fn(&mut dyn FnMut(&[u8]));

impl Catalog {
    /// Finds or adds a description. None if there is no room.
    pub fn describe(&self, description: TextPieces) -> Option<u16> {
        let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
        description(&mut |piece| {
            for &byte in piece {
                hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            }
        });
        let start = (hash ^ hash >> 32) as usize;
        let hash = hash.max(1);
        let id = (0..MAX_PROBES).map(|step| start.wrapping_add(step) % ENTRIES).find(|&id| {
            let found = self.entries[id].hash.compare_exchange(0, hash, Relaxed, Relaxed);
            found.is_ok() || found == Err(hash)
        })?;
        // Whoever added the hash may have died since, so anyone may go on to describe it.
        if self.states[id].load(Acquire) == 0 {
            self.entries[id].description.store(self.store(description)?, Release);
            let _ = self.states[id].compare_exchange(0, DESCRIBED, Release, Relaxed);
            self.questions.fetch_add(1, SeqCst);
        }
        Some(id as u16)
    }

    fn store(&self, text: TextPieces) -> Option<u64> {
        let mut length = 0;
        text(&mut |piece| length += piece.len() as u64);
        let offset = self.heap_used.fetch_add(length, Relaxed);
        let mut cells =
            self.heap.get(offset as usize..offset.checked_add(length)? as usize)?.iter();
        text(&mut |piece| {
            piece.iter().zip(&mut cells).for_each(|(&byte, cell)| cell.store(byte, Relaxed))
        });
        Some(offset << 32 | length)
    }

    fn stored(&self, place: &AtomicU64) -> &[AtomicU8] {
        let place = place.load(Acquire);
        let range: Range<usize> =
            (place >> 32) as usize..((place >> 32) + (place & 0xffff_ffff)) as usize;
        self.heap.get(range).unwrap_or_default()
    }

    pub fn is_answered(&self, id: u16) -> bool {
        self.states[usize::from(id)].load(Acquire) == ANSWERED
    }

    /// The bytecode that an event has to pass. Empty if it need not.
    #[inline]
    pub fn filter(&self, id: u16) -> &[AtomicU8] {
        self.stored(&self.entries[usize::from(id)].filter)
    }

    pub fn unanswered(&self) -> impl Iterator<Item = (u16, &[AtomicU8])> {
        let ids = (0..ENTRIES).filter(|&id| self.states[id].load(Acquire) == DESCRIBED);
        ids.map(|id| (id as u16, self.stored(&self.entries[id].description)))
    }

    /// Says whether there was room.
    pub fn set_filter(&self, id: u16, bytecode: &[u8]) -> bool {
        let place = self.store(&|put| put(bytecode));
        place.inspect(|&place| self.entries[usize::from(id)].filter.store(place, Release)).is_some()
    }

    pub fn switch(&self, id: u16, is_on: bool) {
        // A site that is on finds its filter.
        self.switches[usize::from(id)].store(is_on.into(), SeqCst);
    }

    pub fn answer(&self, id: u16) {
        self.states[usize::from(id)].store(ANSWERED, Release);
    }

    pub fn switch_all_off(&self) {
        let on = self.switches.iter().filter(|switch| switch.load(Relaxed) != 0);
        on.for_each(|switch| switch.store(0, Relaxed));
    }
}
