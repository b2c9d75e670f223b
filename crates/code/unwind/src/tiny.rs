//! The common rows, cut down to what finds the next frame: the stack and frame pointers.

use crate::arch::Machine;
use crate::plan::Plan;
use crate::row::{Cfa, Row, Rule};
use tracewright_channel::step::Step;

#[derive(Clone, Copy)]
pub(crate) enum Tiny {
    Step(Step),
    Outermost,
    /// The row is not a common one, and needs the general evaluator.
    General,
}

impl Tiny {
    pub fn compile(plan: &Plan, machine: &Machine) -> Self {
        match plan {
            Plan::Row(row) => step_of(row, machine).map_or(Self::General, Self::Step),
            Plan::Outermost => Self::Outermost,
            _ => Self::General,
        }
    }
}

fn step_of(row: &Row, machine: &Machine) -> Option<Step> {
    let (&Cfa::Register { register, offset }, &Rule::At(return_slot)) =
        (&row.cfa, &row.return_address)
    else {
        return None;
    };
    let is_common = (register == machine.sp || register == machine.fp)
        && offset % 4 == 0
        && machine.linked().is_none_or(|linked| row.rule(linked.set.link).is_none())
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
    is_common.then_some(Step {
        cfa_offset,
        return_offset,
        fp_offset,
        cfa_from_fp: register == machine.fp,
    })
}
