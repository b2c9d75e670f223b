//! Starts the command, with nothing changed but the variables given, and waits for it.

mod search;

pub use search::find_on_path;

use crate::inbox::{Message, Outbox};
use crate::{Error, signals};
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, kill_process, setrlimit, waitid,
};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tracewright_kernel::procfs;
use tracewright_uprobe::ExecGate;

/// The command that is being recorded, as our child process.
pub struct Launched {
    /// Its process id.
    pub pid: u32,
    waiter: JoinHandle<io::Result<Exit>>,
}

/// How the command has ended.
#[derive(Clone, Copy)]
pub struct Exit(ExitStatus);

impl Exit {
    /// Its exit status as a shell reports it: the exit code, or 128 plus the signal's number.
    pub fn status(self) -> u8 {
        self.0.code().or(self.0.signal().map(|signal| 128 + signal)).unwrap_or(0) as u8
    }

    /// The name of the signal that ended it, or `None` if it exited by itself.
    pub fn signal(self) -> Option<String> {
        self.0.signal().map(signals::name)
    }

    /// Returns the status for us to exit with. If the command died of SIGINT then so do we, since
    /// only that makes a shell give up its loop or its script.
    pub fn propagate(self) -> u8 {
        if self.0.signal() == Some(libc::SIGINT) {
            signals::die_of(libc::SIGINT);
        }
        self.status()
    }
}

impl Launched {
    /// Starts the command with `variables` added to its environment, and a thread that tells `out`
    /// when it has ended. `descriptor_limit` is the limit on open files that we inherited, which
    /// the command gets back. With a `gate`, uprobes follow it from its first instruction.
    pub(crate) fn start(
        argv: &[OsString],
        variables: Vec<(&str, OsString)>,
        descriptor_limit: Rlimit,
        gate: Option<ExecGate>,
        out: Outbox,
    ) -> Result<Self, Error> {
        let restore_signals = signals::install();
        let receive_signals = signals::forward_to_next_child()?;
        let mut command = Command::new(&argv[0]);
        // SAFETY: the closure makes only system calls, which are safe between fork and exec.
        unsafe {
            command.args(&argv[1..]).envs(variables).pre_exec(move || {
                restore_signals();
                receive_signals();
                Ok(setrlimit(Resource::Nofile, descriptor_limit)?)
            });
        }
        gate.into_iter().for_each(|gate| gate.install(&mut command));
        let program = argv[0].to_string_lossy().into_owned();
        let child = command.spawn().inspect_err(|_| signals::stop_forwarding());
        let child = child.map_err(|cause| Error::CannotStart { program, cause })?;
        let pid = child.id();
        let waiter = thread::Builder::new().name("wait".into()).spawn(move || {
            let exit = wait(child);
            out.send(Message::Ended { status: exit.as_ref().ok().map(|it| it.status().into()) });
            exit
        })?;
        Ok(Self { pid, waiter })
    }

    /// Sends it the signal of Ctrl-C, unless it has ended.
    pub fn interrupt(&self) {
        signals::send_to_child(libc::SIGINT);
    }

    /// Blocks until the command has ended.
    pub fn wait(self) -> io::Result<Exit> {
        self.waiter.join().expect("waiting does not panic")
    }
}

/// Waits for the child's end, and meanwhile stops whenever it does.
fn wait(mut child: Child) -> io::Result<Exit> {
    let pid = Pid::from_child(&child);
    let peek = WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT;
    while let Some(event) = retry_on_intr(|| waitid(WaitId::Pid(pid), peek))? {
        if let Some(signal) = event.stopping_signal() {
            waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG)?;
            stop_with(pid, signal)?;
        } else if event.trapped() {
            // Another of our threads traces the child. Its stops show here too, until that thread
            // resumes it.
            thread::sleep(Duration::from_millis(1));
        } else {
            break;
        }
    }
    signals::stop_forwarding();
    child.wait().map(Exit)
}

/// Stops us too, when `signal` has stopped the child. A shell takes its terminal back only when its
/// own child stops, and that is us.
fn stop_with(child: Pid, signal: i32) -> io::Result<()> {
    let Ok(terminal) = File::open("/dev/tty") else { return Ok(()) };
    let is_in_foreground = rustix::termios::tcgetpgrp(terminal) == Ok(rustix::process::getpgrp());
    let is_stopped = || procfs::is_stopped(child.as_raw_pid() as u32);
    // Whoever sends SIGSTOP to a program in the background will wake only that one again.
    let is_for_the_shell = signal != libc::SIGSTOP || is_in_foreground;
    if is_for_the_shell && is_stopped() && signals::suspend() && is_stopped() {
        kill_process(child, Signal::CONT)?;
    }
    Ok(())
}
