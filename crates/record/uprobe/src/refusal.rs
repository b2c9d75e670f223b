//! Why something cannot be done, and what would help.

use std::{fmt, io};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub message: String,
    pub advice: String,
}

impl Refusal {
    pub(crate) fn new(message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { message: message.into(), advice: advice.into() }
    }

    pub(crate) fn of_bpf(error: io::Error) -> Self {
        match error.raw_os_error() {
            Some(libc::ENOSYS) => Self::new(
                "this kernel has no BPF, which kernel probes need",
                "use a kernel built with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS",
            ),
            Some(libc::EPERM) => Self::new(
                "BPF is denied here, even to root",
                "run outside the container, or allow it bpf and perf_event_open",
            ),
            Some(libc::ENOMEM | libc::EMFILE | libc::ENFILE) => Self::of_resources(error),
            _ => Self::new(
                format!("the kernel refused the BPF that probes need: {error}"),
                "use a kernel built with CONFIG_BPF_EVENTS, or probe fewer values at once",
            ),
        }
    }

    pub(crate) fn of_resources(error: io::Error) -> Self {
        Self::new(
            format!("cannot set up kernel probes: {error}"),
            "raise the limits on memory, threads and open files",
        )
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}
