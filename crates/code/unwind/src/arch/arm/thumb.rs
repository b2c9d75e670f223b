//! What Thumb instructions do to the stack and to the flow of control.

use super::decode::{copy, indexing, jump_to, transfer, transfer_many, transfer_vectors};
use super::{PC, SP};
use crate::follow::{Effect, Flow, Indexing, Instruction, Position, Text, bits, signed};

const PUSH: u32 = 0xe92d_0000;
const POP: u32 = 0xe8bd_0000;

pub(super) fn decode(text: &Text, at: Position) -> Option<Instruction> {
    let first = u32::from(text.half(at)?);
    let is_wide = first >= 0xe800;
    let mut it = Instruction::new(at.moved(if is_wide { 4 } else { 2 }));
    it.is_conditional = at.conditional_left > 0;
    it.next.conditional_left = at.conditional_left.saturating_sub(1);
    match is_wide {
        true => wide(&mut it, first << 16 | u32::from(text.half(at.moved(2))?), at, text)?,
        false => narrow(&mut it, first, at)?,
    }
    Some(it)
}

fn narrow(it: &mut Instruction, half: u32, at: Position) -> Option<()> {
    let low = bits(half, 0, 3);
    let middle = bits(half, 3, 3);
    let high = bits(half, 8, 3);
    let any_target = bits(half, 7, 1) << 3 | low;
    let any_source = bits(half, 3, 4);
    let byte = i64::from(half & 0xff);
    let branch = |distance: i64| Flow::Branch(at.moved(4 + 2 * distance));
    match half >> 8 {
        0x1c | 0x1d => it.add(low, middle, bits(half, 6, 3).into()),
        0x1e | 0x1f => it.add(low, middle, -i64::from(bits(half, 6, 3))),
        0x00..=0x1b | 0x58 | 0x59 | 0x68..=0x6f => it.effects.push(Effect::Clobber(low)),
        0x20..=0x27 | 0x48..=0x4f | 0xa0..=0xa7 => it.effects.push(Effect::Clobber(high)),
        0x30..=0x37 => it.add(high, high, byte),
        0x38..=0x3f => it.add(high, high, -byte),
        0x44 if any_target == PC => it.flow = Flow::Indirect,
        0x44 => it.effects.push(Effect::Clobber(any_target)),
        0x46 => copy(it, any_target, any_source),
        0x47 if half & 0x80 != 0 => it.flow = Flow::Call,
        0x47 if any_source == PC => it.flow = Flow::Branch(Position::at(at.moved(4).address & !3)),
        0x47 => it.flow = jump_to(any_source),
        0x90..=0x9f => it.transfer(half >= 0x9800, [Some(high)], 4, SP, Indexing::Offset(4 * byte)),
        0xa8..=0xaf => it.add(high, SP, 4 * byte),
        0xb0 => it.add(SP, SP, if byte < 0x80 { 4 * byte } else { -4 * (byte - 0x80) }),
        // cbz and cbnz
        0xb1 | 0xb3 | 0xb9 | 0xbb => {
            it.set_conditional_flow(branch((bits(half, 9, 1) << 5 | bits(half, 3, 5)).into()))
        }
        0xb4 | 0xb5 => transfer_many(it, PUSH | (half & 0x100) << 6 | half & 0xff),
        0xbc | 0xbd => transfer_many(it, POP | (half & 0x100) << 7 | half & 0xff),
        0xbf if half & 15 != 0 => it.next.conditional_left = 4 - half.trailing_zeros() as u8, // it
        0xbe | 0xde => return None, // bkpt, udf
        0xd0..=0xdd => it.set_conditional_flow(branch(signed(half, 0, 8))),
        0xe0..=0xe7 => it.flow = branch(signed(half, 0, 11)),
        _ => {}
    }
    Some(())
}

fn wide(it: &mut Instruction, word: u32, at: Position, text: &Text) -> Option<()> {
    let base = bits(word, 16, 4);
    let loaded = bits(word, 12, 4);
    let target = bits(word, 8, 4);
    let constant = bits(word, 26, 1) << 11 | bits(word, 12, 3) << 8 | bits(word, 0, 8);
    let is = |mask: u32, pattern: u32| word & mask == pattern;
    match word {
        _ if is(0xf800_8000, 0xf000_8000) => control(it, word, at)?,
        // tbb and tbh: any one case leads to the function's end.
        _ if is(0xffff_ffe0, 0xe8df_f000) => {
            let entry = text.half(it.next)? & if word & 0x10 == 0 { 0xff } else { 0xffff };
            it.flow = Flow::Branch(it.next.moved(2 * i64::from(entry)));
        }
        _ if is(0xfe40_0000, 0xe800_0000) => transfer_many(it, word),
        // ldrd and strd
        _ if is(0xfe40_0000, 0xe840_0000) && word & 0x0120_0000 != 0 => {
            let indexing = indexing(word, 4 * i64::from(word & 0xff), false);
            transfer(it, word, [Some(loaded), Some(target)], indexing);
        }
        _ if is(0xfe00_0000, 0xec00_0000) => transfer_vectors(it, word),
        // ldr and str, with a long offset, with a short one, and with a register
        _ if is(0xffe0_0000, 0xf8c0_0000) || is(0xffff_0000, 0xf85f_0000) => {
            transfer(it, word, [Some(loaded)], Indexing::Offset(bits(word, 0, 12).into()))
        }
        _ if is(0xffe0_0800, 0xf840_0800) => {
            let modes = (word & 0x600) << 14 | (word & 0x100) << 13;
            transfer(it, word, [Some(loaded)], indexing(modes, (word & 0xff).into(), false));
        }
        _ if is(0xfff0_f000, 0xf850_f000) => it.flow = Flow::Indirect,
        // Comparisons name the program counter as their target.
        _ if target == PC => {}
        _ if is(0xfbe0_8000, 0xf100_0000) => it.add(target, base, expand(constant)),
        _ if is(0xfbe0_8000, 0xf1a0_0000) => it.add(target, base, -expand(constant)),
        _ if is(0xfbf0_8000, 0xf200_0000) => it.add(target, base, constant.into()),
        _ if is(0xfbf0_8000, 0xf2a0_0000) => it.add(target, base, -i64::from(constant)),
        _ if is(0xffef_f0f0, 0xea4f_0000) => copy(it, target, bits(word, 0, 4)),
        _ if is(0xf800_8000, 0xf000_0000) || is(0xfe00_0000, 0xea00_0000) => {
            it.effects.push(Effect::Clobber(target))
        }
        _ => {}
    }
    Some(())
}

fn control(it: &mut Instruction, word: u32, at: Position) -> Option<()> {
    let field = |low, width| i64::from(bits(word, low, width));
    let sign = field(26, 1);
    let j1 = field(13, 1);
    let j2 = field(11, 1);
    let branch = |upper: i64| Flow::Branch(at.moved(4 + 2 * (upper << 11 | field(0, 11))));
    match (field(14, 1), field(12, 1)) {
        (1, _) => it.flow = Flow::Call,
        (_, 1) => {
            let upper = -sign << 12 | (1 ^ j1 ^ sign) << 11 | (1 ^ j2 ^ sign) << 10;
            it.flow = branch(upper | field(16, 10));
        }
        _ if field(23, 3) != 7 => {
            it.set_conditional_flow(branch(-sign << 8 | j2 << 7 | j1 << 6 | field(16, 6)))
        }
        _ if field(20, 7) == 0x7f => return None, // udf
        _ => {}
    }
    Some(())
}

/// Expands a Thumb-2 immediate, whose twelve bits stand for a byte that is repeated or rotated.
fn expand(constant: u16) -> i64 {
    let byte = u32::from(constant & 0xff);
    let value = match constant >> 8 {
        0 => byte,
        1 => byte * 0x0001_0001,
        2 => byte * 0x0100_0100,
        3 => byte * 0x0101_0101,
        _ => (byte | 0x80).rotate_right((constant >> 7).into()),
    };
    (value as i32).into()
}
