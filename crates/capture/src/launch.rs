//! Starts the command, with nothing changed but the variables given, and waits for it.

use crate::inbox::{Message, Outbox};
use crate::{Error, signals};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tracewright_uprobe::Gate;

pub struct Launched {
    pub pid: u32,
    waiter: JoinHandle<io::Result<u32>>,
}

impl Launched {
    pub(crate) fn start(
        argv: &[OsString],
        variables: Vec<(&str, OsString)>,
        gate: Option<Gate>,
        out: Outbox,
    ) -> Result<Self, Error> {
        let restore_signals = signals::install();
        let mut command = Command::new(&argv[0]);
        // SAFETY: the closure calls only signal(2), which is safe between fork and exec.
        unsafe {
            command.args(&argv[1..]).envs(variables).pre_exec(move || {
                restore_signals();
                Ok(())
            });
        }
        gate.into_iter().for_each(|gate| gate.fit(&mut command));
        let program = argv[0].to_string_lossy().into_owned();
        let child = command.spawn().map_err(|cause| Error::CannotStart { program, cause })?;
        let pid = child.id();
        signals::forward_to(Some(pid));
        let waiter = thread::Builder::new().name("wait".into()).spawn(move || {
            let status = wait(child);
            out.send(Message::Ended { status: status.as_ref().ok().copied() });
            status
        })?;
        Ok(Self { pid, waiter })
    }

    /// The command's status, as a shell reports it.
    pub fn wait(self) -> io::Result<u32> {
        self.waiter.join().expect("waiting does not panic")
    }
}

fn wait(mut child: Child) -> io::Result<u32> {
    let (pid, peek) = (Pid::from_child(&child), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
    // If another of our threads traces the child, its stops show here too, until that one acts.
    while retry_on_intr(|| waitid(WaitId::Pid(pid), peek))?.is_some_and(|event| event.trapped()) {
        thread::sleep(Duration::from_millis(1));
    }
    signals::forward_to(None);
    let status = child.wait()?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(0) as u32)
}
