//! AArch64, AAPCS64.

mod decode;
mod signal;

use super::{Calls, Chain, KnownCode, Linked, Machine};
use crate::follow::{InstructionSet, Position, Text};
use crate::row::{Row, Rule};

const FP: u16 = 29;
const LR: u16 = 30;
const SP: u16 = 31;
const SVC: u32 = 0xd400_0001;

pub(super) const MACHINE: Machine = Machine {
    sp: SP,
    fp: FP,
    pc: Some(32),
    callee_saved: 0x7ff << 19,
    red_zone: 0,
    // With SME, the saved matrix alone may be 64 KiB.
    largest_signal_frame: 80 << 10,
    chain: Chain::Records { caller_fp: 0, return_address: 8, caller_sp: 16 },
    plt_row,
    syscall_result: 0,
    calls: Calls::Linked(Linked {
        set: InstructionSet {
            link: LR,
            kept_by_helpers: 0,
            decode: decode::decode,
            prologues: |_, _| Vec::new(),
            on_entry: &[],
            on_return: &[],
        },
        address_bits: &[48, 47, 42, 39],
        mode_bit: 0,
        interpretations: |_, address, _| vec![Position::at(address)],
        follows_call: |text, at| Some(decode::decode(text, at.moved(-4))?.is_call()),
        has_wrong_fde,
        has_late_rows: false,
        recognise,
    }),
};

/// The unwind row inside the PLT. Only its header touches the stack, with
/// `stp x16, x30, [sp, #-16]!`.
fn plt_row(section: &[u8], offset: usize) -> Option<Row> {
    const HEADER_SIZE: usize = 32;
    const PUSH: [u8; 4] = 0xa9bf_7bf0_u32.to_le_bytes();
    let has_pushed = offset < HEADER_SIZE && section.get(..offset)?.as_chunks().0.contains(&PUSH);
    Some(Row::new(SP, if has_pushed { 16 } else { 0 }, Rule::In(LR)))
}

/// Whether the FDE that ends at `end` is that of glibc's lazy resolver, which leaves out what the
/// PLT's header pushed.
fn has_wrong_fde(text: &Text, end: Position) -> bool {
    const RESOLVER_END: [u32; 2] = [0xa8c1_7bf1, 0xd61f_0200]; // ldp x17, x30, [sp], #16; br x16
    text.words(end.moved(-8)) == Some(RESOLVER_END)
}

fn recognise(text: &Text, at: Position) -> Option<KnownCode> {
    const CLONE_NUMBERS: [u32; 2] = [0xd280_1b88, 0xd280_3668]; // mov x8, #220 or #435
    const TEST_RESULT: u32 = 0xf100_001f; // cmp x0, #0; `fork` tests it otherwise
    let is_after_clone = [-8, -12].into_iter().any(|distance| {
        matches!(text.words(at.moved(distance)), Some([number, SVC, TEST_RESULT]) if CLONE_NUMBERS.contains(&number))
    });
    signal::row(text, at)
        .map(KnownCode::SignalReturn)
        .or(is_after_clone.then_some(KnownCode::AfterClone))
}
