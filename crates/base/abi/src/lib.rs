//! The words that every other crate shares: architectures, and three kinds of address.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod address;
mod arch;

pub use address::{ElfAddress, FileOffset, LoadBias, RuntimeAddress};
pub use arch::{Arch, ByteOrder};
