//! Gives each sampled thread a stack for the timer's signal.
//!
//! The kernel needs some kilobytes for a signal's frame, which a small thread or fiber may not
//! have. The program is told that the thread has no alternate stack, and any that it sets replaces
//! ours.

use crate::arch::sysno;
use crate::interpose::{self, Function};
use crate::{process, sys, thread};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

/// The program's own handlers run here too, if they ask for the alternate stack. The odd size
/// tells ours from theirs, since the first thread gets its own before it has thread-local storage.
const SIZE: usize = (64 << 10) - 48;
/// A signal's frame with all vector registers, and our handler.
const SMALLEST_SAFE: usize = if cfg!(target_arch = "powerpc64") { 12 << 10 } else { 7 << 10 };
const DISABLED: i32 = 2;

/// A `stack_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SignalStack {
    start: usize,
    flags: i32,
    size: usize,
}

impl SignalStack {
    const NONE: Self = Self { start: 0, flags: DISABLED, size: 0 };

    fn of_caller() -> Option<Self> {
        let mut stack = Self::NONE;
        // SAFETY: the kernel writes one `stack_t`.
        unsafe { sys::syscall(sysno::SIGALTSTACK, [0, &raw mut stack as usize]) }.ok()?;
        Some(stack)
    }
}

fn install(start: usize) {
    let stack = SignalStack { start, flags: 0, size: SIZE };
    // SAFETY: the memory is this thread's alone, and is never freed.
    let _ = unsafe { sys::syscall(sysno::SIGALTSTACK, [&raw const stack as usize]) };
}

/// `kept` holds the stack of a thread that has ended, or else gets a new one.
pub fn provide(kept: &AtomicUsize) {
    if SignalStack::of_caller().is_some_and(|stack| stack.flags & DISABLED != 0) {
        if kept.load(Relaxed) == 0 {
            kept.store(sys::allocate(SIZE).unwrap_or(0), Relaxed);
        }
        if let start @ 1.. = kept.load(Relaxed) {
            install(start);
        }
    }
}

/// Replaces libc's `sigaltstack`.
pub extern "C" fn sigaltstack(new: *const SignalStack, old: *mut SignalStack) -> i32 {
    type Real = extern "C" fn(*const SignalStack, *mut SignalStack) -> i32;
    // SAFETY: that is the function's type.
    let real =
        unsafe { core::mem::transmute::<usize, Real>(interpose::real(Function::sigaltstack)) };
    let kept = &thread::current().signal_stack;
    if let Some(before) = SignalStack::of_caller().filter(|stack| stack.size == SIZE) {
        kept.set(before.start);
    }
    let result = real(new, old);
    let ours = kept.get();
    if result != 0 || ours == 0 {
        return result;
    }
    // SAFETY: the kernel has just written there, unless it is null.
    if let Some(old) = unsafe { old.as_mut() }.filter(|old| old.start == ours) {
        *old = SignalStack::NONE;
    }
    match SignalStack::of_caller().filter(|_| !new.is_null()) {
        Some(now) if now.flags & DISABLED != 0 => install(ours),
        Some(now) if now.size < SMALLEST_SAFE => {
            super::stop_for_caller();
            process::count(|header| &header.small_signal_stacks);
        }
        _ => {}
    }
    result
}
