//! Handles the timers' signal, and passes libc's own uses of it on to libc.

use super::{sample, sampled_process};
use crate::arch::{self, sysno};
use crate::sys;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
pub use tracewright_channel::TIMERS_SIGNAL as SIGNAL;

static LIBC_HANDLER: AtomicUsize = AtomicUsize::new(0);

/// The kernel's `struct sigaction`.
#[derive(Default)]
#[repr(C)]
struct Action {
    handler: usize,
    flags: usize,
    restorer: usize,
    mask: [u32; 2],
}

/// The start of a timer's `siginfo_t`.
#[repr(C)]
struct Info {
    signal_and_errno: [i32; 2],
    code: i32,
    alignment: [usize; 0],
    timer: i32,
    overruns: u32,
}

type Handler = unsafe extern "C" fn(i32, &Info, *const usize);

fn action_for(signal: u32) -> Option<Action> {
    let mut action = Action::default();
    // SAFETY: the kernel writes one action.
    unsafe { sys::syscall(sysno::SIGACTION, [signal as usize, 0, &raw mut action as usize, 8]) }
        .ok()?;
    Some(action)
}

/// Makes sure that our handler is in place, and returns whether it is. libc and the program may
/// install theirs at any time, so this is done for each new thread and each sample.
pub fn install_handler() -> bool {
    const WITH_INFO_ON_STACK_RESTARTING: usize = 4 | 0x0800_0000 | 0x1000_0000;
    const HAS_RESTORER: usize = 0x0400_0000;
    const SIGCHLD: u32 = 17;
    const SIGCHLD_BIT: u32 = 1 << (SIGCHLD - 1);
    let Some((old, for_children)) = action_for(SIGNAL).zip(action_for(SIGCHLD)) else {
        return false;
    };
    let ours = Action {
        handler: handle as Handler as usize,
        flags: WITH_INFO_ON_STACK_RESTARTING | arch::signal_restorer().map_or(0, |_| HAS_RESTORER),
        restorer: arch::signal_restorer().unwrap_or(0),
        // The program's handlers must not run on top of ours. But the kernel does not drop an
        // ignored SIGCHLD that the parent thread blocks: it wakes another with it, whose
        // `epoll_wait` fails.
        mask: [if for_children.handler > 1 { !0 } else { !SIGCHLD_BIT }, !0],
    };
    if old.handler != ours.handler {
        LIBC_HANDLER.store(old.handler, Relaxed);
    } else if (old.mask[0] ^ ours.mask[0]) & SIGCHLD_BIT == 0 {
        return true;
    }
    // SAFETY: the kernel reads one action, and ours passes on what is not for it.
    unsafe { sys::syscall(sysno::SIGACTION, [SIGNAL as usize, &raw const ours as usize, 0, 8]) }
        .is_ok()
}

unsafe extern "C" fn handle(signal: i32, info: &Info, context: *const usize) {
    const FROM_TIMER: i32 = -2;
    match (info.code, sampled_process(), LIBC_HANDLER.load(Relaxed)) {
        (FROM_TIMER, Some(process), _) => {
            install_handler();
            // SAFETY: the kernel made the context.
            unsafe { sample::take(process, info.overruns, context) }
        }
        (FROM_TIMER, None, _) => super::stop_all(),
        // The default, or ignored.
        (_, _, 0 | 1) => {}
        // SAFETY: libc had put it there for this signal.
        (_, _, libcs) => unsafe {
            core::mem::transmute::<usize, Handler>(libcs)(signal, info, context)
        },
    }
}
