//! Cuts an x86-64 instruction down to what it does to the general registers and the stack.

use super::{RBP, RIP, RSP};
use crate::follow::{Effect, Flow, Indexing, Instruction, Position, Text};
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, InstructionInfoOptions, Mnemonic,
    OpAccess, OpKind, Register,
};

const MAX_LENGTH: usize = 15;

/// An operand that is a whole general register, a word at a fixed distance from one, or a number.
#[derive(Clone, Copy)]
enum Operand {
    Register(u16),
    Memory { base: u16, offset: i64 },
    Number(i64),
    Other,
}

/// DWARF's number for a 64-bit general register.
fn number_of(register: Register) -> Option<u16> {
    // The encoding orders them as rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi and r8 to r15.
    const NUMBERS: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
    register.is_gpr64().then(|| NUMBERS[register.number()])
}

fn operand(raw: &iced_x86::Instruction, index: u32) -> Operand {
    let is_plain = raw.memory_index() == Register::None && raw.segment_prefix() == Register::None;
    let found = match raw.op_kind(index) {
        OpKind::Register => number_of(raw.op_register(index)).map(Operand::Register),
        OpKind::Memory if is_plain => {
            let offset = raw.memory_displacement64().cast_signed();
            number_of(raw.memory_base()).map(|base| Operand::Memory { base, offset })
        }
        OpKind::Immediate8to64 | OpKind::Immediate32to64 => {
            Some(Operand::Number(raw.immediate(index).cast_signed()))
        }
        _ => None,
    };
    found.unwrap_or(Operand::Other)
}

/// It is `None` for bytes that are no instruction, and for an instruction that stops the program.
pub(super) fn decode(text: &Text, at: Position) -> Option<Instruction> {
    let bytes = text.bytes::<MAX_LENGTH>(at)?;
    let raw = Decoder::with_ip(64, &bytes, at.address, DecoderOptions::NONE).decode();
    let mut instruction = Instruction::new(at.moved(raw.len() as i64));
    let target = Flow::Branch(Position::at(raw.near_branch_target()));
    match raw.flow_control() {
        _ if raw.mnemonic() == Mnemonic::Hlt => return None,
        _ if raw.mnemonic() == Mnemonic::Syscall => add_clobbers(&raw, &mut instruction),
        FlowControl::Exception | FlowControl::Interrupt => return None,
        FlowControl::Call | FlowControl::IndirectCall => instruction.flow = Flow::Call,
        FlowControl::UnconditionalBranch => instruction.flow = target,
        FlowControl::ConditionalBranch => instruction.set_conditional_flow(target),
        FlowControl::IndirectBranch if raw.is_ip_rel_memory_operand() => {
            instruction.flow = Flow::TailCall;
        }
        FlowControl::IndirectBranch => instruction.flow = Flow::Indirect,
        FlowControl::Return => {
            let popped = Indexing::After(raw.stack_pointer_increment().into());
            instruction.transfer(true, [Some(RIP)], 8, RSP, popped);
            instruction.flow = Flow::Return(RIP);
        }
        FlowControl::Next | FlowControl::XbeginXabortXend => add_effects(&raw, &mut instruction),
    }
    Some(instruction)
}

fn add_effects(raw: &iced_x86::Instruction, instruction: &mut Instruction) {
    use Operand::{Memory, Number, Register};
    let moved = i64::from(raw.stack_pointer_increment());
    match (raw.mnemonic(), operand(raw, 0), operand(raw, 1)) {
        (Mnemonic::Push, Register(source), _) => {
            instruction.transfer(false, [Some(source)], 8, RSP, Indexing::Before(moved));
        }
        (Mnemonic::Pop, Register(target), _) if target != RSP => {
            instruction.transfer(true, [Some(target)], 8, RSP, Indexing::After(moved));
        }
        (Mnemonic::Push | Mnemonic::Pushfq | Mnemonic::Popfq, ..) => {
            instruction.add(RSP, RSP, moved);
        }
        (Mnemonic::Leave, ..) => {
            instruction.effects.push(Effect::Load { target: RBP, base: RBP, offset: 0 });
            instruction.add(RSP, RBP, 8);
        }
        (Mnemonic::Mov, Register(target), Register(source)) => instruction.add(target, source, 0),
        (Mnemonic::Mov, Register(target), Memory { base, offset }) => {
            instruction.effects.push(Effect::Load { target, base, offset });
        }
        (Mnemonic::Mov, Memory { base, offset }, Register(source)) => {
            instruction.effects.push(Effect::Store { source, base, offset });
        }
        (Mnemonic::Lea, Register(target), Memory { base, offset }) => {
            instruction.add(target, base, offset);
        }
        (Mnemonic::Add, Register(target), Number(amount)) => {
            instruction.add(target, target, amount)
        }
        (Mnemonic::Sub, Register(target), Number(amount)) => {
            instruction.add(target, target, -amount);
        }
        _ => add_clobbers(raw, instruction),
    }
}

fn add_clobbers(raw: &iced_x86::Instruction, instruction: &mut Instruction) {
    let mut factory = InstructionInfoFactory::new();
    let used = factory.info_options(raw, InstructionInfoOptions::NO_MEMORY_USAGE).used_registers();
    let written =
        used.iter().filter(|it| !matches!(it.access(), OpAccess::Read | OpAccess::CondRead));
    let numbers = written.filter_map(|it| number_of(it.register().full_register()));
    instruction.effects.extend(numbers.map(Effect::Clobber));
}
