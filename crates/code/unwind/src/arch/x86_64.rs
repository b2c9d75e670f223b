//! x86-64, System V ABI.

mod decode;
mod patterns;
mod plt;

use super::{Calls, Chain, CloneGap, Following, Machine, Pushed};
use crate::follow::{Effect, InstructionSet};
use crate::plan::Gap;
use crate::row::{Row, Rule};
use crate::{End, Registers};

const RAX: u16 = 0;
const RBX: u16 = 3;
const RBP: u16 = 6;
const RSP: u16 = 7;
const R12: u16 = 12;
const RIP: u16 = 16;

pub(super) const MACHINE: Machine = Machine {
    sp: RSP,
    fp: RBP,
    pc: Some(RIP),
    callee_saved: 1 << RBX | 1 << RBP | 0b1111 << R12,
    red_zone: 128,
    // With AMX, the saved vector state alone is 11 KiB.
    largest_signal_frame: 16 << 10,
    chain: Chain::Records { caller_fp: 0, return_address: 8, caller_sp: 16 },
    plt_row: plt::row,
    syscall_result: RAX,
    calls: Calls::Pushed(Pushed {
        following: Some(Following {
            set: InstructionSet {
                link: RIP,
                kept_by_helpers: 0,
                decode: decode::decode,
                prologues: patterns::prologues,
                on_entry: &[
                    Effect::Store { source: RIP, base: RSP, offset: -8 },
                    Effect::Add { target: RSP, source: RSP, amount: -8 },
                ],
                on_return: &[
                    Effect::Load { target: RIP, base: RSP, offset: 0 },
                    Effect::Add { target: RSP, source: RSP, amount: 8 },
                ],
            },
            follows_call: patterns::follows_call,
            direct_callee: patterns::direct_callee,
            recognise: patterns::recognise,
        }),
        corrected_row: None,
        clone_gap,
        exception_register: RAX,
        is_fiber_base,
    }),
};

/// The row of a function that has put `depth` bytes on the stack since it was called.
fn row_at_depth(depth: i64) -> Row {
    Row::new(RSP, depth + 8, Rule::At(-8))
}

/// `clone` and `clone3` leave these ten bytes out, since no one rule fits both threads:
///
/// ```text
/// 0  syscall
/// 2  test %rax,%rax
/// 5  jl   error
/// 7  je   thread_start
/// 9  ret
/// ```
fn clone_gap(gap: &Gap) -> Option<CloneGap> {
    match (gap.length, gap.offset) {
        (10, 0 | 9) => Some(CloneGap::ParentOnly),
        (10, 2 | 5 | 7) => Some(CloneGap::ParentOrChild),
        _ => None,
    }
}

/// `makecontext` points rbx at the next context's address, just above any stack arguments.
fn is_fiber_base(registers: &Registers) -> Result<bool, End> {
    const MAX_ARGUMENT_BYTES: u64 = 256;
    let (rbx, rsp) = registers.get(RBX).zip(registers.get(RSP)).ok_or(End::UnknownRegister)?;
    Ok(rbx.wrapping_sub(rsp) <= MAX_ARGUMENT_BYTES)
}
