//! The registers of one frame.

use crate::arch;
use tracewright_abi::{Arch, RuntimeAddress};

/// Higher DWARF numbers are vector and control registers, which no stack depends on.
pub(crate) const TRACKED: u16 = 32;

/// Registers by DWARF number, each known or not.
#[derive(Clone, Debug)]
pub struct Registers {
    pub(crate) arch: Arch,
    pub(crate) pc: u64,
    known: u32,
    values: [u64; TRACKED as usize],
}

impl Registers {
    #[inline]
    pub fn new(arch: Arch, pc: RuntimeAddress) -> Self {
        Self { arch, pc: pc.0, known: 0, values: [0; TRACKED as usize] }
    }

    /// Ignores registers that play no part in unwinding.
    #[inline]
    pub fn set(&mut self, dwarf_number: u16, value: u64) {
        if dwarf_number < TRACKED {
            self.values[usize::from(dwarf_number)] = value;
            self.known |= 1 << dwarf_number;
        }
    }

    #[inline]
    pub fn get(&self, dwarf_number: u16) -> Option<u64> {
        let is_known = dwarf_number < TRACKED && self.known & (1 << dwarf_number) != 0;
        is_known.then(|| self.values[usize::from(dwarf_number)])
    }

    #[inline]
    pub fn pc(&self) -> RuntimeAddress {
        RuntimeAddress(self.pc)
    }

    #[inline]
    pub fn sp(&self) -> Option<RuntimeAddress> {
        self.get(arch::stack_pointer(self.arch)).map(RuntimeAddress)
    }

    /// Forgets every register whose bit is clear in `mask`.
    #[inline]
    pub(crate) fn retain(&mut self, mask: u32) {
        self.known &= mask;
    }
}
