//! Finds a frame's end by searching the stack, where its rule needs something that a sample lacks.
//!
//! OpenSSL keeps its old stack pointer in the red zone, which the kernel does not copy. It also keeps it in
//! a scratch register across the calls of its own helpers.

use crate::Memory;
use crate::follow::{Follower, Position, Text};
use crate::memory::read_word;
use crate::step::Callee;
use tracewright_abi::{ElfAddress, RuntimeAddress};

/// Such code realigns its stack to at most a page.
const MAX_WORDS: u64 = 1024;

impl<M: Memory> Callee<'_, M> {
    /// The address above the nearest return address whose call leads straight into the function at `address`.
    pub fn cfa_by_scan(&self, address: ElfAddress) -> Option<u64> {
        let following = self.machine.pushed()?.following.as_ref()?;
        let function = self.table.function(address.0).ok()??.range();
        let text = &Text::new(&*self.table.code);
        let follower =
            Follower { machine: self.machine, set: &following.set, text, plt: &self.table.plt };
        let sp = self.registers.sp()?.0;
        let slots = (0..MAX_WORDS).map_while(|index| sp.checked_add(8 * index));
        let mut words =
            slots.map_while(|at| Some((at, read_word(self.memory, self.registers.arch, at)?)));
        let (slot, _) = words.find(|&(_, word)| {
            let returns_to = Position::at(self.bias.to_elf(RuntimeAddress(word)).0);
            let callee = (following.direct_callee)(text, returns_to);
            callee.is_some_and(|callee| follower.soon_reaches(callee, &function))
        })?;
        slot.checked_add(8)
    }
}
