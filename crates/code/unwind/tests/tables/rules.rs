//! Each kind of rule.

use crate::assemble::*;
use tracewright_abi::ElfAddress;
use tracewright_unwind::End;

/// The innermost function has `program`. Its caller's CFA is `register + 8`, so the stack is
/// complete only if the program recovers that register as `SP + 24`.
#[track_caller]
fn check_recovery(register: u8, program: &[u8], known: &[(u8, u64)], slot: u64, end: End) {
    let inner = fde(0x1000, &[&[DEF_CFA, RSP, 16], program].concat());
    let space = Space::of(&[inner, fde(0x1100, &[DEF_CFA, register, 8]), outermost(0x1200)]);
    let expected = &[0x1010, 0x1110, 0x1210][..if end == End::Complete { 3 } else { 2 }];
    space.check(known, &[slot, 0x1110, 0, 0x1210], expected, end);
}

#[test]
fn every_rule_recovers_a_callee_saved_register() {
    let value = SP + 24;
    let done = End::Complete;
    for it in [RBP, RBX, R12] {
        check_recovery(it, &[], &[(it, value)], 0, done);
        check_recovery(it, &[SAME_VALUE, it], &[(it, value)], 0, done);
        check_recovery(it, &[OFFSET | it, 2], &[(it, 1)], value, done);
        check_recovery(it, &[0x15, it, 0x7f], &[], 0, done); // val_offset_sf: CFA + 8
        check_recovery(it, &[REGISTER, it, RAX], &[(RAX, value)], 0, done);
        check_recovery(it, &[EXPRESSION, it, 2, OP_BREG + RSP, 0], &[], value, done);
        check_recovery(it, &[VAL_EXPRESSION, it, 2, 0x23, 8], &[], 0, done); // CFA plus_uconst 8
        check_recovery(it, &[UNDEFINED, it], &[(it, value)], 0, End::UnknownRegister);
    }
}

#[test]
fn a_caller_saved_register_is_unknown_after_one_step() {
    check_recovery(RAX, &[], &[(RAX, SP + 24)], 0, End::UnknownRegister);
}

#[test]
fn a_lost_register_matters_only_when_needed() {
    check_recovery(RBP, &[OFFSET | RBX, 9], &[(RBP, SP + 24)], 0, End::Complete);
}

#[test]
fn a_popped_slot_is_in_its_register_but_a_red_zone_slot_is_not() {
    for it in [RBP, RBX] {
        let popped = [DEF_CFA, RSP, 24, OFFSET | it, 3, ADVANCE | 1, DEF_CFA, RSP, 16];
        check_recovery(it, &popped, &[(it, SP + 24)], 0, End::Complete);
        check_recovery(it, &[OFFSET | it, 3], &[(it, SP + 24)], 0, End::UnknownRegister);
    }
}

#[test]
fn remembered_state_comes_back() {
    let program = [&[0x0a; 6][..], &[DEF_CFA, RSP, 64, ADVANCE | 1], &[0x0b; 6]].concat();
    check_recovery(RBP, &program, &[(RBP, SP + 24)], 0, End::Complete);
}

#[test]
fn the_cfa_may_be_read_from_memory() {
    let inner = fde(0x1000, &[DEF_CFA_EXPRESSION, 3, OP_BREG + RSP, 0, OP_DEREF]);
    let space = Space::of(&[inner, outermost(0x1100)]);
    space.check(&[], &[SP + 24, 0, 0x1110], &[0x1010, 0x1110], End::Complete);
}

#[test]
fn the_stack_pointer_may_differ_from_the_cfa() {
    let thunk = fde(0x1000, &[VAL_OFFSET, RSP, 1, REGISTER, RIP, RAX]);
    let space = Space::of(&[thunk, fde(0x1100, &[]), outermost(0x1200)]);
    space.check(&[(RAX, 0x1110)], &[0x1210], &[0x1010, 0x1110, 0x1210], End::Complete);
}

/// The rows of a `_L_unlock_N` in glibc 2.17: `lea; sub $128,%rsp; call; add $128,%rsp; jmp`.
#[test]
fn an_old_glibc_lock_stub_is_one_frame_at_every_instruction() {
    let resumes = |offset: i8| [VAL_EXPRESSION, RIP, 2, OP_BREG + RIP, offset as u8 & 0x7f];
    let below_sp = [0x13, 16]; // def_cfa_offset_sf: -128
    let rows: [&[u8]; 11] = [
        &below_sp,
        &resumes(15),
        &[ADVANCE | 3],
        &resumes(12),
        &[ADVANCE | 7, DEF_CFA, RSP, 0],
        &resumes(5),
        &[ADVANCE | 4, DEF_CFA, RSP, 0x80, 1],
        &resumes(0x21),
        &[ADVANCE | 8],
        &below_sp,
        &resumes(-7),
    ];
    let stub = Fde { length: 27, ..fde(0x1100, &rows.concat()) };
    let space = Space::of(&[fde(0x1000, &[]), stub, fde(0x1120, &[]), outermost(0x1200)]);
    let stack = |words: usize| [vec![0; words], vec![0x1210]].concat();
    for (pc, words) in [(0x1100, 0), (0x1103, 0), (0x110a, 16), (0x110f, 16), (0x1116, 0)] {
        space.check(&[], &stack(words), &[pc, 0x1130, 0x1210], End::Complete);
    }
    let in_callee = [vec![0x110f], stack(16)].concat();
    space.check(&[], &in_callee, &[0x1010, 0x110f, 0x1130, 0x1210], End::Complete);
}

#[test]
fn an_interrupted_pc_is_not_a_return_address() {
    let trampoline = Fde { is_signal_frame: true, ..fde(0x1100, &[]) };
    let space = Space::of(&[fde(0x1000, &[]), trampoline, outermost(0x1200)]);
    let frames = space.check(&[], &[0x1101, 0x1200], &[0x1010, 0x1101, 0x1200], End::Complete);
    assert!(frames.iter().all(|frame| !frame.is_return_address));
}

#[test]
fn function_ranges_come_from_fdes() {
    let Space(table) = Space::of(&[fde(0x1000, &[]), fde(0x1100, &[])]);
    let range = |address| table.function_range(ElfAddress(address));
    assert_eq!(range(0x117f), Some(ElfAddress(0x1100)..ElfAddress(0x1180)));
    assert_eq!([range(0xfff), range(0x1080), range(0x1180)], [None, None, None]);
}
