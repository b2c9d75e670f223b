//! The stubs of earlier recorders. A thread may loop in one for good, so they are never unmapped,
//! but lead to a hook that does nothing until a later plan is the same.

use crate::{arch, sys};
use core::arch::global_asm;
use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

/// A plan's hash or 0, and where its stubs start and end. Any more are not used again.
static RETIRED: [[AtomicUsize; 3]; 256] = [const { [const { AtomicUsize::new(0) }; 3] }; _];

global_asm!(
    ".text\n.globl tracewright_pass\n.hidden tracewright_pass\ntracewright_pass:",
    "mov [rsp + 8], rax\npop rax\njmp [rsp]",
);

unsafe extern "C" {
    fn tracewright_pass();
}

fn set_hooks(start: usize, hooks: [usize; 2]) -> bool {
    // SAFETY: the stubs start with those two words, and stay executable throughout.
    unsafe {
        let is_open = sys::protect(start, 16, sys::READ | sys::WRITE | sys::EXECUTE);
        for (index, hook) in hooks.into_iter().enumerate().filter(|_| is_open) {
            (start as *mut usize).add(index).write_volatile(hook);
        }
        is_open && sys::protect(start, 16, sys::READ | sys::EXECUTE)
    }
}

pub fn keep(plan: usize, [start, end]: [usize; 2]) {
    if start != 0
        && set_hooks(start, [tracewright_pass as *const () as usize; 2])
        && let Some(entry) = RETIRED.iter().find(|entry| entry[0].load(Relaxed) == 0)
    {
        entry.iter().zip([plan, start, end]).for_each(|(to, word)| to.store(word, Relaxed));
    }
}

pub fn revive(plan: usize) -> Option<Range<usize>> {
    let [hash, start, end] = RETIRED.iter().find(|entry| entry[0].load(Relaxed) == plan)?;
    hash.store(0, Relaxed);
    let stubs = start.load(Relaxed)..end.load(Relaxed);
    set_hooks(stubs.start, arch::hooks::hook_addresses()).then_some(stubs)
}
