//! Explains why the agent cannot be injected into a process, and what to do about it.

use crate::Error;
use rustix::process::geteuid;
use std::fs::File;
use std::io;
use tracewright_kernel::procfs::{self, MemoryAccess, Status};

/// Why the agent cannot be injected.
pub enum AttachRefusal {
    /// The agent cannot work in this process, for this reason. The kernel's probes still may.
    Unsupported(String),
    /// We may not debug the process, it has ended, or another recorder has it.
    Denied(Error),
}

impl AttachRefusal {
    /// The error to show for that process.
    pub fn into_error(self, pid: u32) -> Error {
        match self {
            Self::Unsupported(cause) => Error::refused(
                format!("the agent cannot enter process {pid}: {cause}"),
                "launch it with `-- COMMAND`, or as root use `--engine kernel`",
            ),
            Self::Denied(error) => error,
        }
    }
}

impl From<Error> for AttachRefusal {
    fn from(error: Error) -> Self {
        Self::Denied(error)
    }
}

pub fn process_gone(pid: u32) -> Error {
    Error::refused(format!("process {pid} has ended, or runs another program"), "check the pid")
}

/// Opens the process's memory for writing, and so checks that we may debug it and that nobody else
/// does.
pub fn open_memory(pid: u32) -> Result<File, Error> {
    let tid = *procfs::threads(pid).first().ok_or_else(|| process_gone(pid))?;
    let opened = procfs::open_memory(tid, MemoryAccess::ReadWrite);
    let memory = opened.map_err(|cause| explain_denial(pid, tid, &cause))?;
    already_debugged(pid, tid).map_or(Ok(memory), Err)
}

/// Returns `None` unless another process traces the thread.
fn already_debugged(pid: u32, tid: u32) -> Option<Error> {
    let tracer = Status::of(Status::of(tid)?.tracer?)?.pid;
    if tracer == std::process::id() {
        return None;
    }
    let name = procfs::comm(tracer).unwrap_or_default();
    Some(Error::refused(
        format!("process {pid} is already being debugged, by {tracer} (`{name}`)"),
        "detach that debugger or tracer first",
    ))
}

/// Finds the likely reason why we may not read or stop a thread.
pub fn explain_denial(pid: u32, tid: u32, cause: &io::Error) -> Error {
    let Some(status) = Status::of(tid) else { return process_gone(pid) };
    if let Some(error) = already_debugged(pid, tid) {
        return error;
    }
    let us = geteuid().as_raw();
    let is_ours = us == 0 || status.users.are_all(us);
    let is_undumpable =
        us != 0 && procfs::owner(tid).is_some() && procfs::executable(tid).is_none();
    let yama = procfs::kernel_sysctl("yama/ptrace_scope");
    let (why, advice) = explain(Circumstances { is_ours, is_undumpable, yama, is_root: us == 0 });
    Error::refused(format!("process {pid} {why}: {cause}"), advice)
}

/// What is known about a process that we may not debug, and about us.
struct Circumstances {
    /// Whether it runs as our user, or we are root.
    is_ours: bool,
    is_undumpable: bool,
    /// The sysctl `kernel.yama.ptrace_scope`, or `None` without Yama.
    yama: Option<i64>,
    is_root: bool,
}

/// Returns the likely cause, and the advice for it.
fn explain(circumstances: Circumstances) -> (&'static str, &'static str) {
    let Circumstances { is_ours, is_undumpable, yama, is_root } = circumstances;
    match yama {
        _ if !is_ours => ("belongs to another user", "run tracewright as that user, or with sudo"),
        Some(3) => (
            "is guarded by Yama, as kernel.yama.ptrace_scope is 3",
            "that lasts until a reboot; launch the program with `-- COMMAND`",
        ),
        _ if is_undumpable => (
            "has changed its privileges, or made itself undumpable",
            "run tracewright with sudo, or launch the program with `-- COMMAND`",
        ),
        Some(1 | 2) if !is_root => (
            "is guarded by Yama, as kernel.yama.ptrace_scope is above 0",
            "run tracewright with sudo, run `sudo sysctl kernel.yama.ptrace_scope=0`, or launch the program with `-- COMMAND`",
        ),
        _ => (
            "may not be debugged from here",
            "start the container with `--cap-add SYS_PTRACE`, allow `ptrace` in the seccomp, SELinux or \
             AppArmor policy, or launch the program with `-- COMMAND`",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::{Circumstances, explain};

    #[test]
    fn yama_is_blamed_only_where_it_applies() {
        let advice = |is_ours, yama, is_root| {
            explain(Circumstances { is_ours, is_undumpable: false, yama, is_root }).1
        };
        assert!(advice(true, Some(1), false).contains("`sudo sysctl kernel.yama.ptrace_scope=0`"));
        assert!(advice(true, Some(3), true).contains("until a reboot"));
        assert!(advice(true, Some(1), true).contains("SYS_PTRACE"));
        assert!(advice(true, Some(0), false).contains("SYS_PTRACE"));
        assert!(advice(false, Some(1), false).contains("as that user"));
    }
}
