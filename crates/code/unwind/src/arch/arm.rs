//! 32-bit ARM, EABI, in ARM and Thumb code.

mod decode;
pub(super) mod exidx;
mod mode;
mod opcodes;
pub(super) mod signal;
mod thumb;

use super::{Calls, Chain, KnownCode, Linked, Machine};
use crate::follow::{InstructionSet, Position, Text};
use crate::row::{Row, Rule};

const IP: u16 = 12;
const SP: u16 = 13;
const LR: u16 = 14;
const PC: u16 = 15;

pub(super) const MACHINE: Machine = Machine {
    sp: SP,
    // This is Thumb's frame pointer, since distributions build for Thumb. Frames that are based on
    // r11 take the general evaluator.
    fp: 7,
    pc: Some(PC),
    callee_saved: 0xff << 4,
    red_zone: 0,
    largest_signal_frame: 4 << 10,
    // Compilers and instruction sets disagree on where a frame pointer points.
    chain: Chain::None,
    plt_row,
    syscall_result: 0,
    calls: Calls::Linked(Linked {
        set: InstructionSet {
            link: LR,
            kept_by_helpers: 0,
            decode: |text, at| {
                if at.is_thumb { thumb::decode(text, at) } else { decode::decode(text, at) }
            },
            prologues,
            on_entry: &[],
            on_return: &[],
        },
        address_bits: &[32],
        mode_bit: 1,
        interpretations: mode::interpretations,
        follows_call,
        has_wrong_fde: |_, _| false,
        has_late_rows: true,
        recognise,
    }),
};

/// The unwind row inside the PLT. Only its header touches the stack, with `push {lr}`.
fn plt_row(section: &[u8], offset: usize) -> Option<Row> {
    let has_header = section.starts_with(&0xe52d_e004_u32.to_le_bytes());
    Some(match offset {
        4..16 if has_header => Row::new(SP, 4, Rule::At(-4)),
        _ => Row::new(SP, 0, Rule::In(LR)),
    })
}

fn follows_call(text: &Text, at: Position) -> Option<bool> {
    const MOVE_PC_TO_LR: u32 = 0xe1a0_e00f;
    if at.is_thumb {
        let is_call = |length: i64| {
            thumb::decode(text, at.moved(-length)).is_some_and(|it| it.is_call() && it.next == at)
        };
        return text.half(at.moved(-2)).map(|_| is_call(2) || is_call(4));
    }
    let [earlier, _] = text.words(at.moved(-8))?;
    Some(
        earlier == MOVE_PC_TO_LR
            || decode::decode(text, at.moved(-4)).is_some_and(|it| it.is_call()),
    )
}

/// Finds likely starts of the function: each earlier `push` of the link register, with any room for
/// arguments that is made just before it.
fn prologues(text: &Text, at: Position) -> Vec<Position> {
    const MAX_FUNCTION_SIZE: i64 = 8 << 10;
    let step = if at.is_thumb { 2 } else { 4 };
    let pushes_link = |at: &Position| match (at.is_thumb, text.words(*at)) {
        (true, Some([it])) => {
            it & 0xff00 == 0xb500 || it & 0xe000_ffff == 0x4000_e92d || it == 0xed04_f84d
        }
        (false, Some([it])) => it & 0xffff_c000 == 0xe92d_4000 || it == 0xe52d_e004,
        _ => false,
    };
    let makes_room = |at: &Position| match at.is_thumb {
        true => matches!(text.half(*at), Some(0xb401..=0xb40f | 0xb081..=0xb084)),
        false => matches!(
            text.words(*at),
            Some([0xe92d_0001..=0xe92d_000f | 0xe24d_d004..=0xe24d_d010 | 0xe52d_3004])
        ),
    };
    let before = (0..MAX_FUNCTION_SIZE / step).map(|count| at.moved(-count * step));
    let start =
        |push: Position| (1..=4).map(|it| push.moved(-it * step)).find(makes_room).unwrap_or(push);
    before.filter(pushes_link).take(3).map(start).collect()
}

fn recognise(text: &Text, at: Position) -> Option<KnownCode> {
    // `pop {r0-r4, lr}; bx ip`
    const RESOLVER_END: [u8; 8] = [0x1f, 0x40, 0xbd, 0xe8, 0x1c, 0xff, 0x2f, 0xe1];
    // In `clone`: `ldr ip, [sp], #8; blx ip`, and `svc 0; cmp r0, #0; beq` a little before it.
    let (calls_thread, tests_result, width): (&[u8], &[u8], i64) = match at.is_thumb {
        true => (&[0x5d, 0xf8, 0x08, 0xcb, 0xe0, 0x47], &[0x00, 0xdf, 0x00, 0x28], 2),
        false => {
            (&[8, 0xc0, 0x9d, 0xe4, 0x3c, 0xff, 0x2f, 0xe1], &[0, 0, 0, 0xef, 0, 0, 0x50, 0xe3], 4)
        }
    };
    let is_near = |code, reach: std::ops::RangeInclusive<i64>| {
        reach.step_by(width as usize).any(|distance| text.holds(at.moved(distance), code))
    };
    if let Some(row) = signal::row(text, at) {
        Some(KnownCode::SignalReturn(row))
    } else if is_near(&RESOLVER_END, 0..=28) {
        Some(KnownCode::LazyResolver)
    } else if is_near(calls_thread, -8 - width..=width) {
        Some(KnownCode::ThreadStart)
    } else {
        (is_near(tests_result, -2 * width..=-width) && is_near(calls_thread, 0..=32))
            .then_some(KnownCode::AfterClone)
    }
}
