//! The common rows, cut down to what finds the next frame: the stack and frame pointers.

use crate::Memory;
use crate::arch::Machine;
use crate::memory::read_word;
use crate::plan::Plan;
use crate::row::{Cfa, Row, Rule};
use tracewright_abi::Arch;

#[derive(Clone, Copy)]
pub(crate) enum Tiny {
    Step(Step),
    Outermost,
    /// The row is not a common one, and needs the general evaluator.
    General,
}

/// A common row in compact form. Small fields keep the cache small.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// The CFA's offset from its base register, in units of four bytes.
    cfa_offset: u16,
    /// The offset in bytes from the CFA to the return address.
    return_offset: i16,
    /// The offset in bytes from the CFA to the saved frame pointer, or 0 if the register is
    /// untouched.
    fp_offset: i16,
    cfa_from_fp: bool,
}

/// The only registers that tiny rules follow.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    pub pc: u64,
    pub sp: u64,
    pub fp: Option<u64>,
}

impl Tiny {
    pub fn compile(plan: &Plan, machine: &Machine) -> Self {
        match plan {
            Plan::Row(row) => Step::compile(row, machine).map_or(Self::General, Self::Step),
            Plan::Outermost => Self::Outermost,
            _ => Self::General,
        }
    }
}

impl Step {
    fn compile(row: &Row, machine: &Machine) -> Option<Self> {
        let (&Cfa::Register { register, offset }, &Rule::At(return_slot)) =
            (&row.cfa, &row.return_address)
        else {
            return None;
        };
        let is_common = (register == machine.sp || register == machine.fp)
            && offset % 4 == 0
            && machine.linked().is_none_or(|linked| row.rule(linked.link).is_none())
            && !row.is_signal_frame
            && row.rule(machine.sp).is_none();
        let fp_offset = match row.rule(machine.fp) {
            None => 0,
            Some(&Rule::In(register)) if register == machine.fp => 0,
            Some(&Rule::At(offset)) if row.was_inside_frame(offset) => offset.try_into().ok()?,
            Some(_) => return None,
        };
        let cfa_offset = (offset / 4).try_into().ok()?;
        let return_offset = return_slot.try_into().ok()?;
        is_common.then_some(Self {
            cfa_offset,
            return_offset,
            fp_offset,
            cfa_from_fp: register == machine.fp,
        })
    }

    /// Steps to the caller. On anything unusual it returns `None`, and the general evaluator takes
    /// over.
    #[inline(always)]
    pub fn apply(self, callee: Cursor, memory: &impl Memory, arch: Arch) -> Option<Cursor> {
        let base = if self.cfa_from_fp { callee.fp? } else { callee.sp };
        let cfa = base.wrapping_add(4 * u64::from(self.cfa_offset));
        let pc = read_word(memory, arch, cfa.wrapping_add_signed(self.return_offset.into()))?;
        if cfa <= callee.sp || pc == 0 {
            return None;
        }
        let fp_slot = cfa.wrapping_add_signed(self.fp_offset.into());
        let is_saved = self.fp_offset != 0 && fp_slot >= callee.sp;
        let fp = if is_saved { Some(read_word(memory, arch, fp_slot)?) } else { callee.fp };
        Some(Cursor { pc, sp: cfa, fp })
    }
}
