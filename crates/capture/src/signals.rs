//! The recorder's signals: it outlives them to finish the file, and its child gets them as if
//! the recorder were not there.

use libc::{c_int, c_void, siginfo_t};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};

static CHILD: AtomicI32 = AtomicI32::new(0);
static ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);
static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores SIGPIPE before `main`, so the inherited setting is read even earlier.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_RUNTIME: extern "C" fn() = {
    extern "C" fn note() {
        PIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), SeqCst);
    }
    note
};

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid sigaction, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Takes over the signals that would end the recorder. Returns what to run in a child, between
/// fork and exec, to give it the settings that we inherited.
pub fn install() -> impl Fn() + Send + Sync + 'static {
    use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
    let handled = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXFSZ];
    let mut ignored: Vec<_> = handled.into_iter().filter(|&signal| is_ignored(signal)).collect();
    // Under nohup, a hang-up is meant to change nothing.
    for signal in handled.into_iter().filter(|&signal| signal != SIGHUP || !is_ignored(signal)) {
        // SAFETY: the action is fully initialised, and `handle` is async-signal-safe.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    ignored.extend(PIPE_WAS_IGNORED.load(SeqCst).then_some(libc::SIGPIPE));
    move || {
        for &signal in &ignored {
            // SAFETY: ignoring a signal runs no code.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
    }
}

extern "C" fn handle(signal: c_int, info: *mut siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid siginfo; `si_pid` is just a number in it.
    let (from_terminal, sender) = unsafe { ((*info).si_code == libc::SI_KERNEL, (*info).si_pid()) };
    let child = CHILD.load(SeqCst);
    // The terminal signals the child too. A file-size limit shows as a failed write.
    if signal == libc::SIGXFSZ || (child != 0 && (from_terminal || sender == child)) {
        return;
    }
    if child != 0 {
        // SAFETY: kill is async-signal-safe, and errno is put back for the interrupted code.
        unsafe {
            let errno = *libc::__errno_location();
            libc::kill(child, signal);
            *libc::__errno_location() = errno;
        }
    }
    if !matches!(signal, libc::SIGUSR1 | libc::SIGUSR2) {
        ASKED_TO_STOP.store(true, SeqCst);
    }
}

/// Must be cleared before the child is reaped, after which its pid may be someone else's.
pub fn forward_to(child: Option<u32>) {
    CHILD.store(child.map_or(0, |pid| pid as i32), SeqCst);
}

/// For a command that runs no program, and has work to do after a Ctrl-C.
pub struct Interruption(());

impl Interruption {
    pub fn watch() -> Self {
        let _no_child_to_restore = install();
        Self(())
    }

    pub fn has_come(&self) -> bool {
        take_stop_request()
    }
}

pub fn take_stop_request() -> bool {
    ASKED_TO_STOP.swap(false, SeqCst)
}
