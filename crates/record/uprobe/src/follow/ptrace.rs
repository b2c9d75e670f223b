//! The system calls for following threads.

use libc::c_int;
use std::io;

/// It does nothing by default, so a child cannot tell that we handle it.
const NUDGE: c_int = libc::SIGURG;
pub const UNTIL_EXEC: c_int = libc::PTRACE_O_TRACEEXEC;
pub const EVERYTHING: c_int = UNTIL_EXEC
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEEXIT;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Signal(c_int),
    GroupStop,
    /// A new thread's first stop, or the end of a group stop.
    Ready,
    Spawned,
    Exec,
    Exiting,
    Dead,
}

pub fn own_tid() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

/// Lets [`nudge`] interrupt this thread's waits.
pub fn accept_nudges() {
    extern "C" fn do_nothing(_: c_int) {}
    // SAFETY: all zeros is a valid sigaction and an empty set, and the handler does nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = do_nothing as *const () as usize;
        libc::sigaction(NUDGE, &action, std::ptr::null_mut());
        libc::sigaddset(&mut action.sa_mask, NUDGE);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &action.sa_mask, std::ptr::null_mut());
    }
}

pub fn nudge(tid: u32) {
    // SAFETY: it takes only numbers, and can reach only a thread of ours.
    unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), tid, NUDGE) };
}

fn steer(request: c_int, tid: u32, number: c_int) -> io::Result<()> {
    // SAFETY: every caller's request takes a plain number, and touches no memory of ours.
    match unsafe { libc::ptrace(request as _, tid, 0usize, number as usize) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn seize(tid: u32, options: c_int) -> io::Result<()> {
    steer(libc::PTRACE_SEIZE as c_int, tid, options)
}

// The next four fail only for a thread that has been killed, which a wait then shows.

pub fn set_options(tid: u32, options: c_int) {
    let _ = steer(libc::PTRACE_SETOPTIONS as c_int, tid, options);
}

pub fn resume(tid: u32, signal: c_int) {
    let _ = steer(libc::PTRACE_CONT as c_int, tid, signal);
}

/// Leaves it stopped as it would be untraced, until SIGCONT.
pub fn listen(tid: u32) {
    let _ = steer(libc::PTRACE_LISTEN as c_int, tid, 0);
}

pub fn detach(tid: u32) {
    let _ = steer(libc::PTRACE_DETACH as c_int, tid, 0);
}

/// The new thread after a spawn; the thread's former id after an exec.
pub fn related_thread(tid: u32) -> Option<u32> {
    let mut message: libc::c_ulong = 0;
    // SAFETY: the request writes one `long`.
    let result = unsafe { libc::ptrace(libc::PTRACE_GETEVENTMSG, tid, 0usize, &raw mut message) };
    (result == 0).then_some(message as u32)
}

/// Sees only this thread's tracees, and never the children of the recorder's other threads.
fn wait(tid: Option<u32>, flags: c_int) -> io::Result<Option<(u32, Event)>> {
    let (kind, id) = tid.map_or((libc::P_ALL, 0), |tid| (libc::P_PID, tid));
    // SAFETY: all zeros is a valid siginfo, which the call fills in as for SIGCHLD.
    let (tid, code, status) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        if libc::waitid(kind, id, &mut info, flags | libc::__WALL | libc::__WNOTHREAD) != 0 {
            return Err(io::Error::last_os_error());
        }
        (info.si_pid() as u32, info.si_code, info.si_status())
    };
    let event = match (status >> 8, status & 0xff) {
        _ if code != libc::CLD_TRAPPED => Event::Dead,
        (0, signal) => Event::Signal(signal),
        (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Event::Ready,
        (libc::PTRACE_EVENT_STOP, _) => Event::GroupStop,
        (libc::PTRACE_EVENT_EXEC, _) => Event::Exec,
        (libc::PTRACE_EVENT_EXIT, _) => Event::Exiting,
        _ => Event::Spawned,
    };
    Ok((tid != 0).then_some((tid, event)))
}

/// Events are left in place: a signal that had been taken would be lost if we died just then.
pub fn await_any() -> io::Result<Option<(u32, Event)>> {
    wait(None, libc::WEXITED | libc::WNOWAIT)
}

pub fn peek(tid: u32) -> Option<(u32, Event)> {
    wait(Some(tid), libc::WEXITED | libc::WNOWAIT | libc::WNOHANG).ok()?
}

/// Keeps a stop that will last from being reported again.
pub fn take_stop(tid: u32) {
    let _ = wait(Some(tid), libc::WSTOPPED | libc::WNOHANG);
}

/// Hands a dead thread back to its parent.
pub fn reap(tid: u32) {
    let _ = wait(Some(tid), libc::WEXITED | libc::WNOHANG);
}
