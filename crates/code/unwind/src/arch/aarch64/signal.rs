//! The signal trampoline. The vDSO gives it no FDE, or one that skips the interrupted function.

use super::{SP, SVC};
use crate::follow::{Position, Text};
use crate::row::Row;

const TRAMPOLINE: [u32; 2] = [0xd280_1168, SVC]; // mov x8, #139
/// The offset of the saved registers: past `siginfo_t`, the head of `ucontext_t`, and the fault
/// address.
const SAVED_REGISTERS: i64 = 128 + 176 + 8;

pub(super) fn row(text: &Text, at: Position) -> Option<Row> {
    let is_inside = [0, -4].into_iter().any(|back| text.words(at.moved(back)) == Some(TRAMPOLINE));
    let slots = (0..=SP).map(|number| (number, 8 * i64::from(number)));
    is_inside.then(|| Row::of_signal(SP, SAVED_REGISTERS, 8 * 32, slots))
}
