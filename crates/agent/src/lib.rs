//! The agent: the code that runs inside a traced process, as files to be preloaded.
//!
//! Its sources are in `image/`. Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

// Only so that `cargo fmt` finds them.
#[cfg(false)]
#[path = "../image/lib.rs"]
mod image;

/// Preloaded first. It makes the loader start the agent before any constructor.
pub const STUB: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stub.so"));
pub const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.so"));
