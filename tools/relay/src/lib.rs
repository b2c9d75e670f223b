//! The protocol between a QEMU test guest and `cargo xtask guest`, which share one serial port.
//!
//! It carries the output of the guest's job, and lets the guest run compilers on the host, where
//! they are not emulated. Start at [`Message`]. The crate's executable is the guest's side.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod message;
mod tree;
mod wire;

pub use message::{Message, Reply, Request};
pub use tree::{Changes, Tree};
pub use wire::Wire;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Returns an exit status as a shell reports it: 128+N for signal N.
pub fn shell_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(255) as u8
}
