//! The two programs: for the entry of a system call, and for its return.

use super::layout::{Environment, state};
use super::memory::{self, RESULT, WANTED};
use crate::bpf::assembler::{
    Arithmetic::*, Assembler, Condition::*, Register, Register::*, Width::*,
};
use crate::bpf::helper::Helper;
use crate::bpf::stack;
use crate::convention::{HOST, I386_ARGUMENTS, load_is_narrow, narrow_arch};
use crate::extras::{ExtrasCode, Output};
use crate::records::{BODY, REGISTERS, record, send, send_stack};
use crate::registers;
use crate::ring::Header;
use crate::scope::MEMBER;
use std::io;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use tracewright_abi::Arch;
use tracewright_channel::syscalls::{ROWS, StepHeader, flag, step, when};
use tracewright_kernel::bpf::{self, ProgramKind};

/// The address of `pt_regs`, which is the first argument of both tracepoints.
const SAVED_AT: i16 = memory::FREE;
/// The index of a map's value.
const INDEX: i16 = memory::FREE - 8;
const TEMPORARY: i16 = memory::FREE - 16;
/// The flags that the step has, beside those of its call.
const STEP_FLAGS: i16 = memory::FREE - 24;
const WORD: i16 = size_of::<usize>() as i16;
const ARGUMENTS: i16 = BODY + size_of::<StepHeader>() as i16;

pub fn at_entry(environment: &Environment) -> io::Result<OwnedFd> {
    let mut code = Assembler::default();
    let output = Output::Ring(environment.maps, record::EXTRAS);
    let extras =
        environment.processes.map(|table| ExtrasCode::new(&mut code, table, output, false));
    let extras = extras.transpose()?;
    let is_member = code.label();
    start(&mut code, environment);
    find_scratch(&mut code, environment);
    copy_registers(&mut code);
    code.load(Eight, Saved, Frame, RESULT);
    identify_call(&mut code);
    find_plan(&mut code, environment);
    code.set(R2, step::HAS_ARGUMENTS as i32);
    code.load(Eight, R1, Context, state!(membership));
    code.jump_if(Equal, R1, MEMBER, is_member);
    exit_unless_plan_has(&mut code, flag::EXECS);
    code.set(R2, (step::HAS_ARGUMENTS | step::IS_ATTEMPT) as i32);
    code.place(is_member);
    code.store(Eight, Frame, STEP_FLAGS, R2);
    keep_arguments(&mut code, HOST.arguments[0]);

    load_register(&mut code, R1, registers::pc_slot(Arch::HOST) as i16);
    code.store(Eight, Frame, RESULT, R1);
    code.set(R1, i32::from(when::INPUT));
    code.store(Eight, Frame, WANTED, R1);
    send_step(&mut code, environment);
    if environment.with_stacks {
        exit_unless_plan_has(&mut code, flag::WITH_STACK);
        if let Some(extras) = &extras {
            code.set(R1, Record);
            extras.call(&mut code);
        }
        send_stack(&mut code, environment.maps, environment.rules, None);
    }
    code.exit();
    extras.iter().for_each(|extras| extras.place_functions(&mut code));
    bpf::load_program(&code.assemble(), ProgramKind::RawTracepoint)
}

pub fn at_return(environment: &Environment) -> io::Result<OwnedFd> {
    let mut code = Assembler::default();
    let [has_entered, is_known, has_failed] = [(); 3].map(|()| code.label());
    start(&mut code, environment);
    if WORD == 4 {
        code.load(Eight, R1, Frame, RESULT);
        code.compute(ShiftLeft, R1, 32);
        code.compute(ShiftRightSigned, R1, 32);
        code.store(Eight, Frame, RESULT, R1);
    }
    code.load(Eight, R1, Context, state!(membership));
    code.exit_unless(Equal, R1, MEMBER);
    find_scratch(&mut code, environment);
    code.set(R1, step::IS_RETURN as i32);
    code.store(Eight, Frame, STEP_FLAGS, R1);
    code.load(Eight, R1, Context, state!(row));
    code.jump_if(NotEqual, R1, 0, has_entered);

    // A new thread returns without an entry, as does a call that seccomp denies or that we came late for.
    copy_registers(&mut code);
    load_register(&mut code, Saved, HOST.number);
    identify_call(&mut code);
    keep_arguments(&mut code, HOST.first_at_return);
    code.set(R1, (step::IS_RETURN | step::HAS_ARGUMENTS) as i32);
    code.store(Eight, Frame, STEP_FLAGS, R1);
    code.store(Eight, Context, state!(needs_retry), R1);

    code.place(has_entered);
    code.load(Eight, Saved, Context, state!(row));
    code.set(R1, 0);
    code.store(Eight, Context, state!(row), R1);
    find_plan(&mut code, environment);
    code.set(R2, 0);
    code.load(Eight, R1, Context, state!(needs_retry));
    code.jump_if(Equal, R1, 0, is_known);
    find_exec_arguments(&mut code);
    code.set(R2, i32::from(when::INPUT));
    code.place(is_known);
    code.load(Eight, R1, Frame, RESULT);
    code.compute(ShiftRight, R1, 63);
    code.jump_if(NotEqual, R1, 0, has_failed);
    code.compute(Or, R2, i32::from(when::OUTPUT));
    code.place(has_failed);
    code.store(Eight, Frame, WANTED, R2);
    send_step(&mut code, environment);
    code.exit();
    bpf::load_program(&code.assemble(), ProgramKind::RawTracepoint)
}

/// Exits outside the scope. It sets `Context`, and keeps the tracepoint's second argument as the result.
fn start(code: &mut Assembler, environment: &Environment) {
    for (offset, variable) in [(0, SAVED_AT), (8, RESULT)] {
        code.load(Eight, R2, R1, offset);
        code.store(Eight, Frame, variable, R2);
    }
    environment.filter.find_thread(code, environment.maps);
    code.set(Context, R0);
}

fn look_up(code: &mut Assembler, array: &OwnedFd, index: Register) {
    code.store(Four, Frame, INDEX, index);
    code.set_map(R1, array);
    code.set_sum(R2, Frame, INDEX);
    code.call(Helper::MapLookupElem);
    code.exit_unless(NotEqual, R0, 0);
}

fn find_scratch(code: &mut Assembler, environment: &Environment) {
    code.find_value_of_cpu(environment.scratch);
    code.set(Record, R0);
}

/// Sets `Entry` to the plan of the row in `Saved`, which counts from 1. It exits if that is empty.
fn find_plan(code: &mut Assembler, environment: &Environment) {
    code.compute(Subtract, Saved, 1);
    look_up(code, environment.plans, Saved);
    code.set(Entry, R0);
    exit_unless_plan_has(code, flag::TRACED);
}

fn exit_unless_plan_has(code: &mut Assembler, flag: u64) {
    code.load(Eight, R1, Entry, 0);
    code.compute(And, R1, flag as i32);
    code.exit_unless(NotEqual, R1, 0);
}

fn copy_registers(code: &mut Assembler) {
    code.set_sum(R1, Record, REGISTERS);
    code.set(R2, i32::from(HOST.size * WORD));
    code.load(Eight, R3, Frame, SAVED_AT);
    code.call(Helper::ProbeReadKernel);
}

fn load_register(code: &mut Assembler, to: Register, slot: i16) {
    code.load(if WORD == 4 { Four } else { Eight }, to, Record, REGISTERS + slot * WORD);
}

/// Takes a call's number in `Saved`, notes it in the thread's state, and leaves its row there too.
fn identify_call(code: &mut Assembler) {
    let has_row = code.label();
    load_is_narrow(code, SAVED_AT, TEMPORARY);
    code.set(R1, R2);
    code.compute(Multiply, R1, step::IS_NARROW as i32);
    code.store(Four, Context, state!(call), Saved);
    code.store(Four, Context, state!(call) + 4, R1);
    code.load(Four, Saved, Context, state!(call));
    code.jump_if(Below, Saved, ROWS as i32, has_row);
    code.set(Saved, ROWS as i32 - 1);
    code.place(has_row);
    code.compute(Multiply, R2, ROWS as i32);
    code.compute(Add, Saved, R2);
    code.compute(Add, Saved, 1);
    code.store(Eight, Context, state!(row), Saved);
}

/// Copies the arguments and the stack pointer into the thread's state. `first` is the first one's slot.
fn keep_arguments(code: &mut Assembler, first: i16) {
    let done = code.label();
    let mut slots = HOST.arguments;
    slots[0] = first;
    let copy = |code: &mut Assembler, slots: [i16; 6], width| {
        for (index, slot) in (0..).zip(slots) {
            code.load(width, R1, Record, REGISTERS + slot * WORD);
            code.store(Eight, Context, state!(arguments) + 8 * index, R1);
        }
    };
    load_register(code, R1, HOST.sp);
    code.store(Eight, Context, state!(sp), R1);
    code.set(R1, 0);
    code.store(Eight, Context, state!(needs_retry), R1);
    copy(code, slots, if WORD == 4 { Four } else { Eight });
    if let Some(narrow) = narrow_arch() {
        code.load(Four, R1, Context, state!(call) + 4);
        code.jump_if(Equal, R1, 0, done);
        copy(code, if narrow == Arch::I386 { I386_ARGUMENTS } else { slots }, Four);
    }
    code.place(done);
}

/// After an exec, the arguments point into memory that is gone. But the new stack starts with the
/// command line, and the auxiliary vector after that has the path.
fn find_exec_arguments(code: &mut Assembler) {
    const AT_EXECFN: i32 = 31;
    const MAX_WORDS: i32 = 512;
    let width = if WORD == 4 { Four } else { Eight };
    let [next_word, is_other, done] = [(); 3].map(|()| code.label());
    let skip_unless_plan_has = |code: &mut Assembler, flag: u64| {
        code.load(Eight, R1, Entry, 0);
        code.compute(And, R1, flag as i32);
        code.jump_if(Equal, R1, 0, done);
    };
    skip_unless_plan_has(code, flag::EXECS);
    code.load(Eight, R1, Frame, RESULT);
    code.jump_if(NotEqual, R1, 0, done);
    (0..3).for_each(|index| code.store(Eight, Context, state!(arguments) + 8 * index, R1));
    skip_unless_plan_has(code, flag::EXECVE);
    copy_registers(code);
    code.set(Saved, 0);

    code.place(next_word);
    code.compute(Add, Saved, i32::from(WORD));
    code.jump_if(Above, Saved, MAX_WORDS * i32::from(WORD), done);
    code.set_sum(R1, Record, BODY);
    code.set(R2, 2 * i32::from(WORD));
    load_register(code, R3, HOST.sp);
    code.compute(Add, R3, Saved);
    code.call(Helper::ProbeReadUser);
    code.load(width, R1, Record, BODY);
    code.jump_if(NotEqual, R1, AT_EXECFN, is_other);
    code.load(width, R1, Record, BODY + WORD);
    load_register(code, R2, HOST.sp);
    code.jump_if(Below, R1, R2, is_other);
    code.store(Eight, Context, state!(arguments), R1);
    code.compute(Add, R2, i32::from(WORD));
    code.store(Eight, Context, state!(arguments) + 8, R2);
    code.jump(done);
    code.place(is_other);
    code.jump(next_word);
    code.place(done);
}

/// Writes the step with the memory that is wanted, and sends it. If that fails, it exits.
fn send_step(code: &mut Assembler, environment: &Environment) {
    let [has_header, lost, done] = [(); 3].map(|()| code.label());
    environment.filter.load_ids(code);
    code.store(Eight, Record, offset_of!(Header, ids) as i16, R0);
    code.set(R1, i32::from(BODY));
    code.store(Four, Record, offset_of!(Header, snapshot) as i16, R1);
    code.call(Helper::KtimeGetNs);
    code.store(Eight, Record, offset_of!(Header, time) as i16, R0);
    code.load(Eight, R3, Frame, STEP_FLAGS);
    code.load(Eight, R1, Context, state!(call));
    code.set(R2, R3);
    code.compute(ShiftLeft, R2, 32);
    code.compute(Or, R1, R2);
    code.store(Eight, Record, BODY, R1);
    for (base, from, to) in [
        (Context, state!(sp), offset_of!(StepHeader, sp)),
        (Context, state!(losses), offset_of!(StepHeader, losses)),
        (Frame, RESULT, offset_of!(StepHeader, result_or_pc)),
    ] {
        code.load(Eight, R1, base, from);
        code.store(Eight, Record, BODY + to as i16, R1);
    }
    code.set(R2, i32::from(ARGUMENTS));
    code.compute(And, R3, step::HAS_ARGUMENTS as i32);
    code.jump_if(Equal, R3, 0, has_header);
    for offset in (0..6).map(|index| 8 * index) {
        code.load(Eight, R1, Context, state!(arguments) + offset);
        code.store(Eight, Record, ARGUMENTS + offset, R1);
    }
    code.compute(Add, R2, 6 * 8);
    code.place(has_header);
    code.store(Eight, Context, state!(size), R2);

    memory::add_pieces(code);
    code.load(Eight, Saved, Context, state!(size));
    send(code, environment.maps, record::STEP, lost);
    code.jump(done);

    code.place(lost);
    code.load(Eight, R2, Entry, 0);
    code.compute(And, R2, flag::CHANGES_FILES as i32);
    code.compute(ShiftLeft, R2, 32);
    code.load(Eight, R1, Context, state!(losses));
    code.compute(Add, R1, R2);
    code.compute(Add, R1, 1);
    code.store(Eight, Context, state!(losses), R1);
    code.exit();
    code.place(done);
}

const _: () =
    assert!(STEP_FLAGS > stack::THREAD_VALUE + size_of::<super::layout::ThreadState>() as i16);
