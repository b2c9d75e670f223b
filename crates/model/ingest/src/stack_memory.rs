//! The memory that a stack is unwound from.

use crate::LiveHost;
use rustc_hash::FxHashMap;
use std::cell::{Cell, OnceCell, RefCell};
use std::fs::File;
use std::os::unix::fs::FileExt;
use tracewright_abi::RuntimeAddress;
use tracewright_unwind::{Memory, StackCopy};

const PAGE: usize = 4096;
/// At this many, a process's pages are dropped.
const MAX_PAGES: usize = 4096;
/// A page is read again after this many nanoseconds. Samples are converted in bursts that are shorter.
const PAGE_LIFETIME: u64 = 10_000_000;

/// What was copied at the moment of a sample.
pub struct Copies<'a> {
    stack: StackCopy<'a>,
    pieces: &'a [(u64, Vec<u8>)],
    /// Whether anything has been asked for that is not among them.
    pub has_missed: Cell<bool>,
}

impl<'a> Copies<'a> {
    pub fn new(stack: StackCopy<'a>, pieces: &'a [(u64, Vec<u8>)]) -> Self {
        Self { stack, pieces, has_missed: Cell::new(false) }
    }

    #[cold]
    fn read_piece(&self, address: RuntimeAddress, into: &mut [u8]) -> bool {
        let mut pieces = self.pieces.iter();
        let was_read = pieces.any(|(start, bytes)| {
            StackCopy { start: RuntimeAddress(*start), bytes }.read(address, into)
        });
        self.has_missed.set(self.has_missed.get() || !was_read);
        was_read
    }
}

impl Memory for Copies<'_> {
    #[inline]
    fn read(&self, address: RuntimeAddress, into: &mut [u8]) -> bool {
        self.stack.read(address, into) || self.read_piece(address, into)
    }
}

struct Page {
    bytes: Box<[u8; PAGE]>,
    read_at: u64,
}

/// A process's memory as it is now, some milliseconds after its samples. The outer frames of a stack have
/// mostly stayed as they were, but nothing proves that.
#[derive(Default)]
pub struct LateMemory {
    file: OnceCell<Option<File>>,
    /// They outlast the process, whose last samples are converted after its end.
    pages: RefCell<FxHashMap<u64, Page>>,
}

/// The copies, and late memory for what they lack.
pub struct WithLate<'a> {
    copies: &'a Copies<'a>,
    late: &'a LateMemory,
    file: &'a File,
    now: u64,
}

impl LateMemory {
    /// Returns `None` if the process cannot be read.
    pub fn behind<'a>(
        &'a self,
        copies: &'a Copies,
        pid: u32,
        host: LiveHost,
    ) -> Option<WithLate<'a>> {
        let file = self.file.get_or_init(|| (host.open_memory)(pid)).as_ref()?;
        Some(WithLate { copies, late: self, file, now: (host.now)() })
    }
}

impl WithLate<'_> {
    fn read_late(&self, address: RuntimeAddress, into: &mut [u8]) -> bool {
        let start = address.0 & !(PAGE as u64 - 1);
        let mut pages = self.late.pages.borrow_mut();
        if pages.get(&start).is_none_or(|page| page.read_at + PAGE_LIFETIME < self.now) {
            if pages.len() >= MAX_PAGES {
                pages.clear();
            }
            let mut bytes = Box::new([0; PAGE]);
            if self.file.read_exact_at(&mut *bytes, start).is_ok() {
                pages.insert(start, Page { bytes, read_at: self.now });
            }
        }
        let read = |page: &Page| {
            StackCopy { start: RuntimeAddress(start), bytes: &*page.bytes }.read(address, into)
        };
        pages.get(&start).is_some_and(read)
    }
}

impl Memory for WithLate<'_> {
    fn read(&self, address: RuntimeAddress, into: &mut [u8]) -> bool {
        self.copies.read(address, into) || self.read_late(address, into)
    }
}
