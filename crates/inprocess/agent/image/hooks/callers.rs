//! Finds the module that a return address is in. Any thread may search, and the loader's lock
//! covers changes.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

const MAX_MODULES: usize = 4096;

/// A module from which hooked functions may be called.
pub struct Loaded {
    code_start: AtomicUsize,
    /// 0 if this entry is free.
    code_end: AtomicUsize,
    pub bias: AtomicUsize,
    /// The number that the recorder has given the module.
    pub number: AtomicU32,
    /// Whether calls from this module are recorded.
    pub is_wanted: AtomicBool,
    pub stubs_start: AtomicUsize,
    pub stubs_end: AtomicUsize,
    /// A hash of its plan, by which a later recorder can reuse the stubs.
    #[cfg(attached)]
    pub plan: AtomicUsize,
}

// SAFETY: all zeros is valid for atomics.
#[unsafe(link_section = ".sbss.hooks")]
static LOADED: [Loaded; MAX_MODULES] = unsafe { core::mem::zeroed() };
static USED: AtomicUsize = AtomicUsize::new(0);

impl Loaded {
    pub fn code(&self) -> Range<usize> {
        let end = self.code_end.load(Acquire);
        self.code_start.load(Relaxed)..end
    }

    pub fn stubs(&self) -> Range<usize> {
        self.stubs_start.load(Relaxed)..self.stubs_end.load(Relaxed)
    }

    pub fn free(&self) {
        self.code_end.store(0, Release);
    }
}

pub fn loaded() -> impl Iterator<Item = &'static Loaded> {
    LOADED.iter().take(USED.load(Relaxed)).filter(|module| !module.code().is_empty())
}

pub fn add(code: Range<usize>, fill: impl FnOnce(&Loaded)) -> Option<&'static Loaded> {
    let (index, entry) = LOADED.iter().enumerate().find(|(_, entry)| entry.code().end == 0)?;
    fill(entry);
    entry.code_start.store(code.start, Relaxed);
    entry.code_end.store(code.end, Release);
    USED.fetch_max(index + 1, Relaxed);
    Some(entry)
}
