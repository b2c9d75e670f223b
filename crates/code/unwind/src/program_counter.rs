//! From a raw program counter to the place in the program that it stands for.

use crate::arch::Machine;
use crate::{AddressSpace, Code, Frame, Registers};
use tracewright_abi::RuntimeAddress;

/// The frame that `registers` stand for, once they have been taken out of any detour. Their
/// program counter keeps the bit that marks Thumb code.
#[inline]
pub(crate) fn frame_of(
    machine: &Machine,
    space: &impl AddressSpace,
    registers: &mut Registers,
    mut is_return_address: bool,
) -> Frame {
    registers.pc = strip_pointer_authentication(machine, space, registers.pc);
    let address = |registers: &Registers| RuntimeAddress(registers.pc & !machine.mode_bit());
    if let Some((detour, sp)) = space.detour(address(registers)).zip(registers.get(machine.sp)) {
        is_return_address = detour.is_return_address;
        registers.pc = strip_pointer_authentication(machine, space, detour.address.0);
        registers.set(machine.sp, sp.wrapping_add(detour.pushed.into()));
    }
    let sp = registers.get(machine.sp).unwrap_or(0);
    Frame { sp, ..Frame::new(address(registers), is_return_address) }
}

/// The code that a frame is in. The kernel's signal trampoline is returned to, and yet may be the
/// first thing in its mapping, so the address itself is tried too.
#[inline(always)]
pub(crate) fn code_of<'a>(
    machine: &Machine,
    space: &'a impl AddressSpace,
    frame: Frame,
) -> Option<Code<'a>> {
    space
        .locate(frame.lookup_address())
        .or_else(|| machine.linked().and_then(|_| space.locate(frame.address)))
}

/// Strips a pointer authentication code. Nothing in a sample says how many bits that takes, so this
/// clears the fewest that leave an address in code.
#[inline]
pub(crate) fn strip_pointer_authentication(
    machine: &Machine,
    space: &impl AddressSpace,
    pc: u64,
) -> u64 {
    let Some(linked) = machine.linked() else { return pc };
    let mut candidates = linked.address_bits.iter().map(|bits| pc & u64::MAX >> (64 - bits));
    let widest = candidates.clone().next().unwrap_or(pc);
    let is_code = |&it: &u64| {
        space.locate(RuntimeAddress(it)).is_some() || space.detour(RuntimeAddress(it)).is_some()
    };
    match candidates.clone().next_back() {
        Some(narrowest) if narrowest != widest => candidates.find(is_code).unwrap_or(widest),
        _ => widest,
    }
}
