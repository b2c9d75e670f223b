//! The pool's protocol, under every interleaving and every reordering that loom can find. A
//! chunk's bytes are loom cells, so any access that races is a failure.

#[expect(dead_code, reason = "the model leaves out the bookkeeping of losses")]
#[path = "../src/pool.rs"]
mod pool;

mod sync {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64};

    /// With `membarrier` on one side, both sides behave as full fences.
    pub fn light_barrier() {
        loom::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }
}

use loom::cell::UnsafeCell;
use loom::thread;
use pool::{Chunk, Claim, Counters, Pool, Slot};
use std::sync::Arc;

const ROOM: usize = 2;

struct Shared {
    counters: Counters,
    chunks: Vec<Chunk>,
    slots: Vec<Slot>,
    bytes: Vec<[UnsafeCell<u32>; ROOM]>,
}

// SAFETY: that the cells are never raced on is what loom checks.
unsafe impl Sync for Shared {}

impl Shared {
    fn new(chunks: usize) -> Arc<Self> {
        Arc::new(Self {
            counters: Counters::default(),
            chunks: (0..chunks).map(|_| Chunk::default()).collect(),
            slots: (0..2).map(|_| Slot::default()).collect(),
            bytes: (0..chunks).map(|_| Default::default()).collect(),
        })
    }

    fn pool(&self) -> Pool<'_> {
        Pool { counters: &self.counters, chunks: &self.chunks, slots: &self.slots }
    }

    /// Writes as the agent does, and returns the messages that it did not have to drop.
    fn write(&self, slot_index: usize, messages: &[u32]) -> Vec<u32> {
        let pool = self.pool();
        let slot = &self.slots[slot_index];
        let mut held: Option<(usize, Claim, usize)> = None;
        let mut written = Vec::new();
        for &message in messages {
            if let Some((index, claim, used)) = held
                && !(used < ROOM && slot.begin(&self.chunks[index], claim))
            {
                slot.end();
                self.chunks[index].close(claim);
                held = None;
            }
            held = held.or_else(|| pool.claim(slot_index).map(|(index, claim)| (index, claim, 0)));
            if let Some((index, _, used)) = &mut held {
                // SAFETY: loom fails the test if another thread can be using the cell.
                self.bytes[*index][*used].with_mut(|cell| unsafe { *cell = message });
                *used += 1;
                self.chunks[*index].commit(*used as u32);
                slot.end();
                written.push(message);
            }
        }
        written
    }
}

#[derive(Default)]
struct Recorder {
    consumed: [usize; 2],
    read: Vec<u32>,
}

impl Recorder {
    fn drain(&mut self, shared: &Shared) {
        let pool = shared.pool();
        let mut claimed: Vec<_> = pool.claimed().collect();
        claimed.sort();
        for (claim, index) in claimed {
            let progress = pool.progress(index, claim);
            for cell in &shared.bytes[index][self.consumed[index]..progress.committed as usize] {
                // SAFETY: as for the writer.
                self.read.push(cell.with(|cell| unsafe { *cell }));
            }
            self.consumed[index] = if progress.is_final { 0 } else { progress.committed as usize };
            if progress.is_final {
                pool.free(index);
            }
        }
    }
}

fn revoke_all(shared: &Shared, barrier: fn()) {
    shared.pool().revoke(shared.pool().claimed(), barrier);
}

fn explore(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}

/// One chunk is taken from a writer that may be using it, and goes to another.
fn take_back_and_reuse(barrier: fn()) {
    explore(move || {
        let shared = Shared::new(1);
        let mut recorder = Recorder::default();
        let theirs = shared.clone();
        let first = thread::spawn(move || theirs.write(0, &[1, 2]));
        revoke_all(&shared, barrier);
        recorder.drain(&shared);
        let mut written = shared.write(1, &[10]);
        written.extend(first.join().unwrap());
        recorder.drain(&shared);
        written.sort();
        recorder.read.sort();
        assert_eq!(recorder.read, written);
    });
}

#[test]
fn a_revoked_chunk_is_never_written_after_it_is_freed() {
    take_back_and_reuse(sync::light_barrier);
}

#[test]
#[should_panic]
fn the_model_notices_a_missing_barrier() {
    take_back_and_reuse(|| {});
}

#[test]
fn a_writers_messages_are_read_once_and_in_order_across_chunks() {
    explore(|| {
        let shared = Shared::new(2);
        let mut recorder = Recorder::default();
        let theirs = shared.clone();
        let writer = thread::spawn(move || theirs.write(0, &[1, 2, 3, 4]));
        recorder.drain(&shared);
        revoke_all(&shared, sync::light_barrier);
        recorder.drain(&shared);
        let written = writer.join().unwrap();
        recorder.drain(&shared);
        assert!(written.starts_with(&[1]));
        assert_eq!(recorder.read, written);
    });
}

#[test]
fn an_idle_writers_chunk_becomes_free() {
    explore(|| {
        let shared = Shared::new(1);
        let mut recorder = Recorder::default();
        assert_eq!((shared.write(0, &[1]), shared.write(1, &[2])), (vec![1], vec![]));
        revoke_all(&shared, sync::light_barrier);
        recorder.drain(&shared);
        assert_eq!((recorder.read, shared.write(1, &[3])), (vec![1], vec![3]));
    });
}
