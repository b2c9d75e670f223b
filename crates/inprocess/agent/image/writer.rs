//! Writes messages into the pool. A writer has a slot there, and the chunk that it is filling.

use crate::process::Process;
use crate::thread::Owner;
use crate::{arch, sys};
use core::cell::Cell;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{compiler_fence, fence};
use tracewright_channel::message::{HEADER_SIZE, Head};
use tracewright_channel::pool::{Chunk, Claim, Slot};

/// What to do when the pool has no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenFull {
    /// Drop the message.
    Drop = 0,
    /// Wait for about half a second. This suits a writer that may itself be keeping the pool full.
    WaitBriefly = 1,
    /// Wait for as long as the recorder lives.
    Wait = 2,
}

/// The chunk that a writer is filling.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ClaimedChunk {
    pub chunk: &'static Chunk,
    pub claim: Claim,
    pub bytes: *mut u8,
}

/// Writes one message at a time. All zeros is a writer that has not been used.
#[repr(C)]
pub struct ChunkWriter {
    /// The stack pointer of the call that is using the writer, or 0 while it is free.
    pub used_by: Cell<usize>,
    /// It is `None` before the first message.
    pub slot: Cell<Option<&'static Slot>>,
    /// It is valid while `room` is not 0.
    pub claimed: Cell<core::mem::MaybeUninit<ClaimedChunk>>,
    /// How many bytes of the chunk have been written.
    pub used: Cell<u32>,
    /// The chunk's size in bytes, or 0 when there is no chunk.
    pub room: Cell<u32>,
    /// The pool's `freed` when it last had no room. Until that changes, trying again is useless.
    freed_when_full: Cell<u32>,
    /// Whether events have been dropped since the last chunk was claimed.
    is_dropping: Cell<bool>,
    /// One more than the index of the walker with the last stack that this has sent. It is 0 if the
    /// recorder may lack that stack.
    pub walker: Cell<u8>,
}

/// A message that is being written. If the pool runs out of room, the rest of it is discarded.
pub struct Message<'a> {
    writer: &'a ChunkWriter,
    process: &'static Process,
    slot: &'static Slot,
    when_full: WhenFull,
    /// It is `None` once the pool has run out of room.
    claimed: Option<ClaimedChunk>,
    /// How many bytes of the message are still to be written.
    left: usize,
}

/// A [`Message`] in few enough words to be kept in an LTTng probe's context between calls.
pub struct SuspendedMessage<'a> {
    pub writer: &'a ChunkWriter,
    /// How many of its bytes are still to be written.
    pub left: usize,
    /// Twice its [`WhenFull`], plus 1 if it still has a chunk.
    pub state: u8,
}

impl ChunkWriter {
    /// # Safety
    /// `room` is not 0.
    #[inline(always)]
    pub unsafe fn claimed(&self) -> ClaimedChunk {
        // SAFETY: the two are set together.
        unsafe { self.claimed.get().assume_init() }
    }

    /// Drops the slot and the chunk without freeing them, since after a fork they are the parent's.
    pub fn forget(&self) {
        self.slot.set(None);
        self.room.set(0);
        self.is_dropping.set(false);
        self.walker.set(0);
    }

    /// Gives up the chunk, with whatever was committed to it.
    pub fn close(&self) {
        self.slot.get().into_iter().for_each(Slot::end);
        if self.room.replace(0) != 0 {
            // SAFETY: there was room.
            let ClaimedChunk { chunk, claim, .. } = unsafe { self.claimed() };
            chunk.close(claim);
        }
    }

    /// Returns the writer's slot, which it takes on first use, or `None` if all are taken.
    pub fn take_slot(&self, process: &'static Process, owner: &Owner) -> Option<&'static Slot> {
        if self.slot.get().is_none() {
            let pool = process.channel.pool();
            let slot =
                &pool.slots[pool.take_slot(u64::from(owner.pid) << 32 | u64::from(owner.tid))?];
            for (word, bytes) in slot.comm.iter().zip(owner.comm.as_chunks().0) {
                word.store(u64::from_ne_bytes(*bytes), Relaxed);
            }
            slot.is_foreign.store(process.is_foreign.load(Relaxed).into(), Relaxed);
            slot.stack_top.store(crate::stack::initial_stack_top(process) as u64, Relaxed);
            self.slot.set(Some(slot));
        }
        self.slot.get()
    }

    /// Makes room for a message of `size` bytes, which the caller then writes in full.
    #[inline(always)]
    pub fn begin(
        &self,
        process: &'static Process,
        slot: &'static Slot,
        size: usize,
        when_full: WhenFull,
    ) -> Option<Message<'_>> {
        let mut claimed = None;
        if self.used.get() as usize + size <= self.room.get() as usize {
            // SAFETY: there is room.
            let ClaimedChunk { chunk, claim, .. } = *claimed.insert(unsafe { self.claimed() });
            let mut is_ours = slot.begin(chunk, claim);
            if !process.has_membarrier {
                fence(SeqCst);
                is_ours = slot.begin(chunk, claim);
            }
            claimed = claimed.filter(|_| is_ours);
        }
        let claimed = claimed.or_else(|| self.next_chunk(process, slot, when_full, false))?;
        arch::prefetch_for_write(claimed.bytes.wrapping_add(self.used.get() as usize));
        Some(Message { writer: self, process, slot, when_full, claimed: Some(claimed), left: size })
    }

    /// Closes the chunk and claims another. `continues` says that a message spans the two.
    #[inline(never)]
    fn next_chunk(
        &self,
        process: &'static Process,
        slot: &'static Slot,
        when_full: WhenFull,
        continues: bool,
    ) -> Option<ClaimedChunk> {
        const WAIT_MILLISECONDS: u32 = 250;
        const BRIEF_WAITS: u32 = 2;
        let pool = process.channel.pool();
        let channel = &process.channel;
        let counters = pool.counters;
        self.close();
        let mut timeouts = 0;
        let (index, claim) = loop {
            let freed = counters.freed.load(Acquire);
            let is_still_full = self.is_dropping.get() && self.freed_when_full.get() == freed;
            if !process.is_recorded() || (is_still_full && when_full != WhenFull::Wait) {
                return None;
            } else if let Some(claimed) = pool.claim(pool.index_of(slot)) {
                break claimed;
            }
            self.freed_when_full.set(freed);
            process.wake_recorder();
            if when_full == WhenFull::Drop
                || (when_full == WhenFull::WaitBriefly && timeouts == BRIEF_WAITS)
            {
                return None;
            }
            channel.header().waits.fetch_add(1, Relaxed);
            counters.waiters.fetch_add(1, SeqCst);
            timeouts += u32::from(!sys::wait_while(&counters.freed, freed, WAIT_MILLISECONDS));
            counters.waiters.fetch_sub(1, Relaxed);
        };
        let claimed = ClaimedChunk {
            chunk: pool.chunks.get(index)?,
            claim,
            bytes: channel.chunk_bytes(index),
        };
        claimed.chunk.continues.store(continues.into(), Relaxed);
        claimed.chunk.lost_before.store(slot.lost.load(Relaxed), Relaxed);
        claimed.chunk.gap_start.store(slot.gap_start.load(Relaxed), Relaxed);
        self.is_dropping.set(false);
        self.claimed.set(core::mem::MaybeUninit::new(claimed));
        self.used.set(0);
        compiler_fence(SeqCst);
        self.room.set(channel.geometry().chunk_size);
        if claim.ticket().is_multiple_of((pool.chunks.len() as u64 / 8).max(1)) {
            process.wake_recorder();
        }
        Some(claimed)
    }

    /// Counts an event that was dropped at that timestamp.
    #[cold]
    pub fn count_loss(&self, process: &Process, stamp: u64) {
        let Some(slot) = self.slot.get() else {
            process.channel.header().lost_without_slot.fetch_add(1, Relaxed);
            return;
        };
        if !self.is_dropping.replace(true) {
            slot.gap_start.store(stamp, Relaxed);
        }
        slot.lost.fetch_add(1, Release);
    }
}

impl<'a> Message<'a> {
    /// A message never begins in a chunk that lacks the room for this. With no slow path here, the
    /// message stays in registers until its writer has it.
    #[inline(always)]
    pub fn put_header(&mut self, head: Head, stamp: u64) {
        if let Some(place) = self.take_room(HEADER_SIZE) {
            // SAFETY: the chunk is ours, and has that room.
            unsafe { place.cast::<[u64; 2]>().write_unaligned([head.0, stamp]) };
        }
    }

    #[inline(always)]
    pub fn put_word(&mut self, word: u64) {
        self.put(&word.to_ne_bytes());
    }

    #[inline(always)]
    pub fn put_words<const N: usize>(&mut self, words: [u64; N]) {
        let Some(place) = self.take_room(8 * N) else {
            return self.put(words.map(u64::to_ne_bytes).as_flattened());
        };
        for (index, word) in words.into_iter().enumerate() {
            // SAFETY: the chunk is ours, and has that room.
            unsafe { place.cast::<u64>().add(index).write_unaligned(word) };
        }
    }

    #[inline(always)]
    pub fn put(&mut self, bytes: &[u8]) {
        // SAFETY: it is a slice.
        unsafe { self.copy(bytes.as_ptr(), bytes.len()) }
    }

    /// Adds bytes from a raw pointer.
    ///
    /// # Safety
    /// The bytes are readable. They may be uninitialised, or changing.
    #[inline(always)]
    pub unsafe fn copy(&mut self, source: *const u8, length: usize) {
        // SAFETY: the chunk is ours and has that room, and the caller guarantees the source.
        unsafe {
            match self.take_room(length) {
                Some(place) => place.copy_from_nonoverlapping(source, length),
                None => self.copy_across_chunks(source, length),
            }
        }
    }

    /// Returns the place of the next `length` bytes, unless the chunk lacks the room.
    #[inline(always)]
    fn take_room(&mut self, length: usize) -> Option<*mut u8> {
        let used = self.writer.used.get() as usize;
        let claimed = self.claimed.filter(|_| used + length <= self.writer.room.get() as usize)?;
        self.writer.used.set((used + length) as u32);
        self.left = self.left.saturating_sub(length);
        Some(claimed.bytes.wrapping_add(used))
    }

    #[inline(never)]
    unsafe fn copy_across_chunks(&mut self, source: *const u8, length: usize) {
        // SAFETY: each part is the chunk's, and the caller guarantees the source.
        self.fill(length, |to, done, part| unsafe {
            to.copy_from_nonoverlapping(source.add(done), part)
        });
    }

    /// Adds `length` bytes that `write` produces, in one part for each chunk. It is given the
    /// part's address, how many bytes came before, and how many to put there.
    #[inline(always)]
    pub fn fill(&mut self, length: usize, write: impl Fn(*mut u8, usize, usize)) {
        let mut done = 0;
        while let Some(claimed) = self.claimed {
            let used = self.writer.used.get() as usize;
            let part = (length - done).min(self.writer.room.get() as usize - used);
            write(claimed.bytes.wrapping_add(used), done, part);
            self.writer.used.set((used + part) as u32);
            done += part;
            self.left = self.left.saturating_sub(part);
            if done == length {
                return;
            }
            claimed.chunk.commit(self.writer.used.get());
            self.claimed = self.writer.next_chunk(self.process, self.slot, self.when_full, true);
        }
    }

    pub fn writer(&self) -> &'a ChunkWriter {
        self.writer
    }

    /// Returns what [`Message::resume`] needs, for a caller that has to return between parts.
    pub fn suspend(self) -> SuspendedMessage<'a> {
        let state = self.when_full as u8 * 2 + u8::from(self.claimed.is_some());
        SuspendedMessage { writer: self.writer, left: self.left, state }
    }

    pub fn resume(
        process: &'static Process,
        SuspendedMessage { writer, left, state }: SuspendedMessage<'a>,
    ) -> Option<Self> {
        let when_full =
            *[WhenFull::Drop, WhenFull::WaitBriefly, WhenFull::Wait].get(usize::from(state / 2))?;
        // SAFETY: the writer has room.
        let claimed =
            (state % 2 == 1 && writer.room.get() != 0).then(|| unsafe { writer.claimed() });
        Some(Self { writer, process, slot: writer.slot.get()?, when_full, claimed, left })
    }

    /// Publishes the message, and returns whether all of it was written. The rest of its size is
    /// padding.
    #[inline(always)]
    pub fn commit(self) -> bool {
        if let Some(claimed) = self.claimed {
            let used =
                (self.writer.used.get() as usize + self.left).min(self.writer.room.get() as usize);
            self.writer.used.set(used as u32);
            claimed.chunk.commit(used as u32);
        }
        self.slot.end();
        self.claimed.is_some()
    }
}
