//! A table of requests and answers. A process adds a description of a tracepoint or a module, and
//! the recorder answers with a switch and a filter, or with a plan.
//!
//! It is apart from the pool, so that no loss of data can cost a definition. All processes share
//! it, so that only the first with a given description waits for an answer.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// How many descriptions the catalog can hold. An id is an index below this.
pub const ENTRIES: usize = 1 << 16;
/// The bytes for all descriptions and answers together.
const HEAP: usize = 64 << 20;
/// How many entries a search of the hash table looks at.
const MAX_PROBES: usize = 1024;

const DESCRIBED: u8 = 1;
const ANSWERED: u8 = 2;

#[repr(C)]
struct Entry {
    /// The hash of the description, or 0 while the entry is free.
    hash: AtomicU64,
    /// Where the description is in the heap: its offset in the high half, and its length in the
    /// low.
    description: AtomicU64,
    /// Where the answer is, in the same form.
    filter: AtomicU64,
}

/// A hash table without locks, which only grows.
#[repr(C, align(64))]
pub struct Catalog {
    /// It goes up after each new description, so the recorder searches only when there may be one.
    pub questions: AtomicU32,
    /// A futex that goes up after the recorder has answered. Processes wait on it.
    pub answers: AtomicU32,
    heap_used: AtomicU64,
    /// For each id, a word that is not zero while the tracepoint is on. Sites read it directly.
    pub switches: [AtomicU32; ENTRIES],
    /// For each id, 0, `DESCRIBED` or `ANSWERED`.
    states: [AtomicU8; ENTRIES],
    entries: [Entry; ENTRIES],
    heap: [AtomicU8; HEAP],
}

/// A function that passes a text to its argument piece by piece, the same each time it is called.
/// It spares the agent a buffer to join the pieces in.
pub type TextPieces<'a> = &'a dyn Fn(&mut dyn FnMut(&[u8]));

impl Catalog {
    /// Finds or adds a description and returns its id, or `None` if there is no room.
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

    /// Copies a text into the heap, and returns its offset and length as an [`Entry`] holds them.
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

    /// Returns whether the recorder has dealt with the description.
    pub fn is_answered(&self, id: u16) -> bool {
        self.states[usize::from(id)].load(Acquire) == ANSWERED
    }

    /// Returns the recorder's answer: a tracepoint's filter as bytecode, or a module's plan. It is
    /// empty if there is none.
    #[inline]
    pub fn filter(&self, id: u16) -> &[AtomicU8] {
        self.stored(&self.entries[usize::from(id)].filter)
    }

    /// Lists the id and the bytes of each description that still needs an answer.
    pub fn unanswered(&self) -> impl Iterator<Item = (u16, &[AtomicU8])> {
        let ids = (0..ENTRIES).filter(|&id| self.states[id].load(Acquire) == DESCRIBED);
        ids.map(|id| (id as u16, self.stored(&self.entries[id].description)))
    }

    /// Stores what [`Self::filter`] will return. Returns false if the heap has no room.
    pub fn set_filter(&self, id: u16, bytecode: &[u8]) -> bool {
        let place = self.store(&|put| put(bytecode));
        place.inspect(|&place| self.entries[usize::from(id)].filter.store(place, Release)).is_some()
    }

    /// Turns a tracepoint on or off in all processes.
    pub fn switch(&self, id: u16, is_on: bool) {
        // The ordering makes sure that a site which is on also sees its filter.
        self.switches[usize::from(id)].store(is_on.into(), SeqCst);
    }

    /// Marks a description as answered. Waiting processes still have to be woken on `answers`.
    pub fn answer(&self, id: u16) {
        self.states[usize::from(id)].store(ANSWERED, Release);
    }

    /// Turns every tracepoint off, when the recording has ended.
    pub fn switch_all_off(&self) {
        let on = self.switches.iter().filter(|switch| switch.load(Relaxed) != 0);
        on.for_each(|switch| switch.store(0, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    extern crate std;
    use std::boxed::Box;
    use std::vec::Vec;

    fn empty() -> Box<Catalog> {
        // SAFETY: a catalog is all atomics, for which zeros are valid.
        unsafe { Box::new_zeroed().assume_init() }
    }

    fn bytes(cells: &[AtomicU8]) -> Vec<u8> {
        cells.iter().map(|cell| cell.load(Relaxed)).collect()
    }

    #[test]
    fn a_description_has_one_id_however_it_is_cut_into_pieces() {
        let catalog = empty();
        let id = catalog.describe(&|put| put(b"shop.order")).unwrap();
        let in_pieces = catalog.describe(&|put| {
            put(b"shop");
            put(b".order");
        });
        assert_eq!(in_pieces, Some(id));
        assert_eq!(catalog.questions.load(Relaxed), 1);
        assert_ne!(catalog.describe(&|put| put(b"shop.refund")).unwrap(), id);
    }

    #[test]
    fn a_description_is_listed_until_it_is_answered() {
        let catalog = empty();
        let id = catalog.describe(&|put| put(b"shop.order")).unwrap();
        let listed: Vec<_> = catalog.unanswered().map(|(id, text)| (id, bytes(text))).collect();
        assert_eq!(listed, [(id, b"shop.order".to_vec())]);
        assert!(catalog.set_filter(id, b"code"));
        assert!(!catalog.is_answered(id));
        catalog.answer(id);
        assert!(catalog.is_answered(id));
        assert_eq!(catalog.unanswered().count(), 0);
        assert_eq!(bytes(catalog.filter(id)), b"code");
    }
}
