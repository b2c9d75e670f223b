//! Holds a command between fork and exec, until it is followed.

use crate::follow::{Notifications, TracerHandle};
use rustix::io::retry_on_intr;
use rustix::net::{SendFlags, send};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::thread;

/// Makes a command wait between fork and exec, until the tracer thread has seized it.
pub struct ExecGate {
    child_end: UnixStream,
    our_end: Arc<UnixStream>,
}

impl ExecGate {
    pub(crate) fn new(handle: TracerHandle, notifications: Arc<Notifications>) -> io::Result<Self> {
        let (child_end, our_end) = UnixStream::pair()?;
        let our_end = Arc::new(our_end);
        let socket = our_end.clone();
        // `spawn` returns only after the exec, so its caller cannot answer the child. This thread
        // does, and ends when the `Command` is dropped.
        thread::Builder::new().name("probe-gate".into()).spawn(move || {
            let mut pid = [0; 4];
            while (&*socket).read_exact(&mut pid).is_ok() {
                let pid = u32::from_ne_bytes(pid);
                if let Some(Err(refusal)) = handle.call(move |tracer| tracer.follow_launch(pid)) {
                    notifications.report(format!("{refusal}; {}", refusal.advice));
                }
                let _ = retry_on_intr(|| send(&*socket, &[0], SendFlags::NOSIGNAL));
            }
        })?;
        Ok(Self { child_end, our_end })
    }

    /// Adds the wait to a command. Once spawned, the command is followed, and held as an
    /// [`crate::Exec`] before its first instruction. If it cannot be followed, it runs, and a
    /// problem is reported.
    ///
    /// Its ptrace stops show in any wait for it in this process. So until it has ended, wait only
    /// with `WNOWAIT`, and pass over `CLD_TRAPPED`.
    pub fn install(self, command: &mut Command) {
        let Self { child_end, our_end } = self;
        let wait_to_be_followed = move || {
            // SAFETY: this is the child's copy, which it never uses or drops. Without it, the
            // recorder's death ends the read below.
            unsafe { libc::close(our_end.as_raw_fd()) };
            let pid = std::process::id().to_ne_bytes();
            if retry_on_intr(|| send(&child_end, &pid, SendFlags::NOSIGNAL)).is_ok() {
                let _ = retry_on_intr(|| rustix::io::read(&child_end, &mut [0]));
            }
            Ok(())
        };
        // SAFETY: the closure makes only system calls, which are safe between fork and exec.
        unsafe { command.pre_exec(wait_to_be_followed) };
    }
}
