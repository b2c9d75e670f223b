//! The memory that a stack is unwound from.

use crate::live_memory::LiveMemory;
use std::cell::Cell;
use tracewright_abi::RuntimeAddress;
use tracewright_unwind::{End, Memory, StackCopy};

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

    /// Whether unwinding has ended at the very page where the kernel's copy did. That page has been written to,
    /// so the kernel was moving it or had swapped it out. Frames so near the top will not stay as they were.
    pub fn lacks_page_in_use(&self, end: End) -> bool {
        const PAGE: u64 = 4096;
        let missing = self.stack.start.0.wrapping_add(self.stack.bytes.len() as u64);
        matches!(end, End::Unreadable { address, .. } if address.0 / PAGE == missing / PAGE)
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

/// The copies, and the process's memory for what they lack. The outer frames of a stack have mostly stayed
/// as they were, but nothing proves that.
pub struct WithLive<'a>(pub &'a Copies<'a>, pub &'a LiveMemory);

impl Memory for WithLive<'_> {
    fn read(&self, address: RuntimeAddress, into: &mut [u8]) -> bool {
        self.0.read(address, into) || self.1.read(address, into)
    }
}
