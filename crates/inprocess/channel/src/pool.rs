//! The pool of chunks that threads write into.
//!
//! A writer has a slot, and claims one chunk at a time. What it commits is visible at once, so
//! its death loses nothing. The recorder frees a chunk when its writer calls it full, or takes it
//! back from a writer that is idle. That needs no atomic exchange on the writer's fast path:
//!
//! ```text
//! writer                              recorder
//! slot.writing = claim                chunk.state = revoked
//! light barrier                       heavy barrier
//! write if chunk.state == claim       free if slot.writing != claim
//! ```

use crate::sync::{AtomicU32, AtomicU64, light_barrier};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

/// How many writers there can be at once, in all processes together.
pub const MAX_SLOTS: usize = 1 << SLOT_BITS;
const SLOT_BITS: u32 = 16;
const FREE: u64 = 0;
const FULL: u64 = 1;
const REVOKED: u64 = 2;

/// One writer's use of one chunk. It holds a ticket that is never reused, and the writer's slot.
/// Claims compare in the order in which they were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim(u64);

impl Claim {
    /// Returns the index of the writer's slot.
    pub fn slot(self) -> usize {
        (self.0 >> 2) as usize % MAX_SLOTS
    }

    /// Returns the claim's serial number, which starts at 1.
    pub fn ticket(self) -> u64 {
        self.0 >> (SLOT_BITS + 2)
    }
}

/// The words that all of a pool's writers share.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Counters {
    /// The last ticket that was taken.
    pub tickets: AtomicU64,
    /// How many attempts to take a slot there have been. Each tries the next slot, wrapping around.
    pub slots_taken: AtomicU32,
    /// A futex that goes up when the recorder frees chunks. Writers with no room wait on it.
    pub freed: AtomicU32,
    /// How many writers are waiting on `freed`.
    pub waiters: AtomicU32,
}

/// The state of one buffer of messages. Its bytes lie elsewhere in the segment.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Chunk {
    /// `FREE`, or a claim, which may be marked `FULL` or `REVOKED`.
    state: AtomicU64,
    /// How many of its bytes the recorder may read.
    committed: AtomicU32,
    /// Not zero if it starts with more of a message that the writer's previous chunk began.
    pub continues: AtomicU32,
    /// The writer's [`Slot::lost`] when it claimed the chunk. It places the loss among the
    /// messages.
    pub lost_before: AtomicU64,
    /// The writer's [`Slot::gap_start`] when it claimed the chunk.
    pub gap_start: AtomicU64,
}

/// The state of one writer. A thread has one, and more if its signal handlers interrupt messages.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Slot {
    /// The pid in the high half and the tid in the low, or 0 while the slot is free.
    pub owner: AtomicU64,
    /// The claim under which the writer is in the middle of a message, or 0.
    writing: AtomicU64,
    /// How many events the writer has dropped in all.
    pub lost: AtomicU64,
    /// The timestamp at which the writer last began to drop events.
    pub gap_start: AtomicU64,
    /// The 16 bytes of the thread's name, padded with zeros.
    pub comm: [AtomicU64; 2],
    /// Not zero if the ids in `owner` are those of another pid namespace than the recorder's.
    pub is_foreign: AtomicU32,
    /// The top address of the stack that the thread began with.
    pub stack_top: AtomicU64,
}

impl Slot {
    /// The offset of the field `writing`, for the agent's assembly.
    pub const WRITING: usize = core::mem::offset_of!(Self, writing);

    /// Starts a message, and returns whether the chunk is still the writer's. Either way,
    /// [`Slot::end`] has to follow.
    #[inline(always)]
    pub fn begin(&self, chunk: &Chunk, claim: Claim) -> bool {
        // Release: a recorder that sees the new claim also sees the commits under the old one.
        self.writing.store(claim.0, Release);
        light_barrier();
        chunk.state.load(Relaxed) == claim.0
    }

    /// Ends a message, after which the recorder may take the chunk back.
    #[inline(always)]
    pub fn end(&self) {
        // Release: the commit is visible before the chunk can be freed.
        self.writing.store(0, Release);
    }

    /// Returns whether the writer is in the middle of a message under that claim.
    pub fn is_writing(&self, claim: Claim) -> bool {
        self.writing.load(Acquire) == claim.0
    }

    /// Makes the slot available again. The recorder calls it once the writer is dead and has no
    /// chunks.
    pub fn free(&self) {
        self.lost.store(0, Relaxed);
        self.owner.store(0, Release);
    }
}

impl Chunk {
    /// The offset of the field `state`, for the agent's assembly.
    pub const STATE: usize = core::mem::offset_of!(Self, state);
    /// The offset of the field `committed`, for the agent's assembly.
    pub const COMMITTED: usize = core::mem::offset_of!(Self, committed);

    /// Lets the recorder read the chunk's first `length` bytes.
    #[inline(always)]
    pub fn commit(&self, length: u32) {
        self.committed.store(length, Release);
    }

    /// Marks the chunk as full, unless the recorder has taken it back already.
    pub fn close(&self, claim: Claim) {
        let _ = self.state.compare_exchange(claim.0, claim.0 | FULL, Release, Relaxed);
    }
}

/// What the recorder sees of a claimed chunk.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// How many of its bytes can be read.
    pub committed: u32,
    /// Whether nothing more will be committed, so that the chunk can be freed once it is read.
    pub is_final: bool,
    /// Whether the writer may have read the clock for a message that is not yet committed.
    pub is_writing: bool,
}

/// A view of the pool's state, with the operations of both sides.
#[derive(Clone, Copy)]
pub struct Pool<'a> {
    /// The words that all writers share.
    pub counters: &'a Counters,
    /// The state of each chunk, by its index.
    pub chunks: &'a [Chunk],
    /// The state of each writer, by its index.
    pub slots: &'a [Slot],
}

impl Pool<'_> {
    /// Gives a free slot to a [`Slot::owner`] and returns its index, or `None` if it finds none.
    pub fn take_slot(&self, owner: u64) -> Option<usize> {
        self.slots.iter().find_map(|_| {
            let index = self.counters.slots_taken.fetch_add(1, Relaxed) as usize % self.slots.len();
            self.slots[index].owner.compare_exchange(0, owner, Acquire, Relaxed).ok().map(|_| index)
        })
    }

    /// Returns the index of one of this pool's slots.
    pub fn index_of(&self, slot: &Slot) -> usize {
        (core::ptr::from_ref(slot).addr() - self.slots.as_ptr().addr()) / size_of::<Slot>()
    }

    /// Takes a free chunk and returns its index, or `None` if the pool is full. On success the slot
    /// is left as [`Slot::begin`] would leave it.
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

    /// Lists each claimed chunk's claim and index. Read in the order of their claims, a writer's
    /// messages are in the order written: a claim that is made during the scan is left for the
    /// next.
    pub fn claimed(&self) -> impl Iterator<Item = (Claim, usize)> {
        let last_ticket = self.counters.tickets.load(Acquire);
        self.chunks.iter().enumerate().filter_map(move |(index, chunk)| {
            let state = chunk.state.load(Acquire);
            let claim = Claim(state & !(FULL | REVOKED));
            (state != FREE && claim.ticket() <= last_ticket).then_some((claim, index))
        })
    }

    /// Returns how far the writer of a claimed chunk has got.
    pub fn progress(&self, index: usize, claim: Claim) -> Progress {
        let state = self.chunks[index].state.load(Acquire);
        let is_writing = self.slots.get(claim.slot()).is_some_and(|slot| slot.is_writing(claim));
        let is_final = state & FULL != 0 || (state & REVOKED != 0 && !is_writing);
        Progress { committed: self.chunks[index].committed.load(Acquire), is_final, is_writing }
    }

    /// Takes chunks back from their writers. `heavy_barrier` must make every writer's light barrier
    /// a full one, as `membarrier` does.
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

    /// Makes a chunk available again. It must be final and have been read, or have a dead writer.
    pub fn free(&self, index: usize) {
        self.chunks[index].committed.store(0, Relaxed);
        // Release: we have finished reading what its next writer overwrites.
        self.chunks[index].state.store(FREE, Release);
    }

    /// Returns whether a chunk holds a claim that nobody can have made, as after a stray write.
    pub fn is_forged(&self, index: usize) -> bool {
        let claim = Claim(self.chunks[index].state.load(Acquire));
        claim.ticket() > self.counters.tickets.load(Acquire)
    }
}
