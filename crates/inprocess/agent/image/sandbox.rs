//! A seccomp filter may kill the process for any system call that it does not expect. So the agent
//! interposes on libc's `prctl` and `syscall`, and makes no system call once a filter is coming.

use crate::arch::sysno;
use crate::{thread, timers};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

static IS_ACTIVE: AtomicBool = AtomicBool::new(false);

const SET_SECCOMP: u32 = 22;

/// The mode of seccomp that the program is about to enter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seccomp {
    /// Only four system calls are allowed, and reading the cycle counter is fatal too.
    Strict,
    /// A BPF program decides which system calls are allowed.
    Filter,
}

/// Returns whether the program has asked for seccomp.
pub fn is_active() -> bool {
    IS_ACTIVE.load(Relaxed)
}

pub fn before_prctl(option: u32, mode: usize) {
    const SET_CYCLE_COUNTER: u32 = 26;
    const FAULTS: usize = 2;
    match (option, mode) {
        (SET_SECCOMP, _) => enter(if mode == 1 { Seccomp::Strict } else { Seccomp::Filter }),
        (SET_CYCLE_COUNTER, FAULTS) if cfg!(target_arch = "x86_64") => thread::forbid_cycles(),
        _ => {}
    }
}

pub fn before_syscall(number: usize, first: u32, second: usize) {
    // libseccomp asks for strict mode with a bad flag, only to learn whether the call exists.
    match (number, first) {
        (sysno::PRCTL, _) => before_prctl(first, second),
        (sysno::SECCOMP, 0) if second as u32 == 0 => enter(Seccomp::Strict),
        (sysno::SECCOMP, 1) => enter(Seccomp::Filter),
        (sysno::SIGACTION, timers::SIGNAL) if second != 0 => timers::disable(),
        _ => {}
    }
}

#[cold]
fn enter(mode: Seccomp) {
    // The filter may not even let a handler return.
    timers::disable();
    thread::prepare_for_sandbox(mode);
    IS_ACTIVE.store(true, Relaxed);
}
