//! A child process that tells whether a signal was sent to our whole process group.
//!
//! The program has then had the signal too, and must not get it again from us. Nothing in a signal
//! says whom it was addressed to, so the sentinel waits in the group with every signal blocked. The
//! kernel signals a group's newest members first, so the signal is pending there by the time we get
//! it.

use libc::c_int;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::net::UnixDatagram;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// Our end of the socket to the sentinel, or -1 if none has been started.
static SOCKET: AtomicI32 = AtomicI32::new(-1);

/// Forks the sentinel, which ends when the calling thread does. Call this before there is shared
/// memory for it to inherit.
pub fn start() -> io::Result<()> {
    let (ours, theirs) = UnixDatagram::pair()?;
    // Someone may have stopped the sentinel, so never wait long for it.
    ours.set_read_timeout(Some(Duration::from_secs(1)))?;
    let parent = std::process::id();
    // SAFETY: the child makes only system calls, and never returns.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => serve(theirs.as_raw_fd(), parent),
        _ => {
            SOCKET.store(ours.into_raw_fd(), SeqCst);
            Ok(())
        }
    }
}

/// The sentinel's loop. It reads a signal's number, and answers 1 if that signal was pending.
fn serve(socket: c_int, parent: u32) -> ! {
    // SAFETY: each call is async-signal-safe, and touches only these variables.
    unsafe {
        let mut signals: libc::sigset_t = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        libc::sigprocmask(libc::SIG_SETMASK, &signals, std::ptr::null_mut());
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        // Under our name, `pkill tracewright` would look like a signal to the group.
        libc::prctl(libc::PR_SET_NAME, c"signal-sentinel".as_ptr());
        libc::dup2(socket, 0);
        libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0);
        let mut byte = 0u8;
        while libc::getppid() as u32 == parent && libc::read(0, (&raw mut byte).cast(), 1) == 1 {
            libc::sigemptyset(&mut signals);
            libc::sigaddset(&mut signals, byte.into());
            let at_once = std::mem::zeroed();
            byte = (libc::sigtimedwait(&signals, std::ptr::null_mut(), &at_once) > 0).into();
            libc::write(0, (&raw const byte).cast(), 1);
        }
        libc::_exit(0)
    }
}

/// Whether the signal is pending in the sentinel, where this clears it. This is async-signal-safe,
/// and may change errno.
pub fn take_pending(signal: c_int) -> bool {
    let socket = SOCKET.load(SeqCst);
    let mut byte = signal as u8;
    // SAFETY: both calls touch only that byte.
    unsafe {
        libc::send(socket, (&raw const byte).cast(), 1, libc::MSG_NOSIGNAL) == 1
            && libc::read(socket, (&raw mut byte).cast(), 1) == 1
            && byte == 1
    }
}
