//! Each reason for a stack to end.

use crate::assemble::*;
use tracewright_abi::{Arch, ElfAddress, RuntimeAddress};
use tracewright_unwind::{End, MAX_FRAMES, Registers, Sections, StackCopy, Unwinder};

fn unreadable(address: u64, after_signal_frame: bool) -> End {
    End::Unreadable { address: RuntimeAddress(address), after_signal_frame }
}

#[test]
fn return_addresses_that_are_zero_missing_or_not_code() {
    let space = Space::of(&[fde(0x1000, &[])]);
    space.check(&[], &[0], &[0x1010], End::Complete);
    space.check(&[], &[0x1020], &[0x1010, 0x1020], unreadable(SP + 8, false));
    space.check(&[], &[0x5555], &[0x1010], End::NoCode);
    space.check(&[], &[0x1010], &[0x5555], End::NoCode);
}

#[test]
fn an_alternate_stack_is_told_from_a_short_copy() {
    let saved_sp = [DEF_CFA_EXPRESSION, 3, OP_BREG + RSP, 0, OP_DEREF];
    let program = [&saved_sp[..], &[EXPRESSION, RIP, 2, OP_BREG + RSP, 8]].concat();
    let space =
        Space::of(&[Fde { is_signal_frame: true, ..fde(0x1000, &program) }, fde(0x1100, &[])]);
    for (sp, is_other_stack) in [(SP + 0x600, false), (SP + 0x10_0000, true), (SP - 0x600, true)] {
        space.check(&[], &[sp, 0x1100], &[0x1010, 0x1100], unreadable(sp, is_other_stack));
    }
}

#[test]
fn frame_pointers_are_labelled_and_never_complete_a_stack() {
    let space = Space::of(&[outermost(0x1000)]);
    for pc in [JIT, 0x1800] {
        let frames = space.check(&[(RBP, SP + 8)], &[7, 0, 0x1010], &[pc, 0x1010], End::Complete);
        assert!(!frames[0].guessed && frames[1].guessed);
        space.check(&[(RBP, SP)], &[0, JIT + 9], &[pc, JIT + 9], End::NoTable);
        space.check(&[(RBP, SP)], &[SP, JIT + 9], &[pc, JIT + 9], End::NoTable);
        space.check(&[(RBP, SP)], &[0, 0], &[pc], End::NoTable);
        space.check(&[(RBP, SP + 1)], &[0, 0x1010 << 8, 0], &[pc], End::NoTable);
    }
}

#[test]
fn only_short_entry_code_is_complete() {
    let with_entry = |entry| {
        Space::new(Sections { entry: Some(ElfAddress(entry)), ..sections(&[fde(0x1200, &[])]) })
    };
    with_entry(0x11c0).check(&[], &[], &[0x11d0], End::Complete);
    with_entry(0x11c0).check(&[], &[], &[0x11b0], End::NoTable);
    with_entry(0x1100).check(&[], &[], &[0x11d0], End::NoTable);
}

#[test]
fn the_gap_in_clone_holds_both_parent_and_child() {
    let space = Space::of(&[fde(0x1000, &[]), outermost(0x108a), outermost(0x1200)]);
    space.check(&[(RAX, 56)], &[0x1210], &[0x1080, 0x1210], End::Complete);
    space.check(&[(RAX, 4321)], &[0x1210], &[0x1082, 0x1210], End::Complete);
    space.check(&[(RAX, 0)], &[0x1210], &[0x1082], End::Complete);
    let other_gap = Space::of(&[fde(0x1000, &[]), fde(0x108a, &[])]);
    other_gap.check(&[(RAX, 0)], &[0x1210], &[0x1082], End::NoTable);
}

#[test]
fn a_fiber_ends_only_with_the_registers_of_makecontext() {
    let space = Space::of(&[fde(0x1000, &[]), fde(0x1100, &[])]);
    space.check(&[(RBX, SP + 8)], &[0x1100, 0], &[0x1010, 0x1100], End::Complete);
    space.check(&[(RBX, 5)], &[0x1100, 0], &[0x1010, 0x1100], End::NoTable);
}

#[test]
fn a_looping_expression_is_named() {
    let skip_back = [DEF_CFA_EXPRESSION, 3, 0x2f, 0xfd, 0xff];
    let space = Space::of(&[fde(0x1000, &skip_back)]);
    assert_eq!(space.0.damage(), None);
    space.check(&[], &[], &[0x1010], End::BadTable);
    assert_eq!(space.0.damage().unwrap(), "the unwind expression for 0x1010 loops");
}

#[test]
fn a_bad_cie_is_named_and_not_guessed_past() {
    for has_header in [true, false] {
        let mut sections = sections(&[fde(0x1000, &[])]);
        let eh_frame = sections.eh_frame.as_mut().unwrap();
        let mut bytes = eh_frame.data.to_vec();
        bytes[8] = 99; // the version
        eh_frame.data = bytes.into();
        sections.eh_frame_hdr.take_if(|_| !has_header);
        let space = Space::new(sections);
        space.check(&[(RBP, SP)], &[0, 0x1010], &[0x1010], End::BadTable);
        assert!(space.0.damage().unwrap().contains(".eh_frame"));
    }
}

#[test]
fn cycles_end_at_once() {
    let frameless = |to| [DEF_CFA, RSP, 0, VAL_EXPRESSION, RIP, 3, 0x0a, 0x10, to];
    let down_again = [DEF_CFA, RSP, 8, VAL_OFFSET, RSP, 2];
    for (fdes, stack) in [
        (vec![fde(0x1000, &frameless(0x11)), fde(0x1100, &frameless(0x10))], vec![]),
        (vec![fde(0x1000, &[SAME_VALUE, RIP])], vec![]),
        (vec![fde(0x1000, &[]), fde(0x1100, &down_again)], vec![0x1110, 0x1010]),
        (vec![fde(0x1000, &[DEF_CFA, RBP, 8])], vec![]),
    ] {
        let (frames, end) = Space::of(&fdes).unwind(0x1010, &[(RBP, SP - 64)], &stack);
        assert_eq!(end, End::NoProgress);
        assert!(frames.len() < 20);
    }
}

#[test]
fn depth_is_limited() {
    let (frames, end) =
        Space::of(&[fde(0x1000, &[])]).unwind(0x1010, &[], &vec![0x1010; MAX_FRAMES + 5]);
    assert_eq!((frames.len(), end), (MAX_FRAMES, End::TooDeep));
}

#[test]
fn other_architectures_give_their_first_frame() {
    let registers = Registers::new(Arch::Ppc64, RuntimeAddress(0x1010));
    let copy = StackCopy { start: RuntimeAddress(SP), bytes: &[] };
    let mut frames = Vec::new();
    let end = Unwinder::new().unwind(registers, &copy, &Space::of(&[]), &mut frames);
    assert_eq!((frames.len(), end), (1, End::UnsupportedArch));
}
