//! Filter expressions in LTTng's syntax, which `docs/reference/tracepoints.md` describes.
//!
//! The recorder compiles an expression to bytecode for each event type, and the agent evaluates
//! that. Start reading at `Filter` for the one and at [`accepts`] for the other. `bytecode.rs` has
//! the instructions. Without the feature `compiler` only the evaluator is left, and it needs only
//! `core`.
//!
//! Internal to Tracewright; it may change in any release.
#![cfg_attr(not(feature = "compiler"), no_std)]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod bytecode;
#[cfg(feature = "compiler")]
mod compiler;
mod evaluator;

#[cfg(feature = "compiler")]
pub use compiler::{Filter, MAX_BYTECODE, MAX_LENGTH, MAX_NESTING};
pub use evaluator::{Event, accepts};
