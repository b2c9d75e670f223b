//! What to do for each stub and return address that this process has met, in a table that the fast
//! path searches without a lock.
//!
//! Each of the first slots has a thunk, which calls the function and then goes to the real return
//! address. A thunk holds no state of a call's, so any way of leaving or resuming one is safe.

use crate::process::Process;
use crate::{arch, sys, thread};
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use tracewright_channel::body::Thunk;
use tracewright_channel::hooks::thunk;
use tracewright_channel::message::kind;

pub const SLOTS: usize = 1 << 18;
pub const BUCKET_BITS: u32 = 14;
pub const HASH_FACTOR: u32 = 0x2c1b_3c6d;
/// In place of a stub's address, it marks a slot whose module has gone.
const DEAD: usize = 1;
/// In place of a stub's address, it marks a slot that a thread is about to reuse.
const FILLING: usize = 2;

/// What the hook does with a call, where that is not just to write a message of some kind.
pub mod handling {
    /// The call is not wanted.
    pub const IGNORE: u8 = 0;
    /// The slot was made for an earlier recorder.
    pub const STALE: u8 = 0xfc;
    /// Both the entry and the return take the slow path.
    pub const SLOW_ENTRY_AND_RETURN: u8 = 0xfd;
    /// The call is only counted.
    pub const COUNT: u8 = 0xfe;
    /// The entry takes the slow path.
    pub const SLOW: u8 = 0xff;
}

/// Whether a call through a slot returns through a thunk, so that its return is seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SlotKind {
    WithThunk,
    Plain,
}

/// What is known about the calls through one stub from one return address.
#[repr(C, align(32))]
pub struct Slot {
    pub return_address: AtomicUsize,
    /// One more word that the thunk needs, which depends on the architecture.
    pub for_thunk: AtomicUsize,
    /// The address at which the stub resumes, which identifies the stub.
    pub resume: AtomicUsize,
    /// The offset of the next slot in its bucket. The first slot of all is never used.
    pub next: AtomicU32,
    /// The low byte is a [`handling`] or the kind of message to write. Above it is the pair's
    /// number.
    pub head: AtomicU32,
}

const _: () = assert!(size_of::<Slot>() == thunk::SIZE);

// SAFETY: all zeros is valid for atomics.
#[unsafe(link_section = ".sbss.hooks")]
pub static BUCKETS: [AtomicU32; 1 << BUCKET_BITS] = unsafe { core::mem::zeroed() };
static LAST_WITH_THUNK: AtomicUsize = AtomicUsize::new(0);
static LAST_WITHOUT: AtomicUsize = AtomicUsize::new(thunk::COUNT);
static HAS_THUNKS: AtomicBool = AtomicBool::new(false);

fn thunks() -> Range<usize> {
    let start = arch::hooks::thunks_address();
    start..start + thunk::COUNT * thunk::SIZE
}

fn all() -> &'static [Slot; SLOTS] {
    // SAFETY: that much zeroed memory follows the thunks.
    unsafe { &*(thunks().end as *const _) }
}

pub fn make_thunks() {
    let start = thunks().start;
    let size = thunks().len();
    sys::populate(start, size);
    // SAFETY: the memory is the agent's, and nothing runs there yet.
    unsafe {
        for address in thunks().step_by(thunk::SIZE) {
            core::ptr::write(address as *mut _, arch::hooks::thunk_at(address));
        }
        arch::sync_code(thunks());
        HAS_THUNKS.store(sys::protect(start, size, sys::READ | sys::EXECUTE), Relaxed);
    }
}

pub fn has_thunks() -> bool {
    HAS_THUNKS.load(Relaxed)
}

fn bucket(resume: usize, return_address: usize) -> &'static AtomicU32 {
    let hash = (resume.wrapping_add(return_address << 3) as u32).wrapping_mul(HASH_FACTOR);
    &BUCKETS[(hash >> (32 - BUCKET_BITS)) as usize]
}

fn chain(bucket: &AtomicU32) -> impl Iterator<Item = &'static Slot> {
    let at = |link: &AtomicU32| {
        let index = link.load(Acquire) as usize / size_of::<Slot>();
        all().get(index).filter(|_| index != 0)
    };
    core::iter::successors(at(bucket), move |slot| at(&slot.next))
}

impl Slot {
    pub fn find(resume: usize, return_address: usize) -> Option<&'static Self> {
        chain(bucket(resume, return_address)).find(|slot| {
            slot.resume.load(Acquire) == resume
                && slot.return_address.load(Relaxed) == return_address
                && !slot.is_stale()
        })
    }

    /// The slot whose thunk has this address in it.
    pub fn of_thunk(address: usize) -> Option<&'static Self> {
        thunks()
            .contains(&address)
            .then(|| &all()[(address - thunks().start) / thunk::SIZE % SLOTS])
    }

    /// Returns the address of the slot's thunk, or `None` if it has none.
    pub fn thunk(&self) -> Option<usize> {
        Some(core::ptr::from_ref(self).addr() - thunks().len()).filter(|at| thunks().contains(at))
    }

    /// Returns a slot to fill in, or `None` if none is left. Nothing finds it until it is
    /// published.
    pub fn take(resume: usize, return_address: usize, kind: SlotKind) -> Option<&'static Self> {
        let with_thunk = kind == SlotKind::WithThunk;
        let bucket = bucket(resume, return_address);
        // A call may still be under a stale slot's thunk, so that only serves its own pair again.
        let is_its_own = |slot: &&Slot| {
            (slot.resume.load(Acquire), slot.return_address.load(Relaxed))
                == (resume, return_address)
        };
        let fits = |slot: &&Slot| slot.is_stale() && slot.thunk().is_some() == with_thunk;
        if let Some(stale) = chain(bucket).filter(is_its_own).find(fits) {
            return Some(stale);
        }
        let revived = chain(bucket).find(|slot| {
            slot.thunk().is_some() == with_thunk
                && slot.resume.compare_exchange(DEAD, FILLING, Acquire, Relaxed).is_ok()
        });
        let slot = revived.or_else(|| {
            let (last, end) =
                if with_thunk { (&LAST_WITH_THUNK, thunk::COUNT) } else { (&LAST_WITHOUT, SLOTS) };
            let following = |last: usize| Some(last + 1).filter(|&next| next < end);
            let index = last.try_update(Relaxed, Relaxed, following).ok()? + 1;
            let slot = all().get(index)?;
            bucket.update(Release, Relaxed, |first| {
                slot.next.store(first, Relaxed);
                (index * size_of::<Slot>()) as u32
            });
            Some(slot)
        })?;
        slot.return_address.store(return_address, Relaxed);

        Some(slot)
    }

    pub fn is_stale(&self) -> bool {
        cfg!(attached) && self.head.load(Relaxed) == handling::STALE.into()
    }

    /// Reports which return address its thunk stands for.
    pub fn announce(&self, process: &'static Process) {
        if let Some(thunk) = self.thunk() {
            let return_address = self.return_address.load(Relaxed) as u64;
            let words = Thunk { address: thunk as u64, return_address }.encode();
            thread::current().announce(process, kind::THUNK, Thunk::SIZE, |message| {
                message.put_words(words);
            });
        }
    }

    pub fn publish(&self, resume: usize, head: u32) {
        self.head.store(head, Relaxed);
        self.resume.store(resume, Release);
    }
}

pub fn with_thunks() -> &'static [Slot] {
    all().get(1..LAST_WITH_THUNK.load(Relaxed) + 1).unwrap_or_default()
}

/// Lists the slots in use. Those of tail calls come last, as they depend on the slots with thunks.
fn used() -> impl Iterator<Item = &'static Slot> {
    let without = all().get(thunk::COUNT + 1..LAST_WITHOUT.load(Relaxed) + 1).unwrap_or_default();
    with_thunks().iter().chain(without)
}

#[cfg(attached)]
pub fn mark_all_stale() {
    used().for_each(|slot| slot.head.store(handling::STALE.into(), Relaxed));
}

/// Marks the slots of an unmapped module as dead, since another module may get its addresses.
pub fn forget(code: Range<usize>, stubs: Range<usize>) {
    for slot in used() {
        let resume = slot.resume.load(Acquire);
        let caller = slot.return_address.load(Relaxed);
        let follows_dead = Slot::of_thunk(caller).is_some_and(|it| it.resume.load(Relaxed) == DEAD);
        if resume > FILLING && (stubs.contains(&resume) || code.contains(&caller) || follows_dead) {
            slot.resume.store(DEAD, Release);
        }
    }
}
