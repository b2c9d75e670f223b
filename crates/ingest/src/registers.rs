//! From perf's register numbers to DWARF's.

use tracewright_abi::{Arch, RuntimeAddress};
use tracewright_unwind::Registers;

struct Numbering {
    pc: u32,
    /// Pairs of perf's number and DWARF's.
    general: &'static [(u32, u16)],
    /// The register that holds `-ENOSYS` for as long as a system call runs.
    in_system_call: u32,
}

#[rustfmt::skip]
const X86_64: Numbering = Numbering {
    pc: 8,
    general: &[
        (0, 0), (1, 3), (2, 2), (3, 1), (4, 4), (5, 5), (6, 6), (7, 7),
        (16, 8), (17, 9), (18, 10), (19, 11), (20, 12), (21, 13), (22, 14), (23, 15),
    ],
    in_system_call: 0,
};

fn numbering(arch: Arch) -> Option<&'static Numbering> {
    (arch == Arch::X86_64).then_some(&X86_64)
}

/// The registers to ask the kernel for, if `arch` can be sampled.
pub fn user_register_mask(arch: Arch) -> Option<u64> {
    let Numbering { pc, general, .. } = numbering(arch)?;
    Some(general.iter().fold(1 << pc, |mask, (number, _)| mask | 1 << number))
}

/// A mask and its values, as a sample would have them. `value` takes DWARF's numbers.
pub fn registers_as_sampled(
    arch: Arch,
    pc: u64,
    value: impl Fn(u16) -> Option<u64>,
) -> Option<(u64, Vec<u64>)> {
    let numbering = numbering(arch)?;
    let general =
        numbering.general.iter().filter_map(|&(number, dwarf)| Some((number, value(dwarf)?)));
    let all: std::collections::BTreeMap<_, _> = general.chain([(numbering.pc, pc)]).collect();
    Some((all.keys().map(|number| 1 << number).sum(), all.into_values().collect()))
}

pub struct SampledRegisters {
    pub registers: Registers,
    pub in_system_call: bool,
}

pub fn convert(arch: Arch, mask: u64, values: &[u64]) -> Option<SampledRegisters> {
    const ENOSYS: i64 = 38;
    let numbering = numbering(arch)?;
    let value = |number: u32| {
        let position = (mask & ((1 << number) - 1)).count_ones() as usize;
        values.get(position).copied().filter(|_| mask >> number & 1 == 1)
    };
    let mut registers = Registers::new(arch, RuntimeAddress(value(numbering.pc)?));
    for &(number, dwarf_number) in numbering.general {
        if let Some(value) = value(number) {
            registers.set(dwarf_number, value);
        }
    }
    let in_system_call = value(numbering.in_system_call) == Some(-ENOSYS as u64);
    Some(SampledRegisters { registers, in_system_call })
}
