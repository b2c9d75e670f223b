//! A seccomp filter may kill the process for any system call that it does not expect. So the
//! agent stands in front of libc's `prctl` and `syscall`, and makes none once a filter is coming.

use crate::arch::call;
use crate::{thread, timers};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

const SET_SECCOMP: u32 = 22;

pub fn is_closed() -> bool {
    IS_CLOSED.load(Relaxed)
}

pub fn before_prctl(option: u32, mode: usize) {
    const SET_CYCLE_COUNTER: u32 = 26;
    const FAULTS: usize = 2;
    match (option, mode) {
        (SET_SECCOMP, _) => close(mode == 1),
        (SET_CYCLE_COUNTER, FAULTS) if cfg!(target_arch = "x86_64") => thread::forbid_cycles(),
        _ => {}
    }
}

pub fn before_syscall(number: usize, first: u32, second: usize) {
    // libseccomp asks for strict mode with a bad flag, only to learn whether the call exists.
    match (number, first) {
        (call::PRCTL, _) => before_prctl(first, second),
        (call::SECCOMP, 0) if second as u32 == 0 => close(true),
        (call::SECCOMP, 1) => close(false),
        (call::SIGACTION, timers::SIGNAL) if second != 0 => timers::silence(),
        _ => {}
    }
}

#[cold]
fn close(is_strict: bool) {
    // The filter may not even let a handler return.
    timers::silence();
    thread::prepare_for_sandbox(is_strict);
    IS_CLOSED.store(true, Relaxed);
}
