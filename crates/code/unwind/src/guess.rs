//! Callers by the chain of frames, for code that nothing describes.

use crate::arch::{Chain, Machine};
use crate::memory::read_word;
use crate::{End, Memory, Registers};
use tracewright_abi::RuntimeAddress;

/// The caller, if the registers point at something like a frame.
pub(crate) fn by_chain(
    machine: &Machine,
    callee: &Registers,
    memory: &impl Memory,
) -> Result<Registers, End> {
    let arch = callee.arch;
    let known = |number| callee.get(number).ok_or(End::NoTable);
    let read = |base: u64, offset| {
        let is_aligned = base.is_multiple_of(arch.word_size().into());
        let place = base.checked_add(offset).filter(|_| is_aligned);
        place.and_then(|at| read_word(memory, arch, at)).ok_or(End::NoTable)
    };
    let sp = known(machine.sp)?;
    let (pc, caller_sp, fp) = match machine.chain {
        Chain::Records { caller_fp, return_address, caller_sp } => match known(machine.fp)? {
            fp if fp == 0 || fp < sp => return Err(End::NoTable),
            fp => {
                (read(fp, return_address)?, fp.checked_add(caller_sp), Some(read(fp, caller_fp)?))
            }
        },
        Chain::Back { return_address } => match read(sp, 0)? {
            // The ABI ends every stack so.
            0 => return Err(End::Complete),
            back => (read(back, return_address)?, (back > sp).then_some(back), None),
        },
        Chain::None => return Err(End::NoTable),
    };
    let mut caller = Registers::new(arch, RuntimeAddress(pc));
    caller.set(machine.sp, caller_sp.ok_or(End::NoTable)?);
    if let Some(fp) = fp {
        caller.set(machine.fp, fp);
    }
    Ok(caller)
}

/// The caller of a function that has made no frame.
pub(crate) fn by_link(machine: &Machine, callee: &Registers) -> Option<Registers> {
    let mut caller = callee.clone();
    caller.pc = callee.get(machine.linked()?.link)?;
    caller.retain(machine.callee_saved | 1 << machine.sp);
    Some(caller)
}
