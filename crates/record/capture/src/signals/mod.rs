//! The recorder's signals: it outlives them to finish the file, and its child gets them as if
//! the recorder were not there.

pub mod sentinel;

use libc::{c_int, c_void, siginfo_t};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};

/// The pid to which signals are forwarded, or 0. The child itself writes it, in shared memory, so that
/// it is there before the program can run.
static CHILD: OnceLock<&AtomicI32> = OnceLock::new();
static ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);
static ASKED_TO_SUSPEND: AtomicBool = AtomicBool::new(false);
static HAS_BEEN_CONTINUED: AtomicBool = AtomicBool::new(false);
static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores SIGPIPE before `main`, so the inherited setting is read even earlier.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_RUNTIME: extern "C" fn() = {
    extern "C" fn on_signal() {
        PIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), SeqCst);
    }
    on_signal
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
            // The handler takes a lock, so it must not interrupt itself.
            libc::sigfillset(&mut action.sa_mask);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    // While this is ignored, the kernel reaps the child, and its status is gone.
    if is_ignored(libc::SIGCHLD) {
        set_handler(libc::SIGCHLD, libc::SIG_DFL);
        ignored.push(libc::SIGCHLD);
    }
    ignored.extend(PIPE_WAS_IGNORED.load(SeqCst).then_some(libc::SIGPIPE));
    move || {
        for signal in handled.into_iter().filter(|signal| !ignored.contains(signal)) {
            set_handler(signal, libc::SIG_DFL);
        }
        ignored.iter().for_each(|&signal| _ = set_handler(signal, libc::SIG_IGN));
    }
}

/// Returns the previous handler.
fn set_handler(signal: c_int, handler: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: each handler in this file is async-signal-safe.
    unsafe { libc::signal(signal, handler) }
}

fn raise(signal: c_int) {
    // SAFETY: it touches no memory.
    unsafe { libc::raise(signal) };
}

/// Forwards a signal to the child unless the child has had it already, and notes a request to stop.
extern "C" fn handle(signal: c_int, info: *mut siginfo_t, _context: *mut c_void) {
    // A limit on file sizes also shows as a failed write.
    if signal == libc::SIGXFSZ {
        return;
    }
    // SAFETY: the kernel passes a valid siginfo; `si_pid` is just a number in it.
    let (from_terminal, sender) = unsafe { ((*info).si_code == libc::SI_KERNEL, (*info).si_pid()) };
    let child = CHILD.get().map(|child| child.load(SeqCst)).filter(|&child| child != 0);
    // SAFETY: each call is async-signal-safe, and errno is put back for the interrupted code.
    unsafe {
        let errno = *libc::__errno_location();
        // It is taken also before there is a child, or the next signal would seem to be the group's.
        let was_pending = sentinel::take_pending(signal);
        if let Some(child) = child {
            let was_sent_to_group = was_pending && libc::getpgid(child) == libc::getpgrp();
            // A hang-up goes only to the leader of the session, which the child would have been.
            let is_its_own = sender == child || (from_terminal && signal != libc::SIGHUP);
            if !was_sent_to_group && !is_its_own {
                libc::kill(child, signal);
            }
        }
        *libc::__errno_location() = errno;
    }
    if child.is_some_and(|child| from_terminal || sender == child) {
        return;
    }
    if !matches!(signal, libc::SIGUSR1 | libc::SIGUSR2) {
        ASKED_TO_STOP.store(true, SeqCst);
    }
}

/// Returns what to run in a child, between fork and exec, to have signals forwarded to it.
pub fn forward_to_next_child() -> io::Result<impl Fn() + Send + Sync + 'static> {
    let child = match CHILD.get() {
        Some(&child) => child,
        None => shared_word().map(|word| *CHILD.get_or_init(|| word))?,
    };
    Ok(move || child.store(rustix::process::getpid().as_raw_pid(), SeqCst))
}

/// Returns a word of zeros that our children share with us.
fn shared_word() -> io::Result<&'static AtomicI32> {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    let anywhere = std::ptr::null_mut();
    // SAFETY: the kernel chooses the address. The memory is zeroed, and never unmapped.
    Ok(unsafe { &*mmap_anonymous(anywhere, size_of::<i32>(), access, MapFlags::SHARED)?.cast() })
}

/// Does nothing once the child has ended.
pub fn send_to_child(signal: c_int) {
    if let Some(child @ 1..) = CHILD.get().map(|child| child.load(SeqCst)) {
        // SAFETY: it touches no memory.
        unsafe { libc::kill(child, signal) };
    }
}

/// Call this before the child is reaped, after which its pid may be someone else's.
pub fn stop_forwarding() {
    CHILD.get().into_iter().for_each(|child| child.store(0, SeqCst));
}

/// Catches Ctrl-C for a command that runs no program, and has work to finish afterwards.
pub struct Interruption(());

impl Interruption {
    /// Installs the handlers. From now on, SIGINT and SIGTERM no longer end this process.
    pub fn watch() -> Self {
        let _no_child_to_restore = install();
        Self(())
    }

    /// Whether a signal has asked us to stop since the last call.
    pub fn was_requested(&self) -> bool {
        take_stop_request()
    }
}

/// Whether a signal has asked us to stop since the last call.
pub fn take_stop_request() -> bool {
    ASKED_TO_STOP.swap(false, SeqCst)
}

/// Ends this process by that signal.
pub fn die_of(signal: c_int) {
    set_handler(signal, libc::SIG_DFL);
    raise(signal);
}

/// Stops this process as Ctrl-Z would, until it is continued. Returns false if that had no effect,
/// as when there is no shell that could continue it.
pub fn suspend() -> bool {
    extern "C" fn on_signal(_: c_int) {
        HAS_BEEN_CONTINUED.store(true, SeqCst);
    }
    HAS_BEEN_CONTINUED.store(false, SeqCst);
    let before = set_handler(libc::SIGCONT, on_signal as *const () as usize);
    raise(libc::SIGTSTP);
    // The handler may be running on another thread.
    std::thread::sleep(std::time::Duration::from_millis(50));
    set_handler(libc::SIGCONT, before);
    HAS_BEEN_CONTINUED.load(SeqCst)
}

/// Puts Ctrl-Z off until `work` is done. It may have stopped threads of a service, which would stay
/// stopped for as long as we are.
pub fn defer_suspension<T>(work: impl FnOnce() -> T) -> T {
    extern "C" fn on_signal(_: c_int) {
        ASKED_TO_SUSPEND.store(true, SeqCst);
    }
    let before = set_handler(libc::SIGTSTP, on_signal as *const () as usize);
    let result = work();
    set_handler(libc::SIGTSTP, before);
    if ASKED_TO_SUSPEND.swap(false, SeqCst) {
        raise(libc::SIGTSTP);
    }
    result
}

/// A signal's name, such as `SIGSEGV`.
pub fn name(signal: c_int) -> String {
    // These have the same numbers on all of our architectures.
    const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT \
        CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
    let name = NAMES.split(' ').nth(signal as usize - 1);
    name.map_or_else(|| format!("signal {signal}"), |name| format!("SIG{name}"))
}
