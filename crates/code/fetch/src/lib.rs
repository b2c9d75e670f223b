//! Compiles the values that a probe needs into a fetch program, and reads them from the snapshot
//! that the program took when the probe was hit.
//!
//! Start with [`FetchRequest`], which compiles to a [`Program`]. The agent or BPF runs that, and
//! [`Snapshot`] reads the result.
//!
//! A snapshot is looked up by register and by address, so it does not matter which program made it.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod pretty;
mod request;
mod snapshot;

pub use pretty::{OPTIMISED_OUT, pretty};
pub use request::{FetchRequest, Program};
pub use snapshot::{Fault, Memory, Snapshot, Text};
