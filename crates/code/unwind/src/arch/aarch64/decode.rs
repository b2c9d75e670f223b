//! What A64 instructions do to the stack and to the flow of control.

use super::{LR, SP};
use crate::follow::{Effect, Flow, Indexing, Instruction, Position, Text, bits, signed};

pub(super) fn decode(text: &Text, at: Position) -> Option<Instruction> {
    let [word] = text.words(at)?;
    let target = bits(word, 0, 5);
    let base = bits(word, 5, 5);
    let branch = |low, width| Flow::Branch(at.moved(4 * signed(word, low, width)));
    let is_load = bits(word, 22, 1) == 1;
    let mut it = Instruction::new(at.moved(4));
    match word {
        _ if word >> 16 == 0 || word & 0xffe0_001f == 0xd420_0000 => return None, // udf, brk
        _ if word >> 26 == 0b000101 => it.flow = branch(0, 26),
        _ if word >> 26 == 0b100101 => it.flow = Flow::Call,
        // b.cond, cbz and cbnz; then tbz and tbnz
        _ if word >> 24 == 0x54 || bits(word, 25, 6) == 0b011010 => {
            it.set_conditional_flow(branch(5, 19))
        }
        _ if bits(word, 25, 6) == 0b011011 => it.set_conditional_flow(branch(5, 14)),
        0xd65f_0bff | 0xd65f_0fff => it.flow = Flow::Return(LR), // retaa, retab
        _ if word >> 25 == 0b1101011 => {
            it.flow = match bits(word, 21, 3) {
                0 if matches!(base, 16 | 17) => Flow::TailCall,
                0 => Flow::Indirect,
                1 => Flow::Call,
                2 => Flow::Return(base),
                _ => return None,
            }
        }
        // add and sub of a constant
        _ if word & 0xbf80_0000 == 0x9100_0000 => {
            let amount = i64::from(bits(word, 10, 12)) << (12 * bits(word, 22, 1));
            it.add(target, base, if bits(word, 30, 1) == 1 { -amount } else { amount });
        }
        // add and sub of a register, in the form that can name sp
        _ if word & 0xbfe0_0000 == 0x8b20_0000 => it.effects.push(Effect::Clobber(target)),
        // mov
        _ if word & 0xffe0_ffe0 == 0xaa00_03e0 && target != SP && bits(word, 16, 5) != SP => {
            it.add(target, bits(word, 16, 5), 0)
        }
        // ldp and stp
        _ if word & 0x3a00_0000 == 0x2800_0000 => {
            let is_general = word >> 26 == 0b101010;
            let scale = if bits(word, 26, 1) == 1 { 4 << (word >> 30) } else { 4 << (word >> 31) };
            let indexing = indexing(bits(word, 23, 2), scale * signed(word, 15, 7));
            let pair = [target, bits(word, 10, 5)].map(|it| (is_general && it != SP).then_some(it));
            it.transfer(is_load, pair, 8, base, indexing);
        }
        // ldr and str, with a signed or a scaled offset
        _ if word & 0x3b20_0000 == 0x3800_0000 || word >> 23 == 0x1f2 => {
            let is_general = word >> 26 == 0b111110 && bits(word, 23, 1) == 0 && target != SP;
            let indexing = match bits(word, 24, 1) {
                0 => indexing(bits(word, 10, 2), signed(word, 12, 9)),
                _ => Indexing::Offset(8 * i64::from(bits(word, 10, 12))),
            };
            it.transfer(is_load, [is_general.then_some(target)], 8, base, indexing);
        }
        // other arithmetic with a constant
        _ if bits(word, 26, 3) == 0b100 && target != SP => it.effects.push(Effect::Clobber(target)),
        _ => {}
    }
    Some(it)
}

fn indexing(mode: u16, offset: i64) -> Indexing {
    match mode {
        1 => Indexing::After(offset),
        3 => Indexing::Before(offset),
        _ => Indexing::Offset(offset),
    }
}
