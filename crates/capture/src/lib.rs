//! Launches or attaches to a program, and carries what it does into a recording.
//!
//! Internal to Tracewright; it may change in any release.

mod clock;
mod drain;
mod error;
mod launch;
mod perf;
mod procfs;
mod session;
mod signals;
mod watcher;

pub use error::Error;
pub use launch::Launched;
pub use session::{Options, Outcome, Session, Target};
