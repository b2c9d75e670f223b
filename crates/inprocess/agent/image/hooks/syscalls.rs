//! Reports system calls. Their instructions stay in place, and a hook runs before and after each.

use super::counters;
use super::syscall_memory::Pieces;
use crate::arch::hooks::{Frame, Vectors};
use crate::process::Process;
use crate::shared_tls;
use crate::stack::Stack;
use crate::thread::{self, OpenSyscall, Thread};
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::message::{HEADER_SIZE, Head, kind};
use tracewright_channel::syscalls::{CallPlan, ReadPlan, StepHeader, flag, row_of, step, when};

/// The DWARF numbers of the registers with a call's number and its arguments.
const NUMBER: u64 = if cfg!(target_arch = "x86_64") { 0 } else { 8 };
const ARGUMENTS: [u64; 6] =
    if cfg!(target_arch = "x86_64") { [5, 4, 1, 10, 8, 9] } else { [0, 1, 2, 3, 4, 5] };
const RESULT: u64 = 0;
/// Stands for the result of a call that has none yet.
const NO_RESULT: i64 = i64::MIN;

impl OpenSyscall {
    /// Some of its memory could not be read at its entry.
    const NEEDS_RETRY: u64 = 1 << 15;

    fn row(self) -> usize {
        (self.key % Self::NEEDS_RETRY) as usize
    }

    fn is_at(self, stack_pointer: usize) -> bool {
        (self.key ^ (stack_pointer as u64) << 16) >> 16 == 0
    }
}

fn plan_of(row: usize) -> CallPlan {
    let Some(words) = counters().and_then(|it| it.syscall_plans.get(row)) else {
        return CallPlan::default();
    };
    let [flags, reads @ ..] = words.each_ref().map(|word| word.load(Relaxed));
    CallPlan { flags, reads: reads.map(ReadPlan) }
}

/// Forgets the open call at that stack pointer, and those of the handlers that have interrupted it.
#[inline(always)]
fn take_open(thread: &Thread, stack_pointer: usize) -> Option<OpenSyscall> {
    let open = thread.open_syscalls.get();
    let depth = open.iter().position(|call| call.is_at(stack_pointer))?;
    let outer = |index: usize| open.get(depth + 1 + index).copied().unwrap_or_default();
    thread.open_syscalls.set(core::array::from_fn(outer));
    open.get(depth).copied()
}

#[inline(never)]
pub fn enter(process: &'static Process, frame: &Frame, vectors: &Vectors) {
    let register = |number| frame.register(number, vectors).unwrap_or(0);
    let sp = frame.stack_pointer();
    let thread = thread::current();
    thread.ensure_initialized(process);
    // A handler has left such a call by a jump.
    take_open(thread, sp);
    let number = register(NUMBER) as u32;
    let plan = plan_of(row_of(number));
    if plan.flags == 0 {
        return;
    }
    let arguments = ARGUMENTS.map(register);
    let mut pieces = Pieces::new(sp);
    pieces.measure(&plan, when::INPUT, &arguments, NO_RESULT);
    let header = StepHeader { number, flags: step::HAS_ARGUMENTS, ..header(thread, sp) };
    let registers = frame.registers_at_entry();
    let has_stack = plan.flags & flag::WITH_STACK != 0;
    let mut stack = Stack::new(&registers, false);
    let size = HEADER_SIZE + size_of::<StepHeader>() + size_of_val(&arguments) + pieces.size;
    let head = Head::new(kind::SYSCALL, has_stack.into(), size);
    thread.write_with_stack(process, head, has_stack.then_some(&mut stack), |message, stack| {
        stack.into_iter().for_each(|stack| stack.write(message));
        message.put_words(header.encode());
        message.put_words(arguments);
        pieces.write(message);
    });

    let retry = if pieces.has_fault { OpenSyscall::NEEDS_RETRY } else { 0 };
    let call = OpenSyscall {
        key: (sp as u64) << 16 | retry | row_of(number) as u64,
        #[cfg(target_arch = "aarch64")]
        first_argument: arguments[0],
    };
    let [second, third, _] = thread.open_syscalls.get();
    thread.open_syscalls.set([call, second, third]);
    // This comes last, since the thread's next message undoes it.
    let clone_flags = match plan.flags {
        flags if flags & flag::VFORK != 0 => Some(shared_tls::VFORK as u64),
        flags if flags & flag::CLONE != 0 => Some(arguments[0]),
        flags if flags & flag::CLONE3 != 0 => pieces.memory.load(arguments[0] as usize, 8),
        _ => None,
    };
    clone_flags.and_then(|flags| shared_tls::before_clone(flags as usize));
}

/// `site_number` is the number that the calls at this place have, if that is known.
#[inline(never)]
pub fn leave(process: &'static Process, site_number: u32, frame: &Frame, vectors: &Vectors) {
    let register = |number| frame.register(number, vectors).unwrap_or(0);
    let sp = frame.stack_pointer();
    let thread = thread::current();
    let is_first_hit = !thread.is_initialized(process);
    thread.ensure_initialized(process);
    let result = register(RESULT).cast_signed();
    let mut pieces = Pieces::new(sp);
    match take_open(thread, sp) {
        Some(call) => {
            let plan = plan_of(call.row());
            if plan.flags & flag::FORKS != 0 && result == 0 {
                return;
            }
            #[allow(unused_mut, reason = "only AArch64's result replaces an argument")]
            let mut arguments = ARGUMENTS.map(register);
            #[cfg(target_arch = "aarch64")]
            (arguments[0] = call.first_argument);
            let inputs = if call.key & OpenSyscall::NEEDS_RETRY != 0 { when::INPUT } else { 0 };
            let outputs = if result >= 0 { when::OUTPUT } else { 0 };
            pieces.measure(&plan, inputs | outputs, &arguments, result);
        }
        // The thread may have been in this call since before the recording began.
        None if is_first_hit && cfg!(attached) => {}
        None => return,
    }
    let header = StepHeader {
        number: site_number,
        flags: step::IS_RETURN,
        result_or_pc: result.cast_unsigned(),
        ..header(thread, sp)
    };
    let head = Head::new(kind::SYSCALL, 0, HEADER_SIZE + size_of::<StepHeader>() + pieces.size);
    thread.write(process, head, |message| {
        message.put_words(header.encode());
        pieces.write(message);
    });
}

#[inline(always)]
fn header(thread: &Thread, stack_pointer: usize) -> StepHeader {
    let losses = thread.writers[0].slot.get().map_or(0, |slot| slot.lost.load(Relaxed)) as u32;
    StepHeader { sp: stack_pointer as u64, losses, lost_changes: losses, ..StepHeader::default() }
}
