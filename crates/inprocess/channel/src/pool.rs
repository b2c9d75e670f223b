//! The pool of chunks that threads write into.
//!
//! A writer has a slot, and claims one chunk at a time. What it commits is visible at once, so
//! its death loses nothing. The recorder frees a chunk when its writer calls it full, or takes it
//! back from a writer that is idle. That needs no atomic exchange on the writer's hot path:
//!
//! ```text
//! writer                              recorder
//! slot.writing = claim                chunk.state = revoked
//! light barrier                       heavy barrier
//! write if chunk.state == claim       free if slot.writing != claim
//! ```

use crate::sync::{AtomicU32, AtomicU64, light_barrier};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

pub const MAX_SLOTS: usize = 1 << SLOT_BITS;
const SLOT_BITS: u32 = 16;
const FREE: u64 = 0;
const FULL: u64 = 1;
const REVOKED: u64 = 2;

/// One use of one chunk: a ticket that is never reused, and the writer's slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim(u64);

impl Claim {
    pub fn slot(self) -> usize {
        (self.0 >> 2) as usize % MAX_SLOTS
    }

    pub fn ticket(self) -> u64 {
        self.0 >> (SLOT_BITS + 2)
    }
}

#[derive(Default)]
#[repr(C, align(64))]
pub struct Counters {
    /// The last ticket that was taken.
    pub tickets: AtomicU64,
    pub slots_taken: AtomicU32,
    /// Goes up when chunks are freed. Writers with no room wait on it.
    pub freed: AtomicU32,
    pub waiters: AtomicU32,
}

#[derive(Default)]
#[repr(C, align(64))]
pub struct Chunk {
    /// `FREE`, or a claim, which may be marked `FULL` or `REVOKED`.
    state: AtomicU64,
    committed: AtomicU32,
    /// Not zero if it starts with more of a message that the writer's previous chunk began.
    pub continues: AtomicU32,
    /// The slot's `lost` and `gap_start` when the chunk was claimed.
    pub lost_before: AtomicU64,
    pub gap_start: AtomicU64,
}

#[derive(Default)]
#[repr(C, align(64))]
pub struct Slot {
    /// The pid in the high half and the tid in the low, or 0 while the slot is free.
    pub owner: AtomicU64,
    writing: AtomicU64,
    /// All the events that the writer has dropped, and the stamp at which it last began to.
    pub lost: AtomicU64,
    pub gap_start: AtomicU64,
    pub comm: [AtomicU64; 2],
    /// Not zero if `owner` is numbered as in another pid namespace.
    pub is_foreign: AtomicU32,
    /// Of the stack that the thread began with.
    pub stack_top: AtomicU64,
}

impl Slot {
    /// For the agent's assembly, as are the offsets in a chunk.
    pub const WRITING: usize = core::mem::offset_of!(Self, writing);

    /// Says whether the chunk is still the writer's. Either way, [`Slot::end`] has to follow.
    #[inline(always)]
    pub fn begin(&self, chunk: &Chunk, claim: Claim) -> bool {
        // Release: a recorder that sees the new claim also sees the commits under the old one.
        self.writing.store(claim.0, Release);
        light_barrier();
        chunk.state.load(Relaxed) == claim.0
    }

    #[inline(always)]
    pub fn end(&self) {
        // Release: the commit is visible before the chunk can be freed.
        self.writing.store(0, Release);
    }

    pub fn is_writing(&self, claim: Claim) -> bool {
        self.writing.load(Acquire) == claim.0
    }

    /// For the recorder, once the writer is dead and has no chunks.
    pub fn free(&self) {
        self.lost.store(0, Relaxed);
        self.owner.store(0, Release);
    }
}

impl Chunk {
    pub const STATE: usize = core::mem::offset_of!(Self, state);
    pub const COMMITTED: usize = core::mem::offset_of!(Self, committed);

    /// The first `length` bytes are whole.
    #[inline(always)]
    pub fn commit(&self, length: u32) {
        self.committed.store(length, Release);
    }

    /// Gives the chunk up, unless the recorder has taken it back already.
    pub fn close(&self, claim: Claim) {
        let _ = self.state.compare_exchange(claim.0, claim.0 | FULL, Release, Relaxed);
    }
}

/// What the recorder sees of a claimed chunk.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub committed: u32,
    /// Nothing more will be committed.
    pub is_final: bool,
    /// The writer may have read the clock for a message that is not yet committed.
    pub is_writing: bool,
}

#[derive(Clone, Copy)]
pub struct Pool<'a> {
    pub counters: &'a Counters,
    pub chunks: &'a [Chunk],
    pub slots: &'a [Slot],
}

impl Pool<'_> {
    pub fn take_slot(&self, owner: u64) -> Option<usize> {
        self.slots.iter().find_map(|_| {
            let index = self.counters.slots_taken.fetch_add(1, Relaxed) as usize % self.slots.len();
            self.slots[index].owner.compare_exchange(0, owner, Acquire, Relaxed).ok().map(|_| index)
        })
    }

    pub fn index_of(&self, slot: &Slot) -> usize {
        (core::ptr::from_ref(slot).addr() - self.slots.as_ptr().addr()) / size_of::<Slot>()
    }

    /// Takes a free chunk, and leaves the slot as [`Slot::begin`] would.
    pub fn claim(&self, slot: usize) -> Option<(usize, Claim)> {
        // AcqRel: a recorder that sees this ticket also sees the writer's earlier chunks.
        let ticket = self.counters.tickets.fetch_add(1, AcqRel) + 1;
        let claim = Claim((ticket << SLOT_BITS | slot as u64) << 2);
        let slot = self.slots.get(slot)?;
        slot.writing.store(claim.0, Release);
        let count = self.chunks.len();
        let index = (0..count).map(|step| (ticket as usize + step) % count).find(|&index| {
            let state = &self.chunks[index].state;
            state.load(Relaxed) == FREE
                && state.compare_exchange(FREE, claim.0, SeqCst, Relaxed).is_ok()
        });
        if index.is_none() {
            slot.end();
        }
        Some((index?, claim))
    }

    /// The claimed chunks. Read in the order of their claims, each writer's messages are in the
    /// order written: a claim that is made during the scan is left for the next.
    pub fn claimed(&self) -> impl Iterator<Item = (Claim, usize)> {
        let last_ticket = self.counters.tickets.load(Acquire);
        self.chunks.iter().enumerate().filter_map(move |(index, chunk)| {
            let state = chunk.state.load(Acquire);
            let claim = Claim(state & !(FULL | REVOKED));
            (state != FREE && claim.ticket() <= last_ticket).then_some((claim, index))
        })
    }

    pub fn progress(&self, index: usize, claim: Claim) -> Progress {
        let state = self.chunks[index].state.load(Acquire);
        let is_writing = self.slots.get(claim.slot()).is_some_and(|slot| slot.is_writing(claim));
        let is_final = state & FULL != 0 || (state & REVOKED != 0 && !is_writing);
        Progress { committed: self.chunks[index].committed.load(Acquire), is_final, is_writing }
    }

    /// Takes chunks back. `heavy_barrier` makes every writer's light barrier a full one.
    pub fn revoke(
        &self,
        chunks: impl Iterator<Item = (Claim, usize)>,
        heavy_barrier: impl FnOnce(),
    ) {
        for (claim, index) in chunks {
            let state = &self.chunks[index].state;
            let _ = state.compare_exchange(claim.0, claim.0 | REVOKED, SeqCst, Relaxed);
        }
        heavy_barrier();
    }

    /// For a chunk that is final and has been read, or whose writer is dead.
    pub fn free(&self, index: usize) {
        self.chunks[index].committed.store(0, Relaxed);
        // Release: we have finished reading what its next writer overwrites.
        self.chunks[index].state.store(FREE, Release);
    }

    /// Whether a chunk holds a claim that nobody can have made.
    pub fn is_forged(&self, index: usize) -> bool {
        let claim = Claim(self.chunks[index].state.load(Acquire));
        claim.ticket() > self.counters.tickets.load(Acquire)
    }
}
