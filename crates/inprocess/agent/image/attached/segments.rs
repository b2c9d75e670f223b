//! Puts each recorder's shared memory where the last one's was.

use crate::arch::{self, sysno};
use crate::sys;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

/// The addresses that one kind of segment occupies. Its size is 0 before the first is mapped.
pub struct Place {
    address: AtomicUsize,
    size: AtomicUsize,
}

pub static CHANNEL: Place = Place::new();
pub static COUNTERS: Place = Place::new();
pub static LOCKS: Place = Place::new();

impl Place {
    const fn new() -> Self {
        Self { address: AtomicUsize::new(0), size: AtomicUsize::new(0) }
    }

    pub fn attach(&self, id: usize, size: usize) -> Option<usize> {
        self.replace(id, sys::attach_segment(id)?, size)
    }

    /// Moves a segment that has just been attached at `fresh` to the old place, if it fits there.
    /// Returns its address from now on.
    pub fn replace(&self, id: usize, fresh: usize, size: usize) -> Option<usize> {
        const REMAP: usize = 0o40000;
        const PRIVATE_FIXED: usize = 0x32 | arch::MAP_NORESERVE;
        let old = self.address.load(Relaxed);
        let room = self.size.load(Relaxed);
        // SAFETY: those addresses are ours, and stay mapped with contents that are valid whatever
        // they are.
        unsafe {
            if room != size && room != 0 {
                sys::syscall(
                    sysno::MMAP,
                    [old, room, sys::READ | sys::WRITE, PRIVATE_FIXED, usize::MAX],
                )
                .ok()?;
            }
            if size <= room {
                sys::detach_segment(fresh);
                return sys::syscall(sysno::SHMAT, [id, old, REMAP]).ok();
            }
        }
        self.address.store(fresh, Relaxed);
        self.size.store(size, Relaxed);
        Some(fresh)
    }
}
