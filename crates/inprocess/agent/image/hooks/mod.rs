//! Counts and times calls, through a jump over each function's first instructions.
//!
//! The recorder plans the jumps. On x86-64 the fast paths are in assembly; what they cannot do
//! comes to [`calls`] with every register saved.

mod callers;
pub mod calls;
pub mod heap;
mod install;
mod plan_request;
mod readable;
#[cfg(attached)]
mod retired;
pub mod sampled_blocks;
pub mod slots;
mod snapshot;
#[cfg(not(target_arch = "powerpc64"))]
mod syscall_memory;
#[cfg(not(target_arch = "powerpc64"))]
mod syscalls;
pub mod tasks;

pub use install::{forget, register_module};

use crate::process::{self, Process};
use crate::{arch, thread};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::Setting;
use tracewright_channel::counters::Counters;
use tracewright_channel::message::{HEADER_SIZE, Head, kind};

/// The unwinder's `_UA_CLEANUP_PHASE` and `_URC_CONTINUE_UNWIND`.
const CLEANING_UP: i32 = 2;
const GO_ON: i32 = 8;

/// The recorder's counters and plans, or null.
pub static COUNTERS: AtomicPtr<Counters> = AtomicPtr::new(core::ptr::null_mut());
/// The address of the process's epoch, for the fast paths.
pub static EPOCH: AtomicPtr<u64> = AtomicPtr::new(core::ptr::null_mut());

/// Returns the return address that a thunk stands for. Any other address stands for itself.
#[inline(always)]
pub fn real_return_address(address: usize) -> usize {
    let slot = slots::has_thunks().then(|| slots::Slot::of_thunk(address)).flatten();
    slot.map_or(address, |slot| slot.return_address.load(Relaxed))
}

/// Maps the counters and prepares the thunks. A static program must not call it, since its copy of
/// the agent has no room for slots.
pub fn start(process: &Process) {
    let header = process.channel.header();
    if header.has(Setting::Hooks)
        && let Some(counters) = attach(header.counters.load(Relaxed) as usize)
    {
        EPOCH.store(process.identity.epoch.as_ptr(), Relaxed);
        COUNTERS.store(counters as *mut Counters, Relaxed);
        heap::start(process);
        if header.has(Setting::TimedHooks) && !slots::has_thunks() {
            slots::make_thunks();
        }
    }
}

#[cfg(not(attached))]
fn attach(id: usize) -> Option<usize> {
    crate::sys::attach_segment(id)
        .inspect(|&it| crate::memory_lock::exempt(it, size_of::<Counters>()))
}

#[cfg(attached)]
fn attach(id: usize) -> Option<usize> {
    crate::attached::segments::COUNTERS.attach(id, size_of::<Counters>())
}

/// Sets aside an earlier recorder's hooks. It has taken the jumps out, but threads may still be in
/// the stubs or under the thunks.
#[cfg(attached)]
pub fn retire() {
    COUNTERS.store(core::ptr::null_mut(), Relaxed);
    slots::mark_all_stale();
    for module in callers::loaded() {
        retired::keep(module.plan.load(Relaxed), module.stubs());
        module.free();
    }
}

#[cfg(attached)]
pub fn request_plan(
    process: &Process,
    module: crate::elf::Module,
    names: crate::loader::ModuleNames,
) {
    if let Some(pid) = counters().and(crate::attached::pid_for_recorder(process)) {
        plan_request::submit(process, module, names, pid);
    }
}

/// Reports the thunks that earlier recorders have left in stacks.
#[cfg(attached)]
pub fn announce_thunks(process: &'static Process) {
    thread::current().ensure_initialized(process);
    slots::with_thunks().iter().for_each(|slot| slot.announce(process));
}

fn counters() -> Option<&'static Counters> {
    // SAFETY: it is null or the recorder's segment, which is never detached and is all atomics.
    unsafe { COUNTERS.load(Relaxed).as_ref() }
}

/// Reports a `longjmp`. The recorder pairs calls by stack pointer, but only this says when the
/// calls that it skips were left.
pub fn before_jump(buffer: usize) {
    if counters().is_none() {
        return;
    }
    // SAFETY: the program is about to jump through it.
    let stack_pointer = unsafe { arch::hooks::jump_buffer_stack_pointer(buffer) };
    heap::abandon_calls_below(stack_pointer);
    if slots::has_thunks() {
        report_nonlocal_exit(kind::JUMP, stack_pointer);
    }
}

/// The personality routine of the thunks, which an unwinder calls as it passes one.
pub extern "C" fn thunk_personality(_version: i32, actions: i32) -> i32 {
    if actions & CLEANING_UP != 0 {
        #[cfg(not(target_arch = "x86_64"))]
        heap::abandon_calls_below(usize::MAX);
        report_nonlocal_exit(kind::UNWIND, arch::stack_pointer());
    }
    GO_ON
}

/// That of the code which calls an allocator's function, such as a `new` that throws.
#[cfg(target_arch = "x86_64")]
pub extern "C" fn allocator_personality(_version: i32, actions: i32) -> i32 {
    if actions & CLEANING_UP != 0 {
        heap::abandon_calls_below(usize::MAX);
    }
    GO_ON
}

fn report_nonlocal_exit(kind: u8, stack_pointer: usize) {
    if let Some(process) = process::get().filter(|process| process.is_recorded()) {
        let thread = thread::current();
        thread.ensure_initialized(process);
        let head = Head::of_call(kind, 0, HEADER_SIZE + 8);
        thread.write(process, head, |message| message.put_word(stack_pointer as u64));
    }
}
