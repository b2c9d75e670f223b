//! Explains the errors that the kernel gives for probes.

use std::io;
use tracewright_diagnostic::Diagnostic;

pub(crate) fn of_bpf(error: io::Error) -> Diagnostic {
    match error.raw_os_error() {
        Some(libc::ENOSYS) => Diagnostic::new(
            "this kernel has no BPF, which kernel probes need",
            "use a kernel built with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS",
        ),
        Some(libc::EPERM) => Diagnostic::new(
            "BPF is denied here, even to root",
            "run outside the container, or allow it bpf and perf_event_open",
        ),
        Some(libc::ENOMEM | libc::EMFILE | libc::ENFILE) => of_resources(error),
        _ => Diagnostic::new(
            format!("the kernel refused the BPF that probes need: {error}"),
            "use a kernel built with CONFIG_BPF_EVENTS, or probe fewer values at once",
        ),
    }
}

pub(crate) fn of_resources(error: io::Error) -> Diagnostic {
    Diagnostic::new(
        format!("cannot set up kernel probes: {error}"),
        "raise the limits on memory, threads and open files",
    )
}
