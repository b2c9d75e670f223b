//! The stubs of earlier recorders. A thread may loop in one for good, so they are never unmapped,
//! but lead to a hook that does nothing until a later plan is the same.

use crate::{arch, sys};
use core::arch::global_asm;
use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

/// The stubs of one module.
struct Retired {
    /// The hash of their plan, or 0 if this entry is free.
    plan: AtomicUsize,
    start: AtomicUsize,
    end: AtomicUsize,
}

/// Stubs that do not fit here are never used again.
static RETIRED: [Retired; 256] = [const {
    Retired { plan: AtomicUsize::new(0), start: AtomicUsize::new(0), end: AtomicUsize::new(0) }
}; _];

global_asm!(
    ".text\n.globl tracewright_pass\n.hidden tracewright_pass\ntracewright_pass:",
    "mov [rsp + 8], rax\npop rax\njmp [rsp]",
);

unsafe extern "C" {
    fn tracewright_pass();
}

fn set_hooks(start: usize, hooks: [usize; 3]) -> bool {
    // SAFETY: the stubs start with those words, and stay executable throughout.
    unsafe {
        let is_open =
            sys::protect(start, size_of_val(&hooks), sys::READ | sys::WRITE | sys::EXECUTE);
        for (index, hook) in hooks.into_iter().enumerate().filter(|_| is_open) {
            (start as *mut usize).add(index).write_volatile(hook);
        }
        is_open && sys::protect(start, size_of_val(&hooks), sys::READ | sys::EXECUTE)
    }
}

/// Disarms the stubs, and remembers them by the hash of their plan.
pub fn keep(plan: usize, Range { start, end }: Range<usize>) {
    if start != 0
        && set_hooks(start, [tracewright_pass as *const () as usize; 3])
        && let Some(entry) = RETIRED.iter().find(|entry| entry.plan.load(Relaxed) == 0)
    {
        entry.plan.store(plan, Relaxed);
        entry.start.store(start, Relaxed);
        entry.end.store(end, Relaxed);
    }
}

/// Arms the stubs of the same plan again and returns them, or `None` if there are none.
pub fn revive(plan: usize) -> Option<Range<usize>> {
    let entry = RETIRED.iter().find(|entry| entry.plan.load(Relaxed) == plan)?;
    entry.plan.store(0, Relaxed);
    let stubs = entry.start.load(Relaxed)..entry.end.load(Relaxed);
    set_hooks(stubs.start, arch::hooks::hook_addresses()).then_some(stubs)
}
