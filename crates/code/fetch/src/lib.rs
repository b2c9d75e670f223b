//! Compiles what a probe wants into a fetch program, and reads values from the snapshot that it took.
//!
//! A snapshot is looked up by register and by address, so it does not matter which program made it.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod pretty;
mod snapshot;
mod wants;

pub use pretty::{OPTIMISED_OUT, pretty};
pub use snapshot::{Fault, Memory, Snapshot, Text};
pub use wants::{Program, Wants};
