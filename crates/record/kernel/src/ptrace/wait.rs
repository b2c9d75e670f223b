//! Waits for tracees. A wait sees only the calling thread's own tracees and children.
//!
//! Events are left in place, to be seen again, until the tracee is resumed. A signal whose stop had
//! been consumed would be lost if the tracer died just then.

use libc::c_int;
use std::io;

/// Why a tracee has stopped, or that it has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// It is about to take this signal, and does so only if the tracer passes it on.
    Signal(c_int),
    /// It is entering or leaving a system call.
    Syscall,
    /// Its process has been stopped by SIGSTOP, or from the terminal.
    GroupStop,
    /// It has stopped for the tracer alone: after an interrupt, as a new thread, or at the end of a
    /// group stop.
    Trap,
    /// It has started a thread or a process.
    Spawned,
    /// It has replaced its program, and has not run the new one yet.
    Exec,
    /// It is about to exit, and still has its memory.
    Exiting,
    /// It has exited or been killed, and waits to be reaped.
    Dead,
}

impl Event {
    /// Decodes the `si_code` and `si_status` that waitid(2) gives.
    fn decode(code: c_int, status: c_int) -> Self {
        const SYSCALL_STOP: c_int = libc::SIGTRAP | 0x80;
        if code != libc::CLD_TRAPPED {
            return Self::Dead;
        }
        match (status >> 8, status & 0xff) {
            (0, SYSCALL_STOP) => Self::Syscall,
            (0, signal) => Self::Signal(signal),
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Self::Trap,
            (libc::PTRACE_EVENT_STOP, _) => Self::GroupStop,
            (libc::PTRACE_EVENT_EXEC, _) => Self::Exec,
            (libc::PTRACE_EVENT_EXIT, _) => Self::Exiting,
            _ => Self::Spawned,
        }
    }
}

fn wait(tid: Option<u32>, flags: c_int) -> io::Result<Option<(u32, Event)>> {
    let (kind, id) = tid.map_or((libc::P_ALL, 0), |tid| (libc::P_PID, tid));
    // SAFETY: all zeros is a valid siginfo, which the call fills in as for SIGCHLD.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        if libc::waitid(kind, id, &mut info, flags | libc::__WALL | libc::__WNOTHREAD) != 0 {
            return Err(io::Error::last_os_error());
        }
        let tid = info.si_pid() as u32;
        Ok((tid != 0).then(|| (tid, Event::decode(info.si_code, info.si_status()))))
    }
}

/// Blocks until any tracee has an event, and returns its id with the event. It fails with `ECHILD`
/// if there are no tracees, and with `EINTR` after a signal handler has run.
pub fn wait_any() -> io::Result<(u32, Event)> {
    wait(None, libc::WEXITED | libc::WNOWAIT)?.ok_or_else(|| io::ErrorKind::Interrupted.into())
}

/// The tracee's current event, or `None` while it runs. It fails if the thread is not our tracee.
pub fn peek(tid: u32) -> io::Result<Option<Event>> {
    let found = wait(Some(tid), libc::WEXITED | libc::WNOWAIT | libc::WNOHANG)?;
    Ok(found.map(|(_, event)| event))
}

/// Keeps a stop that will last from being reported again.
pub fn consume_stop(tid: u32) {
    let _ = wait(Some(tid), libc::WSTOPPED | libc::WNOHANG);
}

/// Hands a dead tracee back to its real parent.
pub fn reap(tid: u32) {
    let _ = wait(Some(tid), libc::WEXITED | libc::WNOHANG);
}

#[cfg(test)]
mod tests {
    use super::*;
    use libc::*;

    #[test]
    fn each_kind_of_stop_is_told_apart() {
        let stop = |event, signal| Event::decode(CLD_TRAPPED, event << 8 | signal);
        assert_eq!(stop(0, SIGTRAP), Event::Signal(SIGTRAP));
        assert_eq!(stop(0, 64), Event::Signal(64));
        assert_eq!(stop(0, SIGTRAP | 0x80), Event::Syscall);
        assert_eq!(stop(PTRACE_EVENT_STOP, SIGTRAP), Event::Trap);
        assert_eq!(stop(PTRACE_EVENT_STOP, SIGTSTP), Event::GroupStop);
        assert_eq!(stop(PTRACE_EVENT_VFORK, SIGTRAP), Event::Spawned);
        assert_eq!(stop(PTRACE_EVENT_EXEC, SIGTRAP), Event::Exec);
        assert_eq!(stop(PTRACE_EVENT_EXIT, SIGTRAP), Event::Exiting);
        assert_eq!(Event::decode(CLD_KILLED, SIGTRAP), Event::Dead);
    }
}
