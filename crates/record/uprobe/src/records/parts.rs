//! Reads the records in which a stack comes.

use super::record;
use super::stacks::{PAGE, PAGES};
use crate::registers;
use crate::ring::Hit;
use tracewright_abi::Arch;

/// One of the records in which a stack comes.
pub enum StackPart<'a> {
    /// The next [extras](tracewright_channel::extras) of the stack that follows.
    Extras(&'a [u8]),
    /// The frames of a stack that the kernel has walked, innermost first.
    Frames(&'a [u8]),
    /// The next bytes of a stack that it has copied.
    StackBytes(&'a [u8]),
    /// The registers, which end such a copy.
    Registers(SavedRegisters<'a>),
}

impl<'a> StackPart<'a> {
    /// The most bytes of a stack that are copied, less a page.
    pub const FULL_COPY: usize = (PAGES - 1) * PAGE;

    /// Returns `None` for a record that is no part of a stack.
    #[inline]
    pub(crate) fn of(hit: &Hit<'a>) -> Option<Self> {
        Some(match hit.site {
            record::STEP => return None,
            record::EXTRAS => Self::Extras(hit.snapshot),
            record::FRAMES => Self::Frames(hit.snapshot),
            record::STACK_BYTES => Self::StackBytes(hit.snapshot),
            _ => Self::Registers(SavedRegisters(hit.snapshot)),
        })
    }
}

/// A thread's `pt_regs`.
pub struct SavedRegisters<'a>(&'a [u8]);

impl SavedRegisters<'_> {
    fn at(&self, slot: u16) -> Option<u64> {
        let bytes = self.0.get(usize::from(slot) * size_of::<usize>()..)?;
        Some(usize::from_ne_bytes(*bytes.first_chunk()?) as u64)
    }

    /// The register with this DWARF number.
    pub fn get(&self, register: u16) -> Option<u64> {
        self.at(registers::slot(Arch::HOST, register)?)
    }

    /// The program counter.
    pub fn pc(&self) -> u64 {
        self.at(registers::pc_slot(Arch::HOST)).unwrap_or(0)
    }
}
