//! Explains why the kernel has refused a perf event, and what to do about it.

use crate::Error;
use std::io;
use tracewright_kernel::procfs::{self, SeccompMode, Status, Task};

/// For a refusal of even the plainest event on ourselves.
pub fn of_any_event(error: io::Error) -> Error {
    let is_filtered =
        Status::of(Task::OwnProcess).is_some_and(|it| it.seccomp.mode == SeccompMode::Filter);
    explain(error, procfs::kernel_sysctl("perf_event_paranoid"), is_filtered)
}

fn explain(error: io::Error, paranoid: Option<i64>, is_filtered: bool) -> Error {
    let (cause, advice) = match (error.raw_os_error(), paranoid) {
        (Some(libc::EACCES), Some(level @ 3..)) => (
            format!("kernel.perf_event_paranoid is {level}"),
            "run `sudo sysctl kernel.perf_event_paranoid=2`, which lets users sample their own \
             programs",
        ),
        (Some(libc::EACCES | libc::EPERM | libc::ENOSYS), _) if is_filtered => (
            "a seccomp filter blocks perf_event_open".into(),
            "start the container with `--cap-add PERFMON` or `--security-opt seccomp=unconfined`; \
             for a systemd unit, add `SystemCallFilter=perf_event_open`",
        ),
        (Some(libc::ENOSYS), _) => {
            ("this kernel has none".into(), "use a kernel built with CONFIG_PERF_EVENTS")
        }
        (Some(libc::EACCES | libc::EPERM), _) => (
            "a security policy forbids them".into(),
            "run as root, or allow `perf_event` in the SELinux or AppArmor policy",
        ),
        _ => (format!("perf_event_open fails: {error}"), "use a kernel or a sandbox that has them"),
    };
    Error::refused(format!("perf events are denied: {cause}"), advice)
}

/// For a refusal of an event on a running process.
pub fn of_process(pid: u32, error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(libc::EACCES | libc::EPERM) => Error::refused(
            format!("process {pid} belongs to another user, or has changed its privileges"),
            "run tracewright as that user, or with sudo",
        ),
        Some(libc::EMFILE) => of_threads(pid),
        _ => error.into(),
    }
}

/// For a refusal of the events for a cgroup, or for the whole machine.
pub fn of_cpus(error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(libc::EACCES | libc::EPERM) => Error::refused(
            "this user may not record a cgroup or the whole machine",
            "run as root, or run `sudo sysctl kernel.perf_event_paranoid=0`",
        ),
        _ => Error::refused(
            format!("the kernel cannot watch those processes: {error}"),
            "a cgroup takes a kernel built with CONFIG_CGROUP_PERF; name its processes with -p",
        ),
    }
}

/// For a process whose events would take more descriptors than we may have.
pub fn of_threads(pid: u32) -> Error {
    Error::refused(
        format!("process {pid} has too many threads for the limit on open files"),
        "perf events take two descriptors for each thread on each CPU; raise `ulimit -Hn`",
    )
}

/// For when even the smallest rings cannot be mapped.
pub fn of_memory() -> Error {
    Error::refused(
        "there is not enough lockable memory for the sample buffers",
        "stop your other profilers, or raise `ulimit -l` or the sysctl kernel.perf_event_mlock_kb",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracewright_diagnostic::Diagnostic;

    #[test]
    fn debians_default_gets_the_sysctl_even_in_a_container() {
        let denied = io::Error::from_raw_os_error(libc::EACCES);
        let Error::Refused(Diagnostic { message, advice, .. }) = explain(denied, Some(3), true)
        else {
            panic!("it was not explained");
        };
        assert_eq!(message, "perf events are denied: kernel.perf_event_paranoid is 3");
        assert!(advice.contains("`sudo sysctl kernel.perf_event_paranoid=2`"));
    }
}
