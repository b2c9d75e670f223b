//! x86-64, where a jump covers several instructions.

mod counters;
mod interior;
mod liveness;
mod padding;
mod planner;
mod site;
mod stubs;
mod sweep;
mod tables;

pub(crate) use padding::Padding;
pub(crate) use planner::plan;

use crate::Survey;
use crate::flow::{Flow, FlowInstruction};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use std::ops::Range;

pub(crate) fn ends_flow(instruction: &Instruction) -> bool {
    use FlowControl::*;
    matches!(instruction.flow_control(), UnconditionalBranch | IndirectBranch | Return)
        || instruction.mnemonic() == Mnemonic::Ud2
}

pub(crate) fn branch_target(instruction: &Instruction) -> Option<u64> {
    (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64())
}

/// The address of code or data that an instruction names, other than by branching to it.
pub(crate) fn referenced_address(instruction: &Instruction) -> Option<u64> {
    let is_absolute =
        instruction.memory_base() == Register::None && instruction.memory_displ_size() > 0;
    if instruction.is_ip_rel_memory_operand() || is_absolute {
        return Some(instruction.memory_displacement64());
    }
    let is_constant =
        matches!(instruction.op1_kind(), OpKind::Immediate32 | OpKind::Immediate32to64);
    (is_constant && instruction.mnemonic() == Mnemonic::Mov)
        .then(|| instruction.immediate32().into())
}

impl Survey {
    pub(crate) fn decode(&self, range: Range<u64>) -> impl Iterator<Item = Instruction> {
        let code = self.code(range.start);
        let code = &code[..code.len().min(range.end.saturating_sub(range.start) as usize)];
        Decoder::with_ip(64, code, range.start, DecoderOptions::NONE).into_iter()
    }

    pub(crate) fn instructions_of_x86(&self, range: Range<u64>) -> Vec<FlowInstruction> {
        let has_table = self
            .edges_into(range.start + 1..range.end)
            .iter()
            .any(|it| it.source == crate::survey::ANYWHERE);
        let flow = |it: &Instruction| match (it.flow_control(), branch_target(it)) {
            (_, target) if site::is_call(it) => Flow::Call(target),
            (_, Some(target)) => Flow::Jump { target, is_conditional: !ends_flow(it) },
            (FlowControl::Return, _) => Flow::Return { pops: 0, condition: None },
            (FlowControl::IndirectBranch, _)
                if it.is_ip_rel_memory_operand() || (!has_table && self.has_no_frame(it.ip())) =>
            {
                Flow::JumpByPointer
            }
            (FlowControl::IndirectBranch, _) => Flow::JumpByTable,
            _ => Flow::Next,
        };
        self.decode(range)
            .map(|it| FlowInstruction { address: it.ip(), next: it.next_ip(), flow: flow(&it) })
            .collect()
    }

    /// The addresses that the code takes, other than to branch there.
    pub(crate) fn references_of_x86(&self, range: Range<u64>) -> Vec<u64> {
        self.decode(range)
            .filter(|it| it.flow_control() == FlowControl::Next)
            .filter_map(|it| referenced_address(&it))
            .collect()
    }
}
