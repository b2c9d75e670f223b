//! The signal trampoline, for where its FDE is missing.

use super::{LR, SC, SP};
use crate::follow::{Position, Text};
use crate::row::Row;

const CALL_HANDLER: u32 = 0x4e80_0421; // bctrl
const POP_FRAME: u32 = 0x3821_0080; // addi r1, r1, 128
const SET_NUMBER: u32 = 0x3800_00ac; // li r0, 172
/// The offset of `gp_regs` in `ucontext_t`.
const SAVED_REGISTERS: i64 = 232;

pub(super) fn row(text: &Text, at: Position) -> Option<Row> {
    let starts = |distance| text.words(at.moved(distance)) == Some([POP_FRAME, SET_NUMBER, SC]);
    let context = if starts(0) || starts(4) && text.words(at) == Some([CALL_HANDLER]) {
        128
    } else if starts(-4) || starts(-8) {
        0
    } else if [0, -4].into_iter().any(|back| text.words(at.moved(back)) == Some([SET_NUMBER, SC])) {
        // QEMU's user mode has a larger frame, and leaves it to the system call.
        144
    } else {
        return None;
    };
    let slots = (0..32).map(|number| (number, 8 * i64::from(number))).chain([(LR, 8 * 36)]);
    Some(Row::of_signal(SP, context + SAVED_REGISTERS, 8 * 32, slots))
}
