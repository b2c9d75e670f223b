//! Starts to follow a process, without stopping it.

use super::tracer::{Tracer, all_events};
use super::wakeup::own_tid;
use std::collections::HashSet;
use std::io;
use tracewright_diagnostic::Diagnostic;
use tracewright_kernel::procfs::{self, Status};
use tracewright_kernel::ptrace::{self, Options};

impl Tracer {
    /// Seizes every thread of a running process, unless it is followed already.
    pub fn follow(&mut self, pid: u32) -> Result<(), Diagnostic> {
        if self.processes.contains_key(&pid) {
            return Ok(());
        }
        if let Some(Status { pid: owner, .. }) = Status::of(pid).filter(|status| status.pid != pid)
        {
            let message = format!("{pid} is a thread, not a process");
            return Err(Diagnostic::new(message, format!("name its process, {owner}")));
        }
        // A thread that is not seized yet may start another.
        let mut seen = HashSet::new();
        loop {
            let mut unseen = procfs::listed_threads(pid);
            unseen.retain(|&tid| seen.insert(tid));
            let mut has_seized = false;
            for tid in unseen {
                has_seized |= self.seize(pid, tid, all_events())?;
            }
            if !has_seized {
                break;
            }
        }
        match self.processes.contains_key(&pid) {
            true => Ok(()),
            false => Err(Diagnostic::new(format!("process {pid} has ended"), "check the pid")),
        }
    }

    /// Seizes a child of ours that has yet to exec. It stops at no other event until then: if the
    /// exec fails, `Command::spawn` waits for the child, and must find no stop.
    pub fn follow_launch(&mut self, pid: u32) -> Result<(), Diagnostic> {
        self.seize(pid, pid, Options::EXEC).map(drop)
    }

    /// Returns whether the thread was running untraced until now, and so may have started others
    /// unseen.
    fn seize(&mut self, pid: u32, tid: u32, options: Options) -> Result<bool, Diagnostic> {
        let Err(error) = ptrace::seize(tid, options) else {
            self.register(pid, tid);
            return Ok(true);
        };
        let Some(status) = Status::of(tid).filter(|status| !status.has_exited) else {
            // It may have started another before it ended.
            return Ok(true);
        };
        match status.tracer {
            // A thread that we follow has started it, and will report that.
            Some(tracer) if tracer == own_tid() => Ok(false),
            None => Err(not_permitted(pid, &error)),
            Some(tracer) => {
                let debugger = Status::of(tracer).map_or(tracer, |status| status.pid);
                let message = format!("process {pid} is already being debugged, by {debugger}");
                Err(Diagnostic::new(message, "detach that debugger or tracer first"))
            }
        }
    }
}

fn not_permitted(pid: u32, error: &io::Error) -> Diagnostic {
    Diagnostic::new(
        format!("following process {pid} is not permitted: {error}"),
        "it takes CAP_SYS_PTRACE, and kernel.yama.ptrace_scope below 3",
    )
}
