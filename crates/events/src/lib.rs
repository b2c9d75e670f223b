#![doc = include_str!("../README.md")]
//!
//! See [`event!`] and [`span!`], and [`Field`] for the types that a field may have.
#![warn(missing_docs)]
#![cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64", not(miri))),
    allow(dead_code, reason = "nothing reads the descriptions where tracepoints compile away")
)]

mod field;
#[cfg(feature = "tracing")]
mod layer;
mod macros;
mod signature;
mod site;
mod span;
mod target;
mod tracepoint;

pub use field::{Element, Field, Hex, Nullable};
#[cfg(feature = "tracing")]
pub use layer::layer;
pub use span::Span;

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::field::{Scratch, Type};
    pub use crate::signature::{Enumerator, Level, Names};
    pub use crate::site::Value;
    pub use crate::target::declare_enumerator;
    pub use crate::tracepoint::Tracepoint;
}
