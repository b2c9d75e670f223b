//! What ARM instructions do to the stack and to the flow of control, and what Thumb shares of it.

use super::{IP, LR, PC, SP};
use crate::follow::{Effect, Flow, Indexing, Instruction, Position, Text, bits, signed};

pub(super) fn decode(text: &Text, at: Position) -> Option<Instruction> {
    let [word] = text.words(at)?;
    let base = bits(word, 16, 4);
    let target = bits(word, 12, 4);
    let source = bits(word, 0, 4);
    let mut it = Instruction::new(at.moved(4));
    it.is_conditional = word >> 28 < 14;
    match bits(word, 25, 3) {
        5 if word >> 28 == 15 || bits(word, 24, 1) == 1 => it.flow = Flow::Call,
        _ if word >> 28 == 15 => {}
        5 => it.flow = Flow::Branch(at.moved(8 + 4 * signed(word, 0, 24))),
        0 if word & 0x0fff_fff0 == 0x012f_ff30 => it.flow = Flow::Call,
        0 if word & 0x0fff_fff0 == 0x012f_ff10 => it.flow = jump_to(source),
        0 if word & 0x0fff_0ff0 == 0x01a0_0000 => copy(&mut it, target, source),
        // ldrd and strd
        0 if word & 0x0050_00d0 == 0x0040_00d0 => {
            let indexing = indexing(word, i64::from(bits(word, 8, 4) << 4 | source), true);
            it.transfer(word & 0x20 == 0, [Some(target), Some(target + 1)], 4, base, indexing);
        }
        // Multiplications and short transfers; then comparisons and the like.
        0 if word & 0x90 == 0x90 => {}
        0 | 1 if bits(word, 23, 2) == 2 => {}
        1 if matches!(bits(word, 21, 4), 2 | 4) && target != PC => {
            let amount = i64::from((word & 0xff).rotate_right(2 * (word >> 8 & 15)) as i32);
            it.add(target, base, if bits(word, 21, 4) == 2 { -amount } else { amount });
        }
        // A jump into a run of cases, any of which leads to the function's end.
        0 if target == PC && base == PC && source != IP => it.flow = Flow::Branch(at.moved(8)),
        0 | 1 if target == PC => {
            it.flow = if source == IP || base == IP { Flow::TailCall } else { Flow::Indirect }
        }
        0 | 1 => it.effects.push(Effect::Clobber(target)),
        2 => {
            let register = (bits(word, 22, 1) == 0).then_some(target);
            transfer(&mut it, word, [register], indexing(word, bits(word, 0, 12).into(), true));
        }
        3 if word & 0x0ff0_00f0 == 0x07f0_00f0 => return None, // udf
        3 if word & 0x0010_f010 == 0x0010_f000 => it.flow = Flow::Indirect,
        4 => transfer_many(&mut it, word),
        6 => transfer_vectors(&mut it, word),
        _ => {}
    }
    Some(it)
}

pub(super) fn jump_to(register: u16) -> Flow {
    match register {
        LR => Flow::Return(LR),
        IP => Flow::TailCall,
        _ => Flow::Indirect,
    }
}

pub(super) fn copy(it: &mut Instruction, target: u16, source: u16) {
    if target == PC { it.flow = jump_to(source) } else { it.add(target, source, 0) }
}

/// Decodes the P, U and W bits. In ARM code, indexing after the transfer always writes back.
pub(super) fn indexing(word: u32, amount: i64, is_arm: bool) -> Indexing {
    let offset = if bits(word, 23, 1) == 1 { amount } else { -amount };
    match (bits(word, 24, 1), bits(word, 21, 1)) {
        (1, 1) => Indexing::Before(offset),
        (0, writes_back) if is_arm || writes_back == 1 => Indexing::After(offset),
        _ => Indexing::Offset(offset),
    }
}

/// Decodes a load or a store. Both instruction sets keep the base register and the load bit in the
/// same places.
pub(super) fn transfer(
    it: &mut Instruction,
    word: u32,
    registers: impl IntoIterator<Item = Option<u16>>,
    indexing: Indexing,
) {
    let base = bits(word, 16, 4);
    it.transfer(bits(word, 20, 1) == 1, registers, 4, base, indexing);
    if it.effects.iter().any(|effect| matches!(effect, Effect::Load { target: PC, .. })) {
        it.flow = match base {
            SP | 11 => Flow::Return(PC),
            IP | PC => Flow::TailCall,
            _ => Flow::Indirect,
        };
    }
}

/// `ldm` and `stm`, of which `push` and `pop` are cases.
pub(super) fn transfer_many(it: &mut Instruction, word: u32) {
    let size = 4 * i64::from((word as u16).count_ones());
    let (first, change) = match bits(word, 23, 2) {
        0 => (4 - size, -size),
        1 => (0, size),
        2 => (-size, -size),
        _ => (4, size),
    };
    let registers = (0..16).filter(|number| word >> number & 1 == 1).map(Some);
    transfer(it, word, registers, Indexing::Offset(first));
    if bits(word, 21, 1) == 1 {
        it.add(bits(word, 16, 4), bits(word, 16, 4), change);
    }
}

/// `vpush` and `vpop`, among others.
pub(super) fn transfer_vectors(it: &mut Instruction, word: u32) {
    if bits(word, 21, 1) == 1 {
        let indexing = indexing(word, 4 * i64::from(word & 0xff), false);
        it.transfer(false, [], 4, bits(word, 16, 4), indexing);
    }
}
