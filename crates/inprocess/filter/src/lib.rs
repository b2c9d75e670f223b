//! Filter expressions in LTTng's syntax, which `docs/filters.md` describes.
//!
//! The recorder compiles an expression to bytecode for each event type, and the agent evaluates
//! that. Without the feature `compiler` only the evaluator is left, and it needs only `core`.
//!
//! Internal to Tracewright; it may change in any release.
#![cfg_attr(not(feature = "compiler"), no_std)]
#![forbid(unsafe_code)]

mod bytecode;
#[cfg(feature = "compiler")]
mod compiler;
mod evaluator;

#[cfg(feature = "compiler")]
pub use compiler::{Filter, MAX_BYTECODE, MAX_LENGTH, MAX_NESTING};
pub use evaluator::{Event, accepts};
