//! ARM's instructions, as far as the kernel's probes need them. Those fire only if an instruction's
//! condition holds. Thumb code cannot be probed.

use super::{Assembler, Machine, Reservation, Word};
use crate::flow::Flow;
use std::ops::Range;

const ALWAYS: u32 = 14;
/// The program counter reads as this much past its instruction.
const AHEAD: u64 = 8;

pub struct Arm;

impl Machine for Arm {
    fn flow(&self, word: Word, _: &[Word]) -> Flow {
        let target = word.reach(0, 24).wrapping_add(AHEAD);
        let condition = word.field(28, 4);
        let returning = |words: u32| Flow::Return { pops: 4 * i64::from(words), condition: None };
        match word.bits & 0x0fff_ffff {
            _ if word.is(0xfe00_0000, 0xfa00_0000) => {
                Flow::Call(Some(target + u64::from(word.field(24, 1)) * 2))
            }
            _ if condition > ALWAYS => Flow::Next,
            0x0a00_0000..0x0b00_0000 => Flow::Jump { target, is_conditional: condition != ALWAYS },
            0x0b00_0000..0x0c00_0000 => Flow::Call(Some(target)),
            // `bx lr` and `mov pc, lr`
            0x012f_ff1e | 0x01a0_f00e => returning(0),
            // `pop` with pc
            0x049d_f004 => returning(1),
            0x08bd_8000..0x08be_0000 => returning(word.field(0, 16).count_ones()),
            0x012f_ff30..0x012f_ff40 => Flow::Call(None),
            0x012f_ff10..0x012f_ff20 => Flow::JumpByPointer,
            // `add pc, pc, ...` and `ldr pc, [pc, ...]`
            0x008f_f000..0x0090_0000 | 0x079f_f000..0x07a0_0000 => Flow::JumpByTable,
            _ if word.is(0x0c10_f000, 0x0410_f000) => Flow::JumpByPointer,
            _ => Flow::Next,
        }
    }

    fn reservation(&self, word: Word) -> Option<Reservation> {
        word.is(0x0f80_0ff0, 0x0180_0f90).then_some(if word.field(20, 1) == 1 {
            Reservation::Load
        } else {
            Reservation::Store
        })
    }

    fn references(&self, _: &[Word]) -> Vec<u64> {
        Vec::new()
    }

    fn literals(&self, word: Word) -> Range<u64> {
        let (distance, size) = match word.bits & 0x0f7f_0000 {
            0x051f_0000 => (word.field(0, 12), 4),
            0x0d1f_0000 => (4 * word.field(0, 8), 4 << word.field(8, 1)),
            0x014f_0000 if word.field(4, 4) == 0xd => (word.field(8, 4) << 4 | word.field(0, 4), 8),
            // `adr`, as before an `ldrd`
            _ if word.is(0x0fff_0f00, 0x028f_0000) => (word.field(0, 8), 8),
            _ => return 0..0,
        };
        let distance =
            if word.field(23, 1) == 1 { i64::from(distance) } else { -i64::from(distance) };
        let start = word.address.wrapping_add(AHEAD).wrapping_add_signed(distance);
        start..start.saturating_add(size)
    }

    fn assembler(&self) -> Option<&dyn Assembler> {
        None
    }
}
