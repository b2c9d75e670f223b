//! The flags that choose system calls.

use crate::failure::Failure;
use std::time::Duration;
use tracewright_capture::SyscallOptions;
use tracewright_syscalls::Choice;

#[derive(clap::Args)]
#[command(next_help_heading = "System calls")]
#[group(id = "syscall_flags")]
pub struct Flags {
    /// Record system calls: all, or those with such names or classes, as in =openat,%net or '=!futex'
    #[arg(long, value_name = "GLOB", num_args = 0.., require_equals = true, value_delimiter = ',')]
    #[arg(groups = ["with_agent", "timed"])]
    syscalls: Option<Vec<String>>,
    /// Only those that fail
    #[arg(long, requires = "syscalls")]
    failed: bool,
    /// Also keep the first N bytes of the data that they read and write [default N: 32]
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "32")]
    #[arg(requires = "syscalls", value_parser = clap::value_parser!(u16).range(1..=4096))]
    buffers: Option<u16>,
}

impl Flags {
    /// Returns `None` if no system calls are wanted.
    pub fn into_options(self, min_duration: u64) -> Result<Option<SyscallOptions>, Failure> {
        let Some(terms) = self.syscalls else { return Ok(None) };
        let typed = [
            (!terms.is_empty()).then(|| format!("--syscalls={}", terms.join(","))),
            self.failed.then(|| "--failed".into()),
            (min_duration > 0)
                .then(|| format!("--min-duration {:?}", Duration::from_nanos(min_duration))),
        ];
        Ok(Some(SyscallOptions {
            choice: Choice::parse(terms.iter().map(String::as_str))?,
            only_failed: self.failed,
            min_duration,
            buffer_bytes: self.buffers.unwrap_or(0),
            typed: typed.into_iter().flatten().reduce(|all, flag| all + " " + &flag),
        }))
    }
}
