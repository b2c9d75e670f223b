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
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8};
use std::time::Duration;

/// Our end of the socket to the sentinel, or -1 if none has been started.
static SOCKET: AtomicI32 = AtomicI32::new(-1);
/// Handlers may run on several threads at once, and must not read each other's answers.
static IS_BEING_ASKED: AtomicBool = AtomicBool::new(false);
/// Numbers the questions, so that an answer which came too late is not taken for the next one's.
static QUESTIONS: AtomicU8 = AtomicU8::new(0);

/// Forks the sentinel, which ends when the calling thread does. Call this before there is shared
/// memory for it to inherit. Returns its pid.
pub fn start() -> io::Result<libc::pid_t> {
    let (ours, theirs) = UnixDatagram::pair()?;
    // Someone may have stopped the sentinel, so never wait long for it.
    ours.set_read_timeout(Some(Duration::from_secs(1)))?;
    let parent = std::process::id();
    // SAFETY: the child makes only system calls, and never returns.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => serve(theirs.as_raw_fd(), parent),
        pid => {
            SOCKET.store(ours.into_raw_fd(), SeqCst);
            Ok(pid)
        }
    }
}

/// The sentinel's loop. It reads the numbers of a question and a signal. It answers with the
/// question's, and 1 if that signal was pending.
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
        let mut message = [0u8; 2];
        while libc::getppid() as u32 == parent && libc::read(0, message.as_mut_ptr().cast(), 2) == 2
        {
            let [question, signal] = message;
            libc::sigemptyset(&mut signals);
            libc::sigaddset(&mut signals, signal.into());
            let at_once = std::mem::zeroed();
            let is_pending = libc::sigtimedwait(&signals, std::ptr::null_mut(), &at_once) > 0;
            libc::write(0, [question, is_pending.into()].as_ptr().cast(), 2);
        }
        libc::_exit(0)
    }
}

/// Whether the signal is pending in the sentinel, where this clears it. This is async-signal-safe,
/// and may change errno. A handler that calls it has to block the other signals whose handlers do.
pub fn take_pending(signal: c_int) -> bool {
    while IS_BEING_ASKED.swap(true, SeqCst) {
        std::thread::yield_now();
    }
    let is_pending = ask(QUESTIONS.fetch_add(1, SeqCst), signal as u8);
    IS_BEING_ASKED.store(false, SeqCst);
    is_pending
}

fn ask(question: u8, signal: u8) -> bool {
    let socket = SOCKET.load(SeqCst);
    let mut message = [question, signal];
    // SAFETY: both calls touch only the message.
    unsafe {
        if libc::send(socket, message.as_ptr().cast(), 2, libc::MSG_NOSIGNAL) != 2 {
            return false;
        }
        while libc::read(socket, message.as_mut_ptr().cast(), 2) == 2 {
            if message[0] == question {
                return message[1] == 1;
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use rustix::process::{Pid, Signal, kill_process};

    #[test]
    fn each_question_gets_its_own_answer() {
        let sentinel = Pid::from_raw(start().unwrap()).unwrap();
        // Once it answers, it has blocked its signals.
        assert!(!take_pending(libc::SIGUSR1));
        std::thread::scope(|scope| {
            scope.spawn(|| (0..500).for_each(|_| assert!(!take_pending(libc::SIGUSR2))));
            for _ in 0..500 {
                kill_process(sentinel, Signal::USR1).unwrap();
                assert!(take_pending(libc::SIGUSR1));
            }
        });
    }
}
