//! What PowerPC instructions do to the stack and to the flow of control.

use super::LR;
use crate::follow::{Effect, Flow, Indexing, Instruction, Position, Text, bits, signed};

const MOVE_R12_TO_CTR: u32 = 0x7d89_03a6;

pub(super) fn decode(text: &Text, at: Position) -> Option<Instruction> {
    let [word] = text.words(at)?;
    let first = bits(word, 21, 5);
    let second = bits(word, 16, 5);
    let third = bits(word, 11, 5);
    let links = word & 1 == 1;
    let is_always = first & 0b10100 == 0b10100;
    let mut it = Instruction::new(at.moved(4));
    let mut go = |flow| if is_always { it.flow = flow } else { it.set_conditional_flow(flow) };
    match (word >> 26, bits(word, 1, 10)) {
        // A traceback table starts with a zero word.
        (0, _) => return None,
        (1, _) => it.next = at.moved(8),
        // `bcl` to the next instruction reads the program counter, and `scv` returns through LR.
        _ if matches!(word, 0x429f_0005 | 0x4400_0001) => it.effects.push(Effect::Clobber(LR)),
        (16 | 18, _) | (19, 16 | 528) if links => it.flow = Flow::Call,
        (16, _) => go(Flow::Branch(at.moved(4 * signed(word, 2, 14)))),
        (18, _) => it.flow = Flow::Branch(at.moved(4 * signed(word, 2, 24))),
        (19, 16) => go(Flow::Return(LR)),
        // A global entry point needs its address in r12, and a `switch` does not.
        (19, 528) => match text.words::<3>(at.moved(-12)) {
            Some(before) if before.contains(&MOVE_R12_TO_CTR) => go(Flow::TailCall),
            _ => go(Flow::Indirect),
        },
        (14, _) if second != 0 => it.add(first, second, signed(word, 0, 16)), // addi
        // ld, ldu, std and stdu
        (58 | 62, _) if word & 2 == 0 => {
            let offset = 4 * signed(word, 2, 14);
            let indexing = if links { Indexing::Before(offset) } else { Indexing::Offset(offset) };
            it.transfer(word >> 26 == 58, [Some(first)], 8, second, indexing);
        }
        (31, 339) if (second, third) == (8, 0) => it.add(first, LR, 0), // mflr
        (31, 467) if (second, third) == (8, 0) => it.add(LR, first, 0), // mtlr
        (31, 444) if first == third => it.add(second, first, 0),        // mr
        // li, addis, lwz, add and subf; then rotations and stdux
        (14 | 15 | 32, _) | (31, 266 | 40) => it.effects.push(Effect::Clobber(first)),
        (21 | 30, _) | (31, 181) => it.effects.push(Effect::Clobber(second)),
        _ => {}
    }
    Some(it)
}
