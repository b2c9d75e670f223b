//! What emulated programs do not show of machines with a link register.

use crate::assemble::{CODE, JIT, SP, Space, section};
use proptest::collection::vec;
use proptest::prelude::*;
use tracewright_abi::{Arch, RuntimeAddress};
use tracewright_unwind::{
    AddressSpace, Code, Detour, End, Frame, Registers, Sections, StackCopy, Table, Unwinder,
};

const STUB: u64 = 0x5000;
const THUNK: u64 = 0x6000;

/// The stub stands for the start of the code, and the thunk for a return to `JIT + 8`.
struct Hooked(Space);

impl AddressSpace for Hooked {
    fn locate(&self, address: RuntimeAddress) -> Option<Code<'_>> {
        self.0.locate(address)
    }

    fn detour(&self, address: RuntimeAddress) -> Option<Detour> {
        let (address, is_return_address, pushed) = match address.0 {
            STUB => (CODE.start, false, 400),
            THUNK => (JIT + 8, true, 0),
            _ => return None,
        };
        Some(Detour { address: RuntimeAddress(address), is_return_address, pushed })
    }
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn with_code(arch: Arch, sections: Sections, code: &[u32]) -> Table {
    Table::new(arch, sections).with_code(vec![section(CODE.start, bytes(code))])
}

/// `stack` gives words by their offset from `SP`.
fn unwind(
    arch: Arch,
    table: Table,
    pc: u64,
    known: &[(u16, u64)],
    stack: &[(usize, u64)],
) -> (Vec<Frame>, End) {
    let mut registers = Registers::new(arch, RuntimeAddress(pc));
    known.iter().for_each(|&(number, value)| registers.set(number, value));
    let mut memory = vec![0; 2048];
    let size = usize::from(arch.word_size());
    for &(at, value) in stack {
        memory[at..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }
    let copy = StackCopy { start: RuntimeAddress(SP), bytes: &memory };
    let mut frames = Vec::new();
    let end = Unwinder::new().unwind(registers, &copy, &Hooked(Space(table)), &mut frames);
    (frames, end)
}

fn addresses((frames, _): &(Vec<Frame>, End)) -> Vec<u64> {
    frames.iter().map(|frame| frame.address.0).collect()
}

#[test]
fn a_hook_carries_the_link_register_to_its_stub_and_on_to_a_thunk() {
    for (arch, sp, scratch, link, ret) in
        [(Arch::Aarch64, 31, 17, 30, 0xd65f_03c0), (Arch::Ppc64Le, 1, 11, 65, 0x4e80_0020)]
    {
        // The link register is still live, or has been saved at the CFA.
        for (rules, live) in [([0, 0, 0], THUNK), ([0x05, link, 0], 0)] {
            let cie = [0, 0, 0, 0, 1, b'z', b'R', b'S', 0, 1, 0x78, scratch, 1, 3, 0x0c, sp, 0];
            let fde = [bytes(&[25, 0x1800, 0x80]), vec![0], rules.to_vec()].concat();
            let frames = [bytes(&[17]), cie.to_vec(), bytes(&[16]), fde].concat();
            let sections =
                Sections { eh_frame: Some(section(0x9000, frames)), ..Sections::default() };
            let known = [(sp.into(), SP), (scratch.into(), STUB), (link.into(), live)];
            let found = unwind(
                arch,
                with_code(arch, sections, &[ret]),
                0x1810,
                &known,
                &[(0, THUNK - live)],
            );
            assert_eq!(addresses(&found), [0x1810, CODE.start, JIT + 8], "{arch}");
            assert!(found.0.iter().all(|frame| !frame.guessed));
        }
    }
}

#[test]
fn a_signature_goes_whatever_the_size_of_the_address_space() {
    for signature in [0x3a << 48, 0x3a5 << 39] {
        let table = with_code(Arch::Aarch64, Sections::default(), &[0xd65f_03c0]);
        let found =
            unwind(Arch::Aarch64, table, CODE.start, &[(31, SP), (30, JIT + 8 + signature)], &[]);
        assert_eq!(addresses(&found), [CODE.start, JIT + 8]);
    }
}

#[test]
fn the_back_chain_is_a_guess_that_neither_doubles_nor_skips_a_caller() {
    let stack = [(0, SP + 64), (64 + 16, 0x1104)];
    for (link, expected) in [
        (0x1104, &[JIT, 0x1104][..]),     // saved already
        (JIT + 32, &[JIT, 0x1104]),       // left by a call of its own
        (0x1204, &[JIT, 0x1204, 0x1104]), // in a leaf
    ] {
        let table = Table::new(Arch::Ppc64Le, Sections::default());
        let found = unwind(Arch::Ppc64Le, table, JIT, &[(1, SP), (65, link)], &stack);
        assert_eq!((&addresses(&found)[..], found.1), (expected, End::Complete));
        assert!(found.0[1..].iter().all(|frame| frame.guessed));
    }
}

#[test]
fn the_kernels_signal_frames() {
    let trampoline = [0x4e80_0421, 0x3821_0080, 0x3800_00ac, 0x4400_0002];
    for (pc, context) in [(0x1000, 128), (0x1004, 128), (0x1008, 0), (0x100c, 0)] {
        let table = with_code(Arch::Ppc64Le, Sections::default(), &trampoline);
        let saved = [(context + 240, SP + 1024), (context + 488, JIT)];
        assert_eq!(addresses(&unwind(Arch::Ppc64Le, table, pc, &[(1, SP)], &saved)), [pc, JIT]);
    }
    for (mark, context) in [(0x5ac3_c35a, 0), (10, 128)] {
        let saved = [(0, mark), (context + 84, SP + 1024), (context + 92, JIT)];
        let found = unwind(Arch::Arm, Table::of_signal_page(), 0x1000, &[(13, SP)], &saved);
        assert_eq!(addresses(&found), [0x1000, JIT]);
    }
}

/// Makes an `.ARM.exidx` with one entry, which covers all the code.
fn exidx(entry: u32, extab: &[u32]) -> Sections {
    Sections {
        arm_exidx: Some(section(0x8000, bytes(&[0x7fff_9000, entry]))),
        arm_extab: Some(section(0x8104, bytes(extab))),
        ..Sections::default()
    }
}

#[test]
fn exidx_opcodes_lead_to_the_return_address() {
    for (entry, extab, slot) in [
        (0x8002_a9b0, &[][..], 20),                       // 12 bytes; r4, r5, lr
        (0x8097_8408, &[], 104),                          // from r7; r7, lr
        (0x80b2_01a8, &[], 0x20c),                        // 0x208 bytes; r4, lr
        (0x100, &[0x8101_c981, 0xb103_8400], 24),         // d8, d9; r0, r1; lr
        (0x100, &[0x1234, 0x01d0_b840, 0x8800_b0b0], 16), // d8; d8 and a word; back 4; pc
    ] {
        let table = Table::new(Arch::Arm, exidx(entry, extab));
        let found =
            unwind(Arch::Arm, table, 0x1011, &[(13, SP), (7, SP + 100)], &[(slot, JIT + 9)]);
        assert_eq!(addresses(&found), [0x1010, JIT + 8], "{entry:#x} {extab:x?}");
        assert!(found.0[1].guessed, "without the code, this could be a prologue");
    }
    for (entry, end) in
        [(1, End::NoTable), (0x8080_00b0, End::NoTable), (0x80ff_b0b0, End::BadTable)]
    {
        let table = Table::new(Arch::Arm, exidx(entry, &[]));
        assert_eq!(unwind(Arch::Arm, table, 0x1011, &[(13, SP)], &[]).1, end);
    }
}

proptest! {
    #[test]
    fn garbage_code_gives_only_frames_in_code(
        code in vec(any::<u32>(), 64),
        (entry, extab) in (prop_oneof![any::<u32>(), Just(0x100)], vec(any::<u32>(), 0..4)),
        offset in 0..256_u64,
    ) {
        let known: Vec<_> = (0..32).map(|number| (number, SP)).chain([(65, JIT + 8)]).collect();
        for arch in [Arch::Aarch64, Arch::Arm, Arch::Ppc64Le] {
            let table = with_code(arch, exidx(entry, &extab), &code);
            let found = addresses(&unwind(arch, table, CODE.start + offset, &known, &[]));
            prop_assert!(!found.is_empty() && found.iter().all(|it| (CODE.start..JIT + 0x100).contains(it)));
        }
    }
}
