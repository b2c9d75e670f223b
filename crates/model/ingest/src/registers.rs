//! From perf's register numbers to DWARF's.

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
