//! The walker's BPF code. It does what [`tracewright_channel::step::Step::apply`] does, in a loop.

use super::{GOLDEN_RATIO, MAX_FRAMES, Maps, Row, TABLE_BITS};
use crate::bpf::assembler::{Arithmetic::*, Assembler, Condition::*, Label, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::bpf::prologue::load_ids;
use crate::registers;
use std::mem::offset_of;
use tracewright_abi::Arch;
use tracewright_channel::rules::{Key, KnownFrame};
use tracewright_kernel::procfs::nested_pid_namespace;

// The local variables, as offsets from the frame pointer. `load_ids` has those above them.
/// The [`Key`] of the frame that is looked up next.
const KEY: i16 = -24;
const SP: i16 = -32;
const FP: i16 = -40;
/// What is added to each key, so that processes have rules of their own.
const SALT: i16 = -48;
const CFA: i16 = -56;
/// The index of an array's only value.
const ZERO: i16 = -64;

/// The result that lets the kernel take its sample.
const TAKE_SAMPLE: i32 = 1;

/// `Record` points to the frames so far, and `Saved` is their size in bytes.
pub(super) fn assemble(maps: &Maps, keeps_samples: bool) -> Vec<u64> {
    let mut code = Assembler::default();
    let next_frame = code.label();
    let give_up = code.label();
    let is_complete = code.label();
    start(&mut code, maps, give_up);

    code.place(next_frame);
    add_frame(&mut code, maps, give_up);
    code.jump_if(Equal, Entry, 0, is_complete);
    step(&mut code, give_up);
    code.jump_if(Below, Saved, (MAX_FRAMES * KnownFrame::SIZE) as i32, next_frame);

    code.place(give_up);
    code.exit_with(TAKE_SAMPLE);

    code.place(is_complete);
    write_frames(&mut code, maps);
    code.exit_with(if keeps_samples { TAKE_SAMPLE } else { 0 });
    code.assemble()
}

/// Sets the variables up, from the registers with which the thread entered the kernel.
fn start(code: &mut Assembler, maps: &Maps, give_up: Label) {
    const RBP: u16 = 6;
    const RSP: u16 = 7;
    code.set(Context, R1);
    load_ids(code, nested_pid_namespace(), TAKE_SAMPLE);
    code.compute(ShiftRight, R0, 32);
    code.set_wide(R1, GOLDEN_RATIO);
    code.compute(Multiply, R0, R1);
    code.store(Eight, Frame, SALT, R0);

    code.call(Helper::GetCurrentTaskBtf);
    code.set(R1, R0);
    code.call(Helper::TaskPtRegs);
    for (register, variable) in [(RSP, SP), (RBP, FP)] {
        let slot = registers::slot(Arch::X86_64, register).expect("the kernel saves it");
        code.load(Eight, R1, R0, 8 * slot as i16);
        code.store(Eight, Frame, variable, R1);
    }
    code.load(Eight, R1, R0, 8 * registers::pc_slot(Arch::X86_64) as i16);
    code.set_wide(R2, Key::new(0, false).0);
    code.compute(Xor, R1, R2);
    code.store(Eight, Frame, KEY, R1);

    code.set(Saved, 0);
    code.store(Four, Frame, ZERO, Saved);
    code.set_map(R1, &maps.frames);
    code.set_sum(R2, Frame, ZERO);
    code.call(Helper::MapLookupElem);
    code.jump_if(Equal, R0, 0, give_up);
    code.set(Record, R0);
}

/// Looks the key up, and adds its frame. It leaves the encoded step in `Entry`.
fn add_frame(code: &mut Assembler, maps: &Maps, give_up: Label) {
    code.load(Eight, R1, Frame, KEY);
    code.load(Eight, R2, Frame, SALT);
    code.compute(Add, R1, R2);
    code.set_wide(R2, GOLDEN_RATIO);
    code.compute(Multiply, R2, R1);
    code.compute(ShiftRight, R2, (u64::BITS - TABLE_BITS) as i32);
    code.compute(ShiftLeft, R2, size_of::<Row>().ilog2() as i32);
    code.set_map_value(R0, &maps.rules);
    code.compute(Add, R0, R2);

    code.load(Eight, R2, R0, offset_of!(Row, check) as i16);
    code.load(Eight, Entry, R0, offset_of!(Row, step) as i16);
    code.compute(Xor, R2, Entry);
    code.set(R4, Record);
    code.compute(Add, R4, Saved);
    for offset in (0..KnownFrame::SIZE as i16).step_by(8) {
        code.load(Eight, R3, R0, offset_of!(Row, frame) as i16 + offset);
        code.store(Eight, R4, offset, R3);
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

/// If the ring is full, the event counts the loss.
fn write_frames(code: &mut Assembler, maps: &Maps) {
    const CURRENT_CPU: u64 = 0xffff_ffff;
    code.set(R1, Context);
    code.set_map(R2, &maps.outputs);
    code.set_wide(R3, CURRENT_CPU);
    code.set(R4, Record);
    code.set(R5, Saved);
    code.call(Helper::PerfEventOutput);
}
