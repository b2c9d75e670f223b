//! Runs a compiled script: beside a program, on the kernel alone, or over a recording.
//!
//! It turns the script's probe points into sources for the recorder, fits each handler to the places
//! that those match, and fires the handlers as records go by. Start at `live.rs`, and then `dispatch.rs`.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod alone;
mod binder;
mod binding;
mod console;
mod deferred_output;
mod dispatch;
mod entries;
mod error;
mod feed;
mod fields;
mod formulas;
mod hit;
mod kernel;
mod limits;
mod live;
mod points;
mod processes;
mod recorded;
mod sources;
mod value_planner;

pub use alone::run_alone;
pub use console::{Console, OpenOutput};
pub use error::Error;
pub use live::{LiveOutcome, run_live};
pub use recorded::run_over_recording;
