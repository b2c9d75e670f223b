//! Identifies the tracer thread, and interrupts it while it waits for its tracees.

use libc::c_int;

/// It is ignored by default, so a child of ours cannot tell that we handle it.
const WAKE_SIGNAL: c_int = libc::SIGURG;

/// The calling thread's id.
pub fn own_tid() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

/// Lets [`interrupt`] end the calling thread's waits.
pub fn allow_interrupts() {
    extern "C" fn do_nothing(_: c_int) {}
    // SAFETY: all zeros is a valid sigaction and an empty set, and the handler does nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = do_nothing as *const () as usize;
        libc::sigaction(WAKE_SIGNAL, &action, std::ptr::null_mut());
        libc::sigaddset(&mut action.sa_mask, WAKE_SIGNAL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &action.sa_mask, std::ptr::null_mut());
    }
}

/// Makes a wait that our thread `tid` is in fail with `EINTR`.
pub fn interrupt(tid: u32) {
    // SAFETY: the call takes only numbers, and can reach only a thread of ours.
    unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), tid, WAKE_SIGNAL) };
}
