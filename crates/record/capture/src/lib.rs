//! Launches or attaches to a program, and carries what it does into a recording.
//!
//! Internal to Tracewright; it may change in any release.

pub mod abilities;
#[cfg_attr(not(target_arch = "x86_64"), path = "attach/absent.rs")]
mod attach;
mod clock;
pub mod control;
mod drain;
mod error;
mod inbox;
mod kernel;
mod launch;
mod mapped;
mod perf;
mod procfs;
mod rotation;
mod session;
mod short_threads;
mod signals;
mod sources;
mod standby;
mod timers;
mod tracing;
mod waits;
mod watcher;
mod witness;

pub use attach::can_enter;
pub use clock::{now as monotonic_now, unix_now};
pub use error::Error;
pub use kernel::highest_sample_rate;
pub use launch::{Exit, Launched, on_path};
pub use rotation::{Every, Rotation};
pub use session::{Options, Outcome, Session, Target};
pub use signals::Interruption;
#[cfg(feature = "fuzzing")]
pub use tracing::fuzzing::LoneRecorder;
pub use tracing::{
    Client, DEFAULT_POOL_SIZE, Detail, Engine, HookOptions, Module, Rule, Site, Takings,
    TracingOptions, Wish, Work,
};
