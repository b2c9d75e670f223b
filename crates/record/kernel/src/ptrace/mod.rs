//! The requests of ptrace(2), and waiting for a tracee's stops.
//!
//! Only the thread that has seized a tracee may make requests of it or wait for it. When that thread
//! ends, however it does, the kernel detaches all of its tracees. Apart from [`seize`] and
//! [`interrupt`], a request needs the tracee to be stopped, and fails with `ESRCH` otherwise.

mod wait;
#[cfg(target_arch = "x86_64")]
pub mod x86_64;

pub use wait::{Event, consume_stop, peek, reap, wait_any};

use crate::syscall::check;
use libc::{c_int, c_uint};
use std::io;
use std::ops::BitOr;

/// Which events stop a tracee, besides its signals. They combine with `|`.
#[derive(Clone, Copy)]
pub struct Options(c_int);

impl Options {
    /// A stop at a system call shows as [`Event::Syscall`]. Without this, the tracer's death would
    /// turn such a stop into a SIGTRAP.
    pub const MARK_SYSCALLS: Self = Self(libc::PTRACE_O_TRACESYSGOOD);
    /// The tracee stops with [`Event::Exec`] after each exec.
    pub const EXEC: Self = Self(libc::PTRACE_O_TRACEEXEC);
    /// The tracee stops with [`Event::Spawned`] when it starts a thread or a process, which is
    /// traced too.
    pub const SPAWN: Self =
        Self(libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE);
    /// The tracee stops with [`Event::Exiting`] before it exits.
    pub const EXIT: Self = Self(libc::PTRACE_O_TRACEEXIT);
}

impl BitOr for Options {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// # Safety
/// `address` and `data` must be what the request takes.
unsafe fn request(request: c_uint, tid: u32, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: the caller vouches for the arguments.
    check(unsafe { libc::ptrace(request as _, tid, address, data) }).map(drop)
}

fn request_with_number(kind: c_uint, tid: u32, number: c_int) -> io::Result<()> {
    // SAFETY: every caller's request takes a plain number, and touches no memory of ours.
    unsafe { request(kind, tid, 0, number as usize) }
}

/// Starts to trace a thread, without stopping it.
pub fn seize(tid: u32, options: Options) -> io::Result<()> {
    request_with_number(libc::PTRACE_SEIZE as _, tid, options.0)
}

/// Replaces the options that the tracee was seized with.
pub fn set_options(tid: u32, options: Options) -> io::Result<()> {
    request_with_number(libc::PTRACE_SETOPTIONS as _, tid, options.0)
}

/// Asks the tracee to stop, without a signal. A wait shows when it has.
pub fn interrupt(tid: u32) -> io::Result<()> {
    request_with_number(libc::PTRACE_INTERRUPT as _, tid, 0)
}

/// Lets the tracee run on, and delivers `signal` to it if there is one.
pub fn resume(tid: u32, signal: Option<c_int>) -> io::Result<()> {
    request_with_number(libc::PTRACE_CONT as _, tid, signal.unwrap_or(0))
}

/// Lets the tracee run until it next enters or leaves a system call.
pub fn resume_until_syscall(tid: u32) -> io::Result<()> {
    request_with_number(libc::PTRACE_SYSCALL as _, tid, 0)
}

/// Leaves a tracee in its group stop, as it would be untraced, until it gets a SIGCONT.
pub fn listen(tid: u32) -> io::Result<()> {
    request_with_number(libc::PTRACE_LISTEN as _, tid, 0)
}

/// Stops tracing the thread and lets it run on, and delivers `signal` to it if there is one.
pub fn detach(tid: u32, signal: Option<c_int>) -> io::Result<()> {
    request_with_number(libc::PTRACE_DETACH as _, tid, signal.unwrap_or(0))
}

/// The general-purpose registers, in the order of the architecture's `user_regs_struct`.
pub fn register_words(tid: u32) -> io::Result<Vec<usize>> {
    let mut words = vec![0_usize; 64];
    let mut vector =
        libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(&words[..]) };
    let place = (&raw mut vector).expose_provenance();
    // SAFETY: the request writes within the vector, and says there how much it used.
    unsafe { request(libc::PTRACE_GETREGSET as _, tid, libc::NT_PRSTATUS as usize, place) }?;
    words.truncate(vector.iov_len / size_of::<usize>());
    Ok(words)
}

/// The new thread's id at [`Event::Spawned`], and the tracee's former id at [`Event::Exec`].
pub fn event_tid(tid: u32) -> io::Result<u32> {
    let mut message: libc::c_ulong = 0;
    let place = (&raw mut message).expose_provenance();
    // SAFETY: the request writes one `long`.
    unsafe { request(libc::PTRACE_GETEVENTMSG as _, tid, 0, place) }?;
    Ok(message as u32)
}
