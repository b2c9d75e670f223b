//! Notes each change to the program, for any recorder to undo. The loader's lock covers it.

use crate::sys;
use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use tracewright_channel::attach::{Change, MAX_CHANGES};

/// It has the layout of [`tracewright_channel::attach::Journal`], which describes the fields.
#[repr(C)]
struct Journal {
    changes: AtomicU64,
    count: AtomicU64,
    is_busy: AtomicU64,
    recorder: AtomicU64,
}

// SAFETY: all zeros is valid for atomics.
#[unsafe(export_name = "tracewright_journal")]
static JOURNAL: Journal = unsafe { core::mem::zeroed() };

/// Runs `work`, which may add to the journal. A recorder ends its recording before it reads the
/// journal, so `work` either sees that end or is waited for.
pub fn while_busy<T>(work: impl FnOnce() -> T) -> T {
    JOURNAL.is_busy.store(1, SeqCst);
    let result = work();
    JOURNAL.is_busy.store(0, SeqCst);
    result
}

pub fn set_recorder(word: *const u32) {
    JOURNAL.recorder.store(word as u64, Relaxed);
}

fn changes() -> Option<*mut Change> {
    if JOURNAL.changes.load(Relaxed) == 0 {
        JOURNAL.changes.store(sys::allocate(MAX_CHANGES * size_of::<Change>())? as u64, Relaxed);
    }
    Some(JOURNAL.changes.load(Relaxed) as *mut Change)
}

pub fn has_room(count: usize) -> bool {
    changes().is_some() && JOURNAL.count.load(Relaxed) as usize + count <= MAX_CHANGES
}

/// Records a change that is about to be made, and returns whether there was room.
///
/// # Safety
/// As many bytes as `new` has can be read at `address`.
pub unsafe fn note(kind: u32, address: usize, new: &[u8]) -> bool {
    let Some(changes) = changes().filter(|_| has_room(1)) else { return false };
    let mut change =
        Change { address: address as u64, length: new.len() as u32, kind, ..<_>::default() };
    for (index, ((old, to), &byte)) in
        change.old.iter_mut().zip(&mut change.new).zip(new).enumerate()
    {
        // SAFETY: the caller guarantees it.
        *old = unsafe { ((address + index) as *const u8).read_volatile() };
        *to = byte;
    }
    // SAFETY: there is room.
    unsafe { changes.add(JOURNAL.count.load(Relaxed) as usize).write(change) };
    JOURNAL.count.fetch_add(1, SeqCst);
    true
}

/// Drops the changes to a module that has been unmapped.
pub fn forget(module: Range<usize>) {
    let Some(changes) = changes() else { return };
    let mut kept = 0;
    for index in 0..JOURNAL.count.load(Relaxed) as usize {
        // SAFETY: both places are among those that have been written.
        unsafe {
            let change = changes.add(index).read();
            changes.add(kept).write(change);
            kept += usize::from(!module.contains(&(change.address as usize)));
        }
    }
    JOURNAL.count.store(kept as u64, SeqCst);
}
