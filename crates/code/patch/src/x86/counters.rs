//! Finds what code does with global words: where it draws a number from an atomic counter and checks that it is
//! not 0, and which slots it reads.

use super::referenced_address;
use crate::{Functions, Survey};
use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};

/// The registers, by their DWARF numbers.
const REGISTERS: [Register; 16] = {
    use Register::*;
    [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15]
};

impl Survey {
    /// As [`Self::draws_from`], in x86 code.
    pub(crate) fn draws_of_x86(
        &self,
        functions: &Functions,
        counter: u64,
        slots: &[u64],
    ) -> Vec<(u64, u16)> {
        let mut candidates = Vec::new();
        for section in &self.sections {
            let opcodes = memchr::memmem::find_iter(&section.data, &[0x0f, 0xc1]);
            candidates
                .extend(opcodes.filter_map(|at| functions.around(section.address.0 + at as u64)));
        }
        candidates.dedup();
        let mut found = Vec::new();
        for function in candidates {
            let code: Vec<_> = self.decode(functions.extent(function)).collect();
            for (index, draw) in code.iter().enumerate() {
                if draw.mnemonic() == Mnemonic::Xadd
                    && let Some(number) = REGISTERS.iter().position(|&it| it == draw.op1_register())
                    && code[index + 1..].iter().take(3).any(|it| tests(it, draw.op1_register()))
                    && is_on(counter, slots, draw, &code[..index])
                {
                    found.push((draw.next_ip(), number as u16));
                }
            }
        }
        found
    }

    /// The addresses of the words that a function calls through or loads. On other machines there are none.
    pub(crate) fn slots_read_by(&self, functions: &Functions, function: usize) -> Vec<u64> {
        if self.machine.is_some() {
            return Vec::new();
        }
        let code = self.decode(functions.extent(function));
        let reads =
            code.filter(|it| it.is_ip_rel_memory_operand() && it.mnemonic() != Mnemonic::Lea);
        reads.map(|it| it.ip_rel_memory_address()).collect()
    }
}

fn tests(instruction: &Instruction, register: Register) -> bool {
    instruction.mnemonic() == Mnemonic::Test && instruction.op0_register() == register
}

/// Whether the instruction names the counter, or a register that was last set to its address.
fn is_on(counter: u64, slots: &[u64], draw: &Instruction, before: &[Instruction]) -> bool {
    if let Some(address) = referenced_address(draw) {
        return address == counter;
    }
    let mut factory = InstructionInfoFactory::new();
    let setter = before.iter().rev().find(|it| {
        let mut used = factory.info(it).used_registers().iter();
        used.any(|used| {
            used.register().full_register() == draw.memory_base() && used.access() != OpAccess::Read
        })
    });
    let Some((setter, address)) = setter.and_then(|it| Some((it, referenced_address(it)?))) else {
        return false;
    };
    let is_load = setter.mnemonic() == Mnemonic::Mov && setter.is_ip_rel_memory_operand();
    draw.memory_displacement64() == 0
        && if is_load { slots.contains(&address) } else { address == counter }
}
