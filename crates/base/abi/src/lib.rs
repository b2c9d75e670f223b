//! The basic types that the other crates share. [`Arch`] names a processor architecture.
//! [`RuntimeAddress`], [`ElfAddress`] and [`FileOffset`] keep three kinds of address apart, and
//! [`LoadBias`] converts between the first two.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod address;
mod arch;

pub use address::{ElfAddress, FileOffset, LoadBias, RuntimeAddress};
pub use arch::{Arch, ByteOrder};
