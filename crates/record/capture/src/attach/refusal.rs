//! Why a process cannot be entered, and the cure.

use crate::Error;
use rustix::process::geteuid;
use std::fs::File;
use std::io;
use tracewright_kernel::procfs::{self, MemoryAccess, Status};

pub enum Barred {
    /// The agent cannot work there, though the kernel's probes may. It says why.
    Unfit(String),
    Denied(Error),
}

impl Barred {
    pub fn about(self, pid: u32) -> Error {
        match self {
            Self::Unfit(cause) => Error::refused(
                format!("the agent cannot enter process {pid}: {cause}"),
                "launch it with `-- COMMAND`, or as root use `--engine kernel`",
            ),
            Self::Denied(error) => error,
        }
    }
}

impl From<Error> for Barred {
    fn from(error: Error) -> Self {
        Self::Denied(error)
    }
}

pub fn gone(pid: u32) -> Error {
    Error::refused(format!("process {pid} has ended, or runs another program"), "check the pid")
}

/// This takes the same right as debugging does. The file stays with the program that runs now.
pub fn open_memory(pid: u32) -> Result<File, Error> {
    let tid = *procfs::threads(pid).first().ok_or_else(|| gone(pid))?;
    let opened = procfs::open_memory(tid, MemoryAccess::ReadWrite);
    let memory = opened.map_err(|cause| denial(pid, tid, &cause))?;
    debugger(pid, tid).map_or(Ok(memory), Err)
}

fn debugger(pid: u32, tid: u32) -> Option<Error> {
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

/// For a thread that we may not read or stop.
pub fn denial(pid: u32, tid: u32, cause: &io::Error) -> Error {
    let Some(status) = Status::of(tid) else { return gone(pid) };
    if let Some(error) = debugger(pid, tid) {
        return error;
    }
    let us = geteuid().as_raw();
    let is_ours = us == 0 || status.users.are_all(us);
    let is_guarded = us != 0 && procfs::owner(tid).is_some() && procfs::executable(tid).is_none();
    let (why, advice) =
        explain(is_ours, is_guarded, procfs::kernel_sysctl("yama/ptrace_scope"), us == 0);
    Error::refused(format!("process {pid} {why}: {cause}"), advice)
}

fn explain(
    is_ours: bool,
    is_guarded: bool,
    yama: Option<i64>,
    is_root: bool,
) -> (&'static str, &'static str) {
    match yama {
        _ if !is_ours => ("belongs to another user", "run tracewright as that user, or with sudo"),
        Some(3) => (
            "is guarded by Yama, as kernel.yama.ptrace_scope is 3",
            "that lasts until a reboot; launch the program with `-- COMMAND`",
        ),
        _ if is_guarded => (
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
    use super::explain;

    #[test]
    fn yama_is_blamed_only_where_it_is_in_the_way() {
        let cure = |is_ours, yama, is_root| explain(is_ours, false, yama, is_root).1;
        assert!(cure(true, Some(1), false).contains("`sudo sysctl kernel.yama.ptrace_scope=0`"));
        assert!(cure(true, Some(3), true).contains("until a reboot"));
        assert!(cure(true, Some(1), true).contains("SYS_PTRACE"));
        assert!(cure(true, Some(0), false).contains("SYS_PTRACE"));
        assert!(cure(false, Some(1), false).contains("as that user"));
    }
}
