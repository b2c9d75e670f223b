//! What a test guest and `cargo xtask guest` say to each other, over one serial port.
#![forbid(unsafe_code)]

mod message;
mod tree;
mod wire;

pub use message::{Message, Reply, Request};
pub use tree::{Changes, Tree};
pub use wire::Wire;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// As a shell reports it: 128+N for signal N.
pub fn shell_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(255) as u8
}
