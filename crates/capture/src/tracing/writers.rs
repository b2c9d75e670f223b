//! The threads behind the slots: who they are, what they have lost, and whether they still live.

use rustc_hash::FxHashMap;
use rustix::process::{Pid, test_kill_process};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use tracewright_channel::message::Head;
use tracewright_channel::pool::{Pool, Slot};
use tracewright_recording::Thread;

pub struct WriterState {
    pub thread: Thread,
    pub comm: String,
    pub is_foreign: bool,
    /// Until its first message has been read.
    pub is_new: bool,
    pub losses_written: u64,
    /// The head, the stamp and the body so far of a message that goes on in its next chunk.
    pub partial: Option<(Head, u64, Vec<u8>)>,
    /// The pass in which one of its chunks was left unfinished, so that its later ones have to wait.
    pub held_up_in: u64,
}

#[derive(Default)]
pub struct Writers {
    by_slot: FxHashMap<usize, WriterState>,
}

fn thread_of(slot: &Slot) -> Thread {
    let owner = slot.owner.load(Acquire);
    Thread { pid: (owner >> 32) as u32, tid: owner as u32 }
}

/// An id from another pid namespace means nothing here, so such a thread is never taken for dead.
pub fn is_dead(slot: &Slot) -> bool {
    let tid = i32::try_from(thread_of(slot).tid).ok().and_then(Pid::from_raw);
    let is_gone = |tid| test_kill_process(tid) == Err(rustix::io::Errno::SRCH);
    slot.is_foreign.load(Relaxed) == 0 && tid.is_some_and(is_gone)
}

/// Each slot that may have been taken, with its index.
pub fn used_slots<'a>(pool: &Pool<'a>) -> impl Iterator<Item = (usize, &'a Slot)> + use<'a> {
    let slots =
        pool.slots.iter().enumerate().take(pool.counters.slots_taken.load(Relaxed) as usize);
    slots.filter(|(_, slot)| slot.owner.load(Acquire) != 0)
}

impl Writers {
    pub fn of(&mut self, index: usize, slot: &Slot) -> &mut WriterState {
        self.by_slot.entry(index).or_insert_with(|| {
            let comm = slot.comm.each_ref().map(|word| word.load(Relaxed).to_ne_bytes());
            let comm = comm.as_flattened().split(|&byte| byte == 0).next().unwrap_or_default();
            WriterState {
                thread: thread_of(slot),
                comm: String::from_utf8_lossy(comm).into_owned(),
                is_foreign: slot.is_foreign.load(Relaxed) != 0,
                is_new: true,
                losses_written: 0,
                partial: None,
                held_up_in: 0,
            }
        })
    }

    pub fn free(&mut self, index: usize, slot: &Slot) {
        self.by_slot.remove(&index);
        slot.free();
    }
}
