//! Code that adds the memory which a call's arguments point to, as its plan says.
//!
//! A tracepoint's program cannot bring a page in. What it fails to read at the entry is tried again at
//! the return, when the call itself has done so.

use super::layout::state;
use crate::bpf::assembler::{Arithmetic::*, Assembler, Condition::*, Label, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::bpf::stack;
use crate::records::SIZE_MASK;
use tracewright_channel::syscalls::{LONGEST_PIECE, MAX_STRINGS, end, length};

/// The moments whose reads are to be made.
pub const WANTED: i16 = stack::OWN;
/// The call's result.
pub const RESULT: i16 = stack::OWN - 8;
const ADDRESS: i16 = stack::OWN - 16;
const LENGTH: i16 = stack::OWN - 24;
const LIST: i16 = stack::OWN - 32;
const STRINGS_LEFT: i16 = stack::OWN - 40;
/// The first variable that this code leaves to others.
pub const FREE: i16 = stack::OWN - 48;

/// Emits the plan's three reads. `Saved` holds each in turn.
pub fn add_pieces(code: &mut Assembler) {
    for index in 0..3 {
        let [fault, done] = [(); 2].map(|()| code.label());
        code.load(Eight, Saved, Entry, 8 + 8 * index);
        code.load(Eight, R1, Frame, WANTED);
        code.compute(And, R1, Saved);
        code.jump_if(Equal, R1, 0, done);
        add_read(code, index == 1, fault, done);
        code.place(fault);
        code.set(R1, 1);
        code.store(Eight, Context, state!(needs_retry), R1);
        code.place(done);
    }
}

fn add_read(code: &mut Assembler, may_be_list: bool, fault: Label, done: Label) {
    let [is_text, is_list] = [(); 2].map(|()| code.label());
    byte_of_read(code, 1);
    code.jump_if(Above, R1, 5, done);
    code.compute(ShiftLeft, R1, 3);
    code.set(R2, Context);
    code.compute(Add, R2, R1);
    code.load(Eight, R3, R2, state!(arguments));
    code.load(Eight, R0, R2, state!(arguments) + 8);
    code.jump_if(Equal, R3, 0, done);
    code.store(Eight, Frame, ADDRESS, R3);
    byte_of_read(code, 2);
    code.jump_if(Equal, R1, i32::from(length::TEXT), is_text);
    if may_be_list {
        code.jump_if(Equal, R1, i32::from(length::STRINGS), is_list);
    }
    find_length(code, fault);
    keep_within_limit(code);
    code.store(Eight, Frame, LENGTH, R0);
    code.set(R2, R0);
    read_into_piece(code, Helper::ProbeReadUser);
    code.jump_if(NotEqual, R0, 0, fault);
    code.load(Eight, R0, Frame, LENGTH);
    code.set(R5, i32::from(end::WHOLE));
    end_piece(code);
    code.jump(done);

    code.place(is_text);
    add_text(code, fault);
    code.jump(done);
    if may_be_list {
        code.place(is_list);
        add_list(code, fault, done);
    }
}

/// Puts one byte of the read's plan in `R1`.
fn byte_of_read(code: &mut Assembler, index: i32) {
    code.set(R1, Saved);
    code.compute(ShiftRight, R1, 8 * index);
    code.compute(And, R1, 0xff);
}

/// Takes the kind of length in `R1` and the next argument in `R0`, and leaves the length in `R0`.
fn find_length(code: &mut Assembler, fault: Label) {
    let [is_words, is_behind, is_result, done] = [(); 4].map(|()| code.label());
    code.jump_if(Equal, R1, i32::from(length::NEXT), done);
    code.jump_if(Equal, R1, i32::from(length::NEXT_IN_WORDS), is_words);
    code.jump_if(Equal, R1, i32::from(length::BEHIND_NEXT), is_behind);
    code.jump_if(Equal, R1, i32::from(length::RESULT), is_result);
    code.set(R0, LONGEST_PIECE as i32);
    code.jump(done);

    code.place(is_words);
    code.compute(And, R0, 0xffff);
    code.compute(ShiftLeft, R0, 3);
    code.jump(done);

    code.place(is_behind);
    code.set(R3, R0);
    code.set(R2, 4);
    read_number(code, LENGTH, fault);
    code.jump(done);

    code.place(is_result);
    code.load(Eight, R1, Frame, RESULT);
    code.jump_if(AtMost, R0, R1, done);
    code.set(R0, R1);
    code.place(done);
}

/// Reads a number of `R2` bytes from the address in `R3`, into a variable and `R0`.
fn read_number(code: &mut Assembler, variable: i16, fault: Label) {
    code.set(R1, 0);
    code.store(Eight, Frame, variable, R1);
    code.set_sum(R1, Frame, variable);
    code.call(Helper::ProbeReadUser);
    code.jump_if(NotEqual, R0, 0, fault);
    code.load(Eight, R0, Frame, variable);
}

/// Lowers `R0` to the read's limit.
fn keep_within_limit(code: &mut Assembler) {
    let [is_within, is_bounded] = [(); 2].map(|()| code.label());
    code.set(R1, Saved);
    code.compute(ShiftRight, R1, 32);
    code.jump_if(AtMost, R0, R1, is_within);
    code.set(R0, R1);
    code.place(is_within);
    code.jump_if(AtMost, R0, LONGEST_PIECE as i32, is_bounded);
    code.set(R0, LONGEST_PIECE as i32);
    code.place(is_bounded);
}

/// Puts the address of the next piece in `R1`.
fn find_piece(code: &mut Assembler) {
    code.load(Eight, R4, Context, state!(size));
    code.compute(And, R4, SIZE_MASK);
    code.set(R1, Record);
    code.compute(Add, R1, R4);
}

/// Calls a helper that reads up to `R2` bytes from the variable `ADDRESS` into the next piece.
fn read_into_piece(code: &mut Assembler, helper: Helper) {
    find_piece(code);
    code.compute(Add, R1, 4);
    code.load(Eight, R3, Frame, ADDRESS);
    code.call(helper);
}

/// Completes the piece, whose length is in `R0` and whose end is in `R5`.
fn end_piece(code: &mut Assembler) {
    byte_of_read(code, 1);
    code.compute(ShiftLeft, R5, 8);
    code.compute(Or, R5, R1);
    code.set(R1, R0);
    code.compute(ShiftLeft, R1, 16);
    code.compute(Or, R5, R1);
    find_piece(code);
    code.store(Four, R1, 0, R5);
    code.compute(Add, R0, 4 + 7);
    code.compute(And, R0, -8);
    code.compute(Add, R4, R0);
    code.store(Eight, Context, state!(size), R4);
}

fn add_text(code: &mut Assembler, fault: Label) {
    let [is_read, is_measured] = [(); 2].map(|()| code.label());
    code.set(R0, LONGEST_PIECE as i32);
    keep_within_limit(code);
    // The helper always ends with a zero byte, so it takes two more to tell a cut from an end.
    code.set_sum(R2, R0, 2);
    read_into_piece(code, Helper::ProbeReadUserStr);
    code.jump_if(AtLeastSigned, R0, 0, is_read);
    code.jump(fault);
    code.place(is_read);
    code.set(R5, i32::from(end::WHOLE));
    code.jump_if(Equal, R0, 0, is_measured);
    code.compute(Subtract, R0, 1);
    code.set(R1, Saved);
    code.compute(ShiftRight, R1, 32);
    code.jump_if(AtMost, R0, R1, is_measured);
    code.set(R0, R1);
    code.set(R5, i32::from(end::CUT));
    code.place(is_measured);
    end_piece(code);
}

fn add_list(code: &mut Assembler, fault: Label, done: Label) {
    let [next_string, has_size, has_ended] = [(); 3].map(|()| code.label());
    code.store(Eight, Frame, LIST, R3);
    code.set(R1, MAX_STRINGS as i32);
    code.store(Eight, Frame, STRINGS_LEFT, R1);

    code.place(next_string);
    code.set(R2, size_of::<usize>() as i32);
    code.load(Four, R1, Context, state!(call) + 4);
    code.jump_if(Equal, R1, 0, has_size);
    code.set(R2, 4);
    code.place(has_size);
    code.load(Eight, R3, Frame, LIST);
    code.set(R1, R3);
    code.compute(Add, R1, R2);
    code.store(Eight, Frame, LIST, R1);
    read_number(code, ADDRESS, fault);
    code.jump_if(Equal, R0, 0, has_ended);
    add_text(code, fault);
    code.load(Eight, R1, Frame, STRINGS_LEFT);
    code.compute(Subtract, R1, 1);
    code.store(Eight, Frame, STRINGS_LEFT, R1);
    code.jump_if(NotEqual, R1, 0, next_string);
    code.jump(done);

    code.place(has_ended);
    code.set(R5, i32::from(end::OF_LIST));
    end_piece(code);
    code.jump(done);
}
