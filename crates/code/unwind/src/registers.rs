//! The registers of one frame.

use crate::arch;
use tracewright_abi::{Arch, RuntimeAddress};

pub(crate) const SLOTS: usize = 33;

/// Where [`Registers`] keeps a register. Only the general registers and PowerPC's link register
/// have a slot, since no stack depends on the others.
#[inline]
pub(crate) fn slot(dwarf_number: u16) -> Option<usize> {
    match dwarf_number {
        0..32 => Some(dwarf_number.into()),
        65 => Some(32),
        _ => None,
    }
}

/// The registers of one frame, by DWARF number. Each is either known or not.
#[derive(Clone, Debug)]
pub struct Registers {
    pub(crate) arch: Arch,
    pub(crate) pc: u64,
    known: u64,
    values: [u64; SLOTS],
}

impl Registers {
    /// Makes a set in which only the program counter is known.
    #[inline]
    pub fn new(arch: Arch, pc: RuntimeAddress) -> Self {
        Self { arch, pc: pc.0, known: 0, values: [0; SLOTS] }
    }

    /// Sets a register. One that plays no part in unwinding is ignored.
    #[inline]
    pub fn set(&mut self, dwarf_number: u16, value: u64) {
        if let Some(slot) = slot(dwarf_number) {
            self.values[slot] = value;
            self.known |= 1 << slot;
        }
    }

    /// A register's value, or `None` if it is not known.
    #[inline]
    pub fn get(&self, dwarf_number: u16) -> Option<u64> {
        slot(dwarf_number).filter(|slot| self.known >> slot & 1 == 1).map(|slot| self.values[slot])
    }

    /// The program counter.
    #[inline]
    pub fn pc(&self) -> RuntimeAddress {
        RuntimeAddress(self.pc)
    }

    /// The stack pointer, or `None` if it is not known.
    #[inline]
    pub fn sp(&self) -> Option<RuntimeAddress> {
        self.get(arch::stack_pointer(self.arch)).map(RuntimeAddress)
    }

    pub(crate) fn forget(&mut self, dwarf_number: u16) {
        self.known &= !slot(dwarf_number).map_or(0, |slot| 1 << slot);
    }

    /// Forgets every register whose bit is clear in `mask`.
    #[inline]
    pub(crate) fn retain(&mut self, mask: u64) {
        self.known &= mask;
    }
}
