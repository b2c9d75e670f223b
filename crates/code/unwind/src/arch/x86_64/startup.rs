//! Rows for `_init`, `_fini` and GCC's crtstuff (`frame_dummy`, `__do_global_dtors_aux`...).
//!
//! They have no FDE, yet short processes are often sampled there, as they take the first page
//! fault in each module. We follow the code to its `ret` and add up what it does to the stack.
//! Any instruction that those functions do not use makes us give up.

use super::{RBP, row_at_depth};
use crate::row::{Row, Rule};

const MAX_INSTRUCTIONS: usize = 40;

enum Effect {
    None,
    /// Adds to rsp.
    Release(i8),
    PushRbp,
    SetRbp,
    PopRbp,
    Call,
    /// In this code, taking every branch leads to a `ret`, past the indirect tail calls.
    Jump(i32),
    Return,
}

pub(super) fn row(code: &[u8], mut at: usize, follows_call: bool) -> Option<Row> {
    // Stack positions are relative to rsp at the start of the scan.
    let mut sp = 0;
    let mut sp_at_call = follows_call.then_some(0);
    let mut will_push_rbp = false;
    let mut overwrites_rbp = false;
    let mut rbp_slot = None;
    for _ in 0..MAX_INSTRUCTIONS {
        let (length, effect) = decode(code.get(at..)?)?;
        at += length;
        match effect {
            Effect::None => {}
            Effect::Release(bytes) => sp += i64::from(bytes),
            Effect::PushRbp => {
                sp -= 8;
                will_push_rbp = true;
            }
            Effect::SetRbp => overwrites_rbp = true,
            Effect::PopRbp => {
                rbp_slot = (!will_push_rbp).then_some(sp);
                sp += 8;
                overwrites_rbp = false;
            }
            Effect::Call => sp_at_call = sp_at_call.or(Some(sp)),
            Effect::Jump(distance) => at = at.checked_add_signed(distance as isize)?,
            Effect::Return => {
                // Calls are made with an aligned stack. If that does not add up, the call never
                // returns, and we have run on into the next function.
                let is_aligned = sp_at_call.is_none_or(|at_call| (sp - at_call) % 16 == 8);
                if sp < 0 || overwrites_rbp || !is_aligned {
                    return None;
                }
                let mut row = row_at_depth(sp);
                row.rules.extend(rbp_slot.map(|slot| (RBP, Rule::At(slot - sp - 8))));
                return Some(row);
            }
        }
    }
    None
}

/// An instruction's length and effect. `Effect::None` writes at most rax, rdx, rsi or rdi.
fn decode(code: &[u8]) -> Option<(usize, Effect)> {
    Some(match *code {
        [0xc3, ..] | [0xf3, 0xc3, ..] => (0, Effect::Return),
        [0x55, ..] => (1, Effect::PushRbp),
        [0x48, 0x89, 0xe5, ..] => (3, Effect::SetRbp),
        [0x5d, ..] => (1, Effect::PopRbp),
        [0x48, 0x83, 0xec, 8, ..] => (4, Effect::Release(-8)),
        [0x48, 0x83, 0xc4, 8, ..] => (4, Effect::Release(8)),
        [0xe8, ..] => (5, Effect::Call),
        [0x67, 0xe8, ..] | [0xff, 0x15, ..] => (6, Effect::Call),
        [0xff, 0xd0, ..] => (2, Effect::Call),
        [0x74..=0x77 | 0xeb, distance, ..] => (2, Effect::Jump((distance as i8).into())),
        [0xe9, a, b, c, d, ..] => (5, Effect::Jump(i32::from_le_bytes([a, b, c, d]))),
        [0xf3, 0x0f, 0x1e, 0xfa, ..] => (4, Effect::None), // endbr64
        [0xb8 | 0xbe | 0xbf, ..] => (5, Effect::None),     // mov $n,%reg
        [0x48, 0xc7, 0xc0, ..] => (7, Effect::None),       // mov $n,%rax
        [0x48, 0x8b | 0x8d, 0x05 | 0x15 | 0x35 | 0x3d, ..] => (7, Effect::None), // mov, lea n(%rip),%reg
        [0x80, 0x3d, ..] | [0xc6, 0x05, ..] => (7, Effect::None), // cmpb, movb $n,n(%rip)
        [0x48, 0x83, 0x3d, ..] => (8, Effect::None),              // cmpq $n,n(%rip)
        [0x48, 0x83, 0xf8, ..] => (4, Effect::None),              // cmp $n,%rax
        [0x48, 0x3d, ..] => (6, Effect::None),                    // cmp $n,%rax
        [0x48, 0x81, 0xee, ..] => (7, Effect::None),              // sub $n,%rsi
        [0x48, 0xc1, 0xea | 0xee | 0xf8 | 0xfe, ..] => (4, Effect::None), // shifts by a constant
        [0x48, 0xd1, 0xf8 | 0xfe, ..] => (3, Effect::None),       // sar %reg
        // add, sub, cmp, test and mov between those registers
        [
            0x48,
            0x01 | 0x29 | 0x39 | 0x85 | 0x89,
            0xc0 | 0xc2 | 0xc6 | 0xd0 | 0xd2 | 0xf0 | 0xf8 | 0xfe,
            ..,
        ] => (3, Effect::None),
        _ => return None,
    })
}
