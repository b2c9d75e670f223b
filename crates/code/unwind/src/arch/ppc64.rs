//! 64-bit PowerPC, little-endian, ELFv2.

mod decode;
mod signal;

use super::{Calls, Chain, KnownCode, Linked, Machine};
use crate::follow::{InstructionSet, Position, Text};

const SP: u16 = 1;
const LR: u16 = 65;
const SC: u32 = 0x4400_0002;

pub(super) const MACHINE: Machine = Machine {
    sp: SP,
    fp: 31,
    pc: None,
    callee_saved: 0x3ffff << 14,
    red_zone: 288,
    largest_signal_frame: 16 << 10,
    chain: Chain::Back { return_address: 16 },
    // `.plt` is data here. The call stubs lie among the code, and are followed like the rest of it.
    plt_row: |_, _| None,
    syscall_result: 3,
    calls: Calls::Linked(Linked {
        set: InstructionSet {
            link: LR,
            // `_savegpr0_N` and its kin are called before the return address has left r0.
            kept_by_helpers: 1 << 0 | 1 << 12,
            decode: decode::decode,
            prologues: |_, _| Vec::new(),
            on_entry: &[],
            on_return: &[],
        },
        address_bits: &[64],
        mode_bit: 0,
        interpretations: |_, address, _| vec![Position::at(address)],
        follows_call: |text, at| Some(decode::decode(text, at.moved(-4))?.is_call()),
        has_wrong_fde: |_, _| false,
        has_late_rows: false,
        recognise,
    }),
};

fn recognise(text: &Text, at: Position) -> Option<KnownCode> {
    // `addi r1, r1, N; bctr`, as in glibc's lazy resolver
    if let Some([0x3821_0000..=0x3821_7fff, 0x4e80_0420]) = text.words(at.moved(-4)) {
        return Some(KnownCode::LastJump);
    }
    signal::row(text, at)
        .map(KnownCode::SignalReturn)
        .or_else(|| is_after_clone(text, at).then_some(KnownCode::AfterClone))
}

/// Recognises glibc's `clone`, which makes its system call in one of two ways, and then tests the
/// result in cr1.
fn is_after_clone(text: &Text, at: Position) -> bool {
    const CLONE_NUMBERS: [u32; 2] = [0x3800_0078, 0x3800_01b3]; // li r0, 120 or 435
    const TEST_RESULT: u32 = 0x2ca3_0000; // cmpdi cr1, r3, 0
    let (Some(before), Some(near)) =
        (text.words::<14>(at.moved(-56)), text.words::<5>(at.moved(-8)))
    else {
        return false;
    };
    before.iter().any(|word| CLONE_NUMBERS.contains(word)) && near.contains(&TEST_RESULT)
}
