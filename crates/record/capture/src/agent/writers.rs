//! The threads behind the slots: who they are, what they have lost, and whether they still live.

use super::hooks::CallStack;
use super::inner_ids::InnerIds;
use super::stacks::LastWalk;
use super::thread_ids::{has_ended, owner};
use rustc_hash::FxHashMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use tracewright_channel::message::Head;
use tracewright_channel::pool::{Pool, Slot};
use tracewright_recording::Thread;

/// The most bytes kept for unfinished messages, open calls and stacks. Each of 65,536 slots could start a
/// large message.
const MAX_HELD_BYTES: usize = 2 << 30;

pub struct WriterState {
    pub thread: Thread,
    pub comm: String,
    /// `thread` has the ids of another pid namespace, since they could not be translated.
    pub is_foreign: bool,
    /// The ids in its messages are those of another pid namespace.
    pub uses_inner_ids: bool,
    /// Its first message has not been read yet.
    pub is_new: bool,
    pub losses_written: u64,
    pub lost_before_chunk: u64,
    /// The head, the stamp and the body so far of a message that goes on in its next chunk.
    pub partial: Option<(Head, u64, Vec<u8>)>,
    /// The pass in which one of its chunks was left unfinished, so that its later ones have to wait.
    pub held_up_in: u64,
    pub calls: CallStack,
    pub last_walk: LastWalk,
}

#[derive(Default)]
pub struct Writers {
    by_slot: FxHashMap<usize, WriterState>,
    slots_reached: u32,
    pub ids: InnerIds,
}

fn thread_of(slot: &Slot) -> Thread {
    owner(slot.owner.load(Acquire))
}

/// An id from another pid namespace means nothing here, so such a thread is never taken for dead.
pub fn is_dead(slot: &Slot) -> bool {
    slot.is_foreign.load(Relaxed) == 0 && has_ended(thread_of(slot))
}

impl Writers {
    /// Each slot that may have been taken, with its index.
    pub fn used_slots<'a>(
        &self,
        pool: &Pool<'a>,
    ) -> impl Iterator<Item = (usize, &'a Slot)> + use<'a> {
        let reached = self.slots_reached.max(pool.counters.slots_taken.load(Relaxed));
        let slots = pool.slots.iter().enumerate().take(reached as usize);
        slots.filter(|(_, slot)| slot.owner.load(Acquire) != 0)
    }

    /// Has new threads look for a slot from the first, so that the last stay out of their memory.
    pub fn reuse_slots(&mut self, pool: &Pool) {
        self.slots_reached = self.slots_reached.max(pool.counters.slots_taken.swap(0, Relaxed));
    }

    pub fn of(&mut self, index: usize, slot: &Slot) -> &mut WriterState {
        self.by_slot.entry(index).or_insert_with(|| {
            let comm = slot.comm.each_ref().map(|word| word.load(Relaxed).to_ne_bytes());
            let comm = comm.as_flattened().split(|&byte| byte == 0).next().unwrap_or_default();
            let uses_inner_ids = slot.is_foreign.load(Relaxed) != 0;
            let (thread, is_foreign) = if uses_inner_ids {
                self.ids.thread(thread_of(slot))
            } else {
                (thread_of(slot), false)
            };
            WriterState {
                thread,
                uses_inner_ids,
                comm: String::from_utf8_lossy(comm).into_owned(),
                is_foreign,
                is_new: true,
                losses_written: 0,
                lost_before_chunk: 0,
                partial: None,
                held_up_in: 0,
                calls: CallStack::below(slot.stack_top.load(Relaxed)),
                last_walk: LastWalk::default(),
            }
        })
    }

    /// Those with calls that have not returned.
    pub fn call_stacks(&mut self) -> Vec<(Thread, &mut CallStack)> {
        let busy = self.by_slot.values_mut().filter(|state| !state.calls.open.is_empty());
        busy.map(|state| (state.thread, &mut state.calls)).collect()
    }

    /// Forgets all that is unfinished if that is more than real threads could have, and says so.
    pub fn shed_excess(&mut self) -> bool {
        let held = self.by_slot.values().map(|state| {
            let message = state.partial.as_ref().map_or(0, |(.., body)| body.capacity());
            message + size_of_val(&state.calls.open[..]) + state.last_walk.held_bytes()
        });
        let is_excess = held.fold(0, usize::saturating_add) > MAX_HELD_BYTES;
        if is_excess {
            self.by_slot.values_mut().for_each(|it| {
                it.partial = None;
                it.calls = CallStack::default();
                it.last_walk = LastWalk::default();
            });
        }
        is_excess
    }

    pub fn free(&mut self, index: usize, slot: &Slot) -> Option<WriterState> {
        slot.free();
        self.by_slot.remove(&index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unfinished_messages_are_dropped_once_they_are_too_many() {
        let mut writers = Writers::default();
        let first_shed = (0..40).position(|index| {
            let state = writers.of(index, &Slot::default());
            state.partial = Some((Head(0), 0, Vec::with_capacity(64 << 20)));
            writers.shed_excess()
        });
        assert_eq!(first_shed, Some(32));
        assert!(writers.by_slot.values().all(|state| state.partial.is_none()));
    }
}
