//! From perf's register numbers to DWARF's.

use crate::UserState;
use tracewright_abi::{Arch, RuntimeAddress};
use tracewright_unwind::Registers;

struct Numbering {
    pc: u32,
    /// Perf and DWARF agree on the numbers below this.
    alike: u16,
    /// Pairs of perf's number and DWARF's.
    others: &'static [(u32, u16)],
    /// A register, and the values of which it holds one for as long as an exec runs.
    in_exec: (u32, &'static [u64]),
}

#[rustfmt::skip]
const X86_64: Numbering = Numbering {
    pc: 8,
    alike: 0,
    others: &[
        (0, 0), (1, 3), (2, 2), (3, 1), (4, 4), (5, 5), (6, 6), (7, 7),
        (16, 8), (17, 9), (18, 10), (19, 11), (20, 12), (21, 13), (22, 14), (23, 15),
    ],
    // -ENOSYS, as in any system call. The others keep the call's number.
    in_exec: (0, &[-38_i64 as u64]),
};
const I386: Numbering = Numbering {
    pc: 8,
    alike: 0,
    others: &[(0, 0), (1, 3), (2, 1), (3, 2), (4, 6), (5, 7), (6, 5), (7, 4)],
    in_exec: (0, &[-38_i32 as u32 as u64]),
};
const AARCH64: Numbering = Numbering { pc: 32, alike: 32, others: &[], in_exec: (8, &[221, 281]) };
const ARM: Numbering = Numbering { pc: 15, alike: 15, others: &[], in_exec: (7, &[11, 387]) };
const PPC64: Numbering =
    Numbering { pc: 32, alike: 32, others: &[(36, 65)], in_exec: (0, &[11, 362]) };

impl Numbering {
    fn general(&self) -> impl Iterator<Item = (u32, u16)> {
        (0..self.alike).map(|number| (number.into(), number)).chain(self.others.iter().copied())
    }
}

fn numbering(arch: Arch) -> Option<&'static Numbering> {
    match arch {
        Arch::X86_64 => Some(&X86_64),
        Arch::I386 => Some(&I386),
        Arch::Aarch64 => Some(&AARCH64),
        Arch::Arm => Some(&ARM),
        Arch::Ppc64Le => Some(&PPC64),
        Arch::Ppc64 => None,
    }
}

/// The registers to ask the kernel for, if `arch` can be sampled.
pub fn user_register_mask(arch: Arch) -> Option<u64> {
    let numbering = numbering(arch)?;
    Some(numbering.general().fold(1 << numbering.pc, |mask, (number, _)| mask | 1 << number))
}

/// A mask and its values, as a sample would have them. `value` takes DWARF's numbers.
pub fn registers_as_sampled(
    arch: Arch,
    pc: u64,
    value: impl Fn(u16) -> Option<u64>,
) -> Option<(u64, Vec<u64>)> {
    let numbering = numbering(arch)?;
    let general = numbering.general().filter_map(|(number, dwarf)| Some((number, value(dwarf)?)));
    let all: std::collections::BTreeMap<_, _> = general.chain([(numbering.pc, pc)]).collect();
    Some((all.keys().map(|number| 1 << number).sum(), all.into_values().collect()))
}

/// The program counter and the stack pointer among a sample's registers.
pub fn pc_and_sp(arch: Arch, mask: u64, values: &[u64]) -> Option<(u64, u64)> {
    let registers = convert(arch, mask, values)?.registers;
    Some((registers.pc().0, registers.sp()?.0))
}

/// A precise sample on x86-64 has the address of an instruction, but the stack from after it. If that
/// was a call, this takes off the return address that it pushed.
pub fn undo_call(arch: Arch, user: &mut UserState) {
    const SP: u32 = 7;
    const CALL_LENGTHS: std::ops::RangeInclusive<u64> = 2..=8;
    let UserState::Copy { is_32_bit: false, registers, register_mask, stack, .. } =
        user.native_mut()
    else {
        return;
    };
    let position = |number: u32| {
        let below = (*register_mask & ((1 << number) - 1)).count_ones() as usize;
        (*register_mask >> number & 1 == 1).then_some(below)
    };
    if arch == Arch::X86_64
        && let Some((sp, pc)) = position(SP).zip(position(X86_64.pc))
        && let Some(&top) = stack.first_chunk()
        && CALL_LENGTHS.contains(&u64::from_le_bytes(top).wrapping_sub(registers[pc]))
    {
        registers[sp] = registers[sp].wrapping_add(8);
        stack.drain(..8);
    }
}

pub struct SampledRegisters {
    pub registers: Registers,
    pub may_be_in_exec: bool,
}

pub fn convert(arch: Arch, mask: u64, values: &[u64]) -> Option<SampledRegisters> {
    let numbering = numbering(arch)?;
    let word = u64::MAX >> (64 - 8 * arch.word_size());
    let value = |number: u32| {
        let position = (mask & ((1 << number) - 1)).count_ones() as usize;
        values.get(position).map(|value| value & word).filter(|_| mask >> number & 1 == 1)
    };
    let mut registers = Registers::new(arch, RuntimeAddress(value(numbering.pc)?));
    for (number, dwarf_number) in numbering.general() {
        if let Some(value) = value(number) {
            registers.set(dwarf_number, value);
        }
    }
    let (register, values) = numbering.in_exec;
    let may_be_in_exec = value(register).is_some_and(|it| values.contains(&it));
    Some(SampledRegisters { registers, may_be_in_exec })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_return_address_of_the_sampled_call_is_taken_off() {
        let undone = |top: u64| {
            let stack = [top, 7].map(u64::to_le_bytes).concat();
            let registers = vec![0x800, 0x1000];
            let mut user = UserState::Copy {
                is_32_bit: false,
                registers,
                register_mask: 3 << 7,
                stack,
                hit_limit: false,
            };
            undo_call(Arch::X86_64, &mut user);
            let UserState::Copy { registers, stack, .. } = user else { panic!("it is no copy") };
            (registers[0], stack.len())
        };
        assert_eq!([0x1005, 0x1000, 0x2000].map(undone), [(0x808, 8), (0x800, 16), (0x800, 16)]);
    }
}
