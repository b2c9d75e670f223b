//! Shares libc's signal with libc.

use super::{sample, sampled_process};
use crate::arch::{self, call};
use crate::sys;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

/// glibc tells threads of a `setuid` by it, and musl cancels them.
pub const SIGNAL: u32 = 33;

static LIBCS_HANDLER: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
#[repr(C)]
struct Action {
    handler: usize,
    flags: usize,
    restorer: usize,
    mask: [u32; 2],
}

#[repr(C)]
struct Info {
    signal_and_errno: [i32; 2],
    code: i32,
    alignment: [usize; 0],
    timer: i32,
    overruns: u32,
}

type Handler = unsafe extern "C" fn(i32, &Info, *const usize);

/// libc puts in its handler only when it first needs it, so this is done for each new thread.
pub fn take_signal() -> bool {
    const WITH_INFO_ON_STACK_RESTARTING: usize = 4 | 0x0800_0000 | 0x1000_0000;
    const HAS_RESTORER: usize = 0x0400_0000;
    let ours = Action {
        handler: handle as Handler as usize,
        flags: WITH_INFO_ON_STACK_RESTARTING | arch::signal_restorer().map_or(0, |_| HAS_RESTORER),
        restorer: arch::signal_restorer().unwrap_or(0),
        mask: [!0; 2],
    };
    let mut old = Action::default();
    // SAFETY: the kernel reads one action and writes another, and ours passes on what is not for it.
    let exchange = |new, old| unsafe { sys::make(call::SIGACTION, [SIGNAL as usize, new, old, 8]) };
    exchange(0, &raw mut old as usize).is_ok()
        && (old.handler == ours.handler || {
            LIBCS_HANDLER.store(old.handler, Relaxed);
            exchange(&raw const ours as usize, 0).is_ok()
        })
}

unsafe extern "C" fn handle(signal: i32, info: &Info, context: *const usize) {
    const FROM_TIMER: i32 = -2;
    match (info.code, sampled_process(), LIBCS_HANDLER.load(Relaxed)) {
        // SAFETY: the kernel made the context.
        (FROM_TIMER, Some(process), _) => unsafe { sample::take(process, info.overruns, context) },
        (FROM_TIMER, None, _) => super::stop_all(),
        // The default, or ignored.
        (_, _, 0 | 1) => {}
        // SAFETY: libc had put it there for this signal.
        (_, _, libcs) => unsafe {
            core::mem::transmute::<usize, Handler>(libcs)(signal, info, context)
        },
    }
}
