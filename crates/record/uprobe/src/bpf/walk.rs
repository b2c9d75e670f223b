//! Code that walks a user stack on x86-64. It does what [`tracewright_channel::step::Step::apply`] does,
//! in a loop.

use super::assembler::{Arithmetic::*, Assembler, Condition::*, Label, Register::*, Width::*};
use super::helper::Helper;
use super::stack;
use crate::registers;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;
use tracewright_abi::Arch;
use tracewright_channel::rules::{Key, KnownFrame};

pub const TABLE_BITS: u32 = 16;
pub const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
/// A deeper stack is copied. The time that the kernel takes to verify a program grows with this.
const MAX_FRAMES: usize = 192;
/// The most bytes that a walk writes.
pub const FRAMES_SIZE: usize = MAX_FRAMES * KnownFrame::SIZE;

/// A rule, in the one place of the table that its key can have.
#[repr(C)]
pub struct Row {
    /// The exclusive or of the salted key and the other words. A row that is half written fails this
    /// check, as does one for another key, so no lock is needed.
    pub check: AtomicU64,
    pub step: AtomicU64,
    pub frame: [AtomicU64; KnownFrame::SIZE / 8],
}

/// The [`Key`] of the frame that is looked up next.
const KEY: i16 = stack::OWN;
const SP: i16 = stack::OWN - 8;
const FP: i16 = stack::OWN - 16;
/// What is added to each key, so that processes have rules of their own.
const SALT: i16 = stack::OWN - 24;
const CFA: i16 = stack::OWN - 32;

/// Emits the walk from the `pt_regs` at `R0`, of the thread whose ids are on the stack. It writes the
/// frames, innermost first, from `offset` bytes into `Record`, and leaves their size in `Saved`.
pub fn walk(code: &mut Assembler, rules: &OwnedFd, offset: i16, give_up: Label) {
    let next_frame = code.label();
    let is_complete = code.label();
    start(code);
    code.place(next_frame);
    add_frame(code, rules, offset, give_up);
    code.jump_if(Equal, Entry, 0, is_complete);
    step(code, give_up);
    code.jump_if(Below, Saved, FRAMES_SIZE as i32, next_frame);
    code.jump(give_up);
    code.place(is_complete);
}

/// Sets the variables up, from the registers with which the thread entered the kernel.
fn start(code: &mut Assembler) {
    const RBP: u16 = 6;
    const RSP: u16 = 7;
    for (register, variable) in [(RSP, SP), (RBP, FP)] {
        let slot = registers::slot(Arch::X86_64, register).expect("the kernel saves it");
        code.load(Eight, R1, R0, 8 * slot as i16);
        code.store(Eight, Frame, variable, R1);
    }
    code.load(Eight, R1, R0, 8 * registers::pc_slot(Arch::X86_64) as i16);
    code.set_wide(R2, Key::new(0, false).0);
    code.compute(Xor, R1, R2);
    code.store(Eight, Frame, KEY, R1);

    code.load(Eight, R0, Frame, stack::IDS);
    code.compute(ShiftRight, R0, 32);
    code.set_wide(R1, GOLDEN_RATIO);
    code.compute(Multiply, R0, R1);
    code.store(Eight, Frame, SALT, R0);
    code.set(Saved, 0);
}

/// Looks the key up, and adds its frame. It leaves the encoded step in `Entry`.
fn add_frame(code: &mut Assembler, rules: &OwnedFd, first: i16, give_up: Label) {
    code.load(Eight, R1, Frame, KEY);
    code.load(Eight, R2, Frame, SALT);
    code.compute(Add, R1, R2);
    code.set_wide(R2, GOLDEN_RATIO);
    code.compute(Multiply, R2, R1);
    code.compute(ShiftRight, R2, (u64::BITS - TABLE_BITS) as i32);
    code.compute(ShiftLeft, R2, size_of::<Row>().ilog2() as i32);
    code.set_map_value(R0, rules);
    code.compute(Add, R0, R2);

    code.load(Eight, R2, R0, offset_of!(Row, check) as i16);
    code.load(Eight, Entry, R0, offset_of!(Row, step) as i16);
    code.compute(Xor, R2, Entry);
    code.set(R4, Record);
    code.compute(Add, R4, Saved);
    for offset in (0..KnownFrame::SIZE as i16).step_by(8) {
        code.load(Eight, R3, R0, offset_of!(Row, frame) as i16 + offset);
        code.store(Eight, R4, first + offset, R3);
        code.compute(Xor, R2, R3);
    }
    code.jump_if(NotEqual, R2, R1, give_up);
    code.compute(Add, Saved, KnownFrame::SIZE as i32);
}

/// Moves the variables on to the caller's frame, by the step in `Entry`.
fn step(code: &mut Assembler, give_up: Label) {
    // The places of the fields in `Step::encode`.
    const RETURN_OFFSET: i32 = 16;
    const FP_OFFSET: i32 = 32;
    const CFA_FROM_FP: i32 = 48;
    // A mask chooses the base, since each branch doubles the verifier's work.
    code.set(R0, Entry);
    code.compute(ShiftLeft, R0, 63 - CFA_FROM_FP);
    code.compute(ShiftRightSigned, R0, 63);
    code.load(Eight, R5, Frame, SP);
    code.load(Eight, R4, Frame, FP);
    code.compute(Xor, R4, R5);
    code.compute(And, R4, R0);
    code.compute(Xor, R4, R5);
    code.set(R0, Entry);
    code.compute(And, R0, 0xffff);
    code.compute(ShiftLeft, R0, 2);
    code.compute(Add, R4, R0);
    code.jump_if(AtMost, R4, R5, give_up);
    code.store(Eight, Frame, CFA, R4);

    let fp_is_known = code.label();
    slot_address(code, FP_OFFSET);
    code.jump_if(Equal, R3, R4, fp_is_known);
    code.jump_if(Below, R3, R5, fp_is_known);
    read_word(code, FP, give_up);
    code.place(fp_is_known);

    code.load(Eight, R4, Frame, CFA);
    code.store(Eight, Frame, SP, R4);
    slot_address(code, RETURN_OFFSET);
    read_word(code, KEY, give_up);
}

/// Sets `R3` to the CFA in `R4`, plus the step's signed 16-bit field that starts at that bit.
fn slot_address(code: &mut Assembler, first_bit: i32) {
    code.set(R3, Entry);
    code.compute(ShiftLeft, R3, 48 - first_bit);
    code.compute(ShiftRightSigned, R3, 48);
    code.compute(Add, R3, R4);
}

/// Reads the program's word at `R3` into a variable.
fn read_word(code: &mut Assembler, variable: i16, give_up: Label) {
    code.set_sum(R1, Frame, variable);
    code.set(R2, 8);
    code.call(Helper::ProbeReadUser);
    code.jump_if(NotEqual, R0, 0, give_up);
}
