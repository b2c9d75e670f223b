//! The signal trampolines: the C library's, and the kernel's in `[sigpage]`.

use super::{PC, SP};
use crate::follow::{Position, Text};
use crate::row::{Cfa, Row};
use gimli::constants::*;

const SIGRETURN: u8 = 119;
const RT_SIGRETURN: u8 = 173;
/// The offset of r0 in `ucontext_t`.
const SAVED_REGISTERS: u8 = 32;
/// The size of `siginfo_t`, which comes first for a handler that takes it.
const INFO_SIZE: u8 = 128;

pub(super) fn row(text: &Text, at: Position) -> Option<Row> {
    // `mov r7, #number` in its three encodings, each with the `svc` that follows.
    let is_call_of = |number: u8| {
        let is_inside =
            |code: &[u8], svc: i64| text.holds(at, code) || text.holds(at.moved(-svc), code);
        is_inside(&[number, 0x70, 0xa0, 0xe3, 0, 0, 0, 0xef], 4)
            || is_inside(&[0x4f, 0xf0, number, 0x07, 0, 0xdf], 4)
            || is_inside(&[number, 0x27, 0, 0xdf], 2)
    };
    let frames = [(SIGRETURN, 0), (RT_SIGRETURN, INFO_SIZE)];
    let (_, context) = frames.into_iter().find(|&(number, _)| is_call_of(number))?;
    Some(row_with_registers_at(context + SAVED_REGISTERS))
}

/// The row inside `[sigpage]`. Its code cannot be read, but the kernel marks a frame that has no
/// `siginfo_t`.
pub(crate) fn row_in_signal_page() -> Row {
    let [a, b, c, d] = 0x5ac3_c35a_u32.to_le_bytes();
    #[rustfmt::skip]
    let saved_registers = [
        DW_OP_breg13.0, SAVED_REGISTERS,
        DW_OP_breg13.0, 0, DW_OP_deref.0, DW_OP_const4u.0, a, b, c, d, DW_OP_ne.0,
        DW_OP_const1u.0, INFO_SIZE, DW_OP_mul.0, DW_OP_plus.0,
    ];
    Row { cfa: Cfa::Expression(saved_registers.into()), ..row_with_registers_at(0) }
}

fn row_with_registers_at(offset: u8) -> Row {
    let slots = (0..PC).map(|number| (number, 4 * i64::from(number)));
    Row::of_signal(SP, offset.into(), 4 * i64::from(PC), slots)
}
