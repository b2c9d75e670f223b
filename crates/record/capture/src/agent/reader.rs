//! Empties the pool's chunks, frees them, and takes them back from idle and dead threads.

use super::inner_ids::InnerIds;
use super::messages::{Limit, MessageDecoder};
use super::segment;
use super::segment::Barrier;
use super::writers::{self, Writers};
use crate::sink::Sink;
use rustc_hash::FxHashSet;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use tracewright_channel::Channel;
use tracewright_channel::pool::{Claim, Pool, Progress};
use tracewright_recording::{Body, LossSource, Record, Thread, Writer};

/// Dead threads' slots are freed after this many more have been taken.
const SWEEP_INTERVAL: u32 = 4096;
/// How long after reading the clock a thread may be seen not to be writing, through its CPU's
/// store buffer; and how long a thread that is writing holds up live output.
const SHORTEST_WAIT: u64 = 1_000_000;
const LONGEST_WAIT: u64 = 1_000_000_000;

/// One go at emptying the channel.
pub struct Pass {
    /// Nothing later than this was read.
    pub until: u64,
    /// It stopped at an event that asks for a snapshot.
    pub was_triggered: bool,
    /// It stopped because many stacks are waiting to be unwound.
    pub is_backed_up: bool,
}

#[derive(Clone, Copy, Default)]
struct ChunkState {
    claim: Option<Claim>,
    /// In words.
    consumed: usize,
    /// The time up to which its writer is known to have committed everything.
    whole_until: u64,
}

pub struct Reader {
    channel: Channel,
    chunks: Vec<ChunkState>,
    pub writers: Writers,
    barrier: Barrier,
    pass: u64,
    /// Those that were still in use after the last sweep, which new threads have to step over.
    slots_kept: u32,
    slotless_losses_written: u64,
    pub whole_until: u64,
}

impl Reader {
    pub fn new(channel: Channel, barrier: Barrier, ids: InnerIds) -> Self {
        let mut writers = Writers::default();
        writers.ids = ids;
        Self {
            channel,
            barrier,
            chunks: vec![ChunkState::default(); channel.pool().chunks.len()],
            writers,
            pass: 0,
            slots_kept: 0,
            slotless_losses_written: 0,
            whole_until: 0,
        }
    }

    pub fn drain(&mut self, decoder: &mut MessageDecoder, sink: &mut Sink) -> Pass {
        let channel = self.channel;
        let anchor = decoder.timeline.anchor();
        let pool = channel.pool();
        channel.header().recent_stamp.store(anchor.stamp, Relaxed);
        self.pass += 1;
        let mut limit = Limit { stamp: anchor.stamp, was_triggered: false, is_backed_up: false };
        let mut claimed: Vec<_> = pool.claimed().collect();
        claimed.sort_unstable();
        sink.writer.set_fast_compression(claimed.len() > pool.chunks.len() / 4);

        let mut open = Vec::new();
        let mut freed = 0;
        let mut whole_until = anchor.time.saturating_sub(SHORTEST_WAIT);
        for &(claim, index) in &claimed {
            let progress = pool.progress(index, claim);
            if self.chunks[index].claim != Some(claim) {
                self.chunks[index] =
                    ChunkState { claim: Some(claim), consumed: 0, whole_until: self.whole_until };
            }
            let is_read = self.read(index, claim, progress, &mut limit, decoder, sink);
            let state = &mut self.chunks[index];
            if progress.is_writing {
                whole_until = whole_until.min(state.whole_until);
            } else {
                state.whole_until = anchor.time.saturating_sub(SHORTEST_WAIT);
            }
            if is_read && progress.is_final {
                state.claim = None;
                pool.free(index);
                freed += 1;
                if freed % 32 == 0 {
                    offer_room(&pool, 32);
                }
            } else if is_read {
                open.push((claim, index));
            }
        }
        sink.writer.set_fast_compression(false);
        decoder.is_overwritten |= freed > 0 && self.writers.shed_excess();
        let is_crowded = open.len() > pool.chunks.len() / 4;
        if is_crowded || pool.counters.waiters.load(SeqCst) != 0 {
            freed += self.free_abandoned(&pool, &open, decoder);
        }
        if freed > 0 || pool.counters.waiters.load(SeqCst) != 0 {
            offer_room(&pool, (pool.chunks.len() + freed).saturating_sub(claimed.len()));
        }
        if is_crowded {
            pool.revoke(open.into_iter(), || self.barrier.issue());
        }
        if limit.is_backed_up || (is_crowded && freed == 0 && self.pass.is_multiple_of(2)) {
            channel.header().request_wakeup();
        }
        self.sweep(&pool, decoder, sink.writer);

        let until = decoder.timeline.time(limit.stamp);
        self.settle_calls(decoder, until, false, sink);
        self.whole_until = whole_until
            .max(anchor.time.saturating_sub(LONGEST_WAIT))
            .min(until)
            .max(self.whole_until);
        Pass { until, was_triggered: limit.was_triggered, is_backed_up: limit.is_backed_up }
    }

    pub fn settle_calls(
        &mut self,
        decoder: &mut MessageDecoder,
        time: u64,
        is_last: bool,
        sink: &mut Sink,
    ) {
        if let Some(hooks) = &mut decoder.hooks {
            hooks.settle(self.writers.call_stacks(), time, is_last, sink);
            hooks.write_counts(is_last, &mut decoder.timeline, sink);
        }
    }

    /// Says whether all that is committed has been read.
    fn read(
        &mut self,
        index: usize,
        claim: Claim,
        progress: Progress,
        limit: &mut Limit,
        decoder: &mut MessageDecoder,
        sink: &mut Sink,
    ) -> bool {
        let pool = self.channel.pool();
        let state = &mut self.chunks[index];
        let committed =
            (progress.committed as usize).min(self.channel.geometry().chunk_size as usize) / 8;
        if committed <= state.consumed {
            return true;
        }
        let chunk = &pool.chunks[index];
        let from = self.writers.of(claim.slot(), &pool.slots[claim.slot()]);
        if from.held_up_in == self.pass {
            return false;
        }
        if state.consumed == 0 {
            let lost = chunk.lost_before.load(Relaxed);
            let since = chunk.gap_start.load(Relaxed);
            decoder.write_loss(from.thread, &mut from.losses_written, lost, since, sink.writer);
            // After a gap, a return may belong to a call whose entry was lost.
            if std::mem::replace(&mut from.lost_before_chunk, lost) != lost {
                from.calls.open.clear();
            }
            // A message that was given up halfway has been counted as lost.
            if chunk.continues.load(Relaxed) == 0 {
                from.partial = None;
            }
        }
        let length = committed - state.consumed;
        let taken = decoder.read(
            &self.channel.chunk_words(index)[state.consumed..committed],
            from,
            limit,
            sink,
        );
        state.consumed += taken;
        if taken < length {
            from.held_up_in = self.pass;
        }
        taken == length
    }

    /// Frees the chunks whose writers died while writing, and those that nobody can have claimed.
    fn free_abandoned(
        &mut self,
        pool: &Pool,
        open: &[(Claim, usize)],
        decoder: &mut MessageDecoder,
    ) -> usize {
        let is_abandoned = |&&(claim, index): &&(Claim, usize)| {
            let slot = &pool.slots[claim.slot()];
            // It may have committed more just before it died.
            slot.is_writing(claim)
                && writers::is_dead(slot)
                && pool.progress(index, claim).committed as usize / 8 <= self.chunks[index].consumed
        };
        let forged: Vec<_> =
            (0..pool.chunks.len()).filter(|&index| pool.is_forged(index)).collect();
        decoder.is_overwritten |= !forged.is_empty();
        let abandoned = open.iter().filter(is_abandoned).map(|&(_, index)| index);
        abandoned.chain(forged).inspect(|&index| pool.free(index)).count()
    }

    fn sweep(&mut self, pool: &Pool, decoder: &mut MessageDecoder, writer: &mut Writer) {
        if pool.counters.slots_taken.load(Relaxed) < self.slots_kept + SWEEP_INTERVAL {
            return;
        }
        let dead: Vec<_> =
            self.writers.used_slots(pool).filter(|(_, slot)| writers::is_dead(slot)).collect();
        self.write_losses(decoder, writer);
        let with_chunks: FxHashSet<_> = pool.claimed().map(|(claim, _)| claim.slot()).collect();
        for (index, slot) in dead.into_iter().filter(|(index, _)| !with_chunks.contains(index)) {
            if let Some((state, hooks)) = self.writers.free(index, slot).zip(decoder.hooks.as_mut())
            {
                hooks.calls.pairing.end_thread(state.thread, state.calls);
            }
        }
        self.writers.reuse_slots(pool);
        self.slots_kept = self.writers.used_slots(pool).count() as u32;
    }

    /// Writes the gaps that no later chunk has reported, since their threads may write no more.
    pub fn write_losses(&mut self, decoder: &mut MessageDecoder, writer: &mut Writer) {
        for (index, slot) in self.writers.used_slots(&self.channel.pool()) {
            if let lost @ 1.. = slot.lost.load(Acquire) {
                let from = self.writers.of(index, slot);
                let since = slot.gap_start.load(Relaxed);
                decoder.write_loss(from.thread, &mut from.losses_written, lost, since, writer);
            }
        }
        let slotless = self.channel.header().lost_without_slot.load(Relaxed);
        decoder.write_loss(
            Thread::default(),
            &mut self.slotless_losses_written,
            slotless,
            u64::MAX,
            writer,
        );
        let lost = self.channel.header().lost_samples.swap(0, Relaxed);
        if lost > 0 && !decoder.is_overwritten {
            let body = Body::Lost { count: lost.into(), source: LossSource::Samples, duration: 0 };
            writer.record(&Record { time: crate::clock::now(), thread: Thread::default(), body });
        }
    }
}

fn offer_room(pool: &Pool, chunks: usize) {
    pool.counters.freed.fetch_add(1, SeqCst);
    if chunks > 0 && pool.counters.waiters.load(SeqCst) != 0 {
        segment::announce(&pool.counters.freed, chunks);
    }
}
