//! The code that runs inside a traced process, and writes what happens there to the channel.
//!
//! Start reading at `start`, which joins the channel, and `loader`, which registers each module.
//! An event goes from `emit` through `thread` to `writer`. `hooks`, `waits`, `timers` and `lttng`
//! each add one kind of recording, and `attached` is for a process that was running already.
//!
//! The agent runs inside the traced process, at any moment: in the loader before libc is ready,
//! in signal handlers, on 16 KiB stacks, after `fork`. So these rules hold throughout.
//!
//! - It imports no function, and leaves errno alone. It calls libc only on the program's behalf,
//!   to hear of forks, and to be loaded into a running process.
//! - It takes no lock, allocates nothing from the program, and keeps no descriptor.
//! - It does not panic, and it never waits for a recorder that has gone.
//! - Once the program has installed a seccomp filter, it makes no system call.
//! - It is dumb: the recorder decides what is on.
#![no_std]

mod arch;
#[cfg(attached)]
mod attached;
mod clock;
mod elf;
mod emit;
mod environment;
mod executable;
#[cfg_attr(target_arch = "arm", path = "hooks/absent.rs")]
mod hooks;
mod interpose;
mod loader;
mod lttng;
mod memory_lock;
mod process;
mod python;
mod sandbox;
mod shared_tls;
mod site;
mod stack;
mod start;
mod sys;
mod thread;
mod timers;
mod tracepoints;
#[cfg(waits)]
mod waits;
mod walk;
mod writer;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    arch::trap()
}

/// Named by `core`'s unwind tables, and never called, since nothing here unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}
