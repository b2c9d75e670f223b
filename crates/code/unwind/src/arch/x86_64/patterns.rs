//! Code that is known by its bytes. Instructions cannot be decoded backwards, so looking back is
//! a search.

use super::RSP;
use super::decode::decode;
use crate::arch::KnownCode;
use crate::follow::{Position, Text};
use crate::row::Row;

/// How many bytes back a function's start is looked for.
const MAX_FUNCTION_SIZE: i64 = 8 << 10;
/// Each is followed, which takes time.
const MAX_PROLOGUES: usize = 12;

/// The places up to `end` at which something is put on the stack as a prologue does it.
pub(super) fn prologues(text: &Text, end: Position) -> Vec<Position> {
    let starts_frame = |bytes: [u8; 3]| {
        matches!(
            bytes,
            // A push of rax, rbx, rbp or one of r12 to r15, and `sub $n,%rsp`.
            [0x50 | 0x53 | 0x55, ..] | [0x41, 0x54..=0x57, _] | [0x48, 0x81 | 0x83, 0xec]
        )
    };
    let earlier = (1..MAX_FUNCTION_SIZE).map(|distance| end.moved(-distance));
    let earlier = earlier.map_while(|at| Some((at, text.bytes(at)?)));
    let mut found: Vec<Position> = Vec::new();
    for (at, _) in earlier.filter(|&(_, bytes)| starts_frame(bytes)) {
        // A run of pushes is one prologue, and is tried from its start first.
        let is_in_run =
            found.last().is_some_and(|later| later.address.wrapping_sub(at.address) <= 2);
        if found.len() == MAX_PROLOGUES && !is_in_run {
            break;
        } else if is_in_run {
            found.pop();
        }
        found.push(at);
    }
    found
}

pub(super) fn follows_call(text: &Text, end: Position) -> Option<bool> {
    const LENGTHS: std::ops::RangeInclusive<i64> = 2..=8;
    text.bytes::<1>(end.moved(-1))?;
    let is_call = |length: i64| {
        decode(text, end.moved(-length)).is_some_and(|it| it.is_call() && it.next == end)
    };
    Some(LENGTHS.into_iter().any(is_call))
}

pub(super) fn direct_callee(text: &Text, end: Position) -> Option<Position> {
    let [0xe8, distance @ ..] = text.bytes::<5>(end.moved(-5))? else { return None };
    Some(end.moved(i32::from_le_bytes(distance).into()))
}

pub(super) fn recognise(text: &Text, at: Position) -> Option<KnownCode> {
    // mov $15,%rax; syscall
    const SIGNAL_RETURN: &[u8] = &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
    // What follows the call of a thread's function in musl: it passes the result to `exit`.
    const THREAD_EXIT: &[u8] = &[0x89, 0xc7, 0x31, 0xc0, 0xb0, 0x3c, 0x0f, 0x05, 0xf4];
    if text.holds(at, SIGNAL_RETURN) || text.holds(at.moved(-7), SIGNAL_RETURN) {
        return Some(KnownCode::SignalReturn(signal_row()));
    }
    text.holds(at, THREAD_EXIT).then_some(KnownCode::ThreadStart)
}

/// The stack pointer is at the kernel's `ucontext`.
fn signal_row() -> Row {
    const REGISTERS_OFFSET: i64 = 40;
    // DWARF's numbers, in the order of `struct sigcontext`. The program counter comes next.
    const SAVED: [u16; 16] = [8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7];
    let slots = SAVED.into_iter().zip((0..).step_by(8));
    Row::of_signal(RSP, REGISTERS_OFFSET, 8 * SAVED.len() as i64, slots)
}
