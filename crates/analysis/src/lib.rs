//! Turns records into profiles, trees and tables.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod calls;
mod during;
mod events;
mod functions;
mod health;
mod hooked;
mod lives;
mod locks;
mod measure;
mod open_calls;
mod profile;
mod selection;
mod slowest;
mod tree;

pub use events::{Durations, EventTally, EventTotals};
pub use functions::{Edge, FunctionRow, FunctionTable};
pub use health::{Health, percent};
pub use hooked::hook_warnings;
pub use lives::{Life, Lives};
pub use locks::{LockRow, LockTable, LockTotals};
pub use measure::Measure;
pub use open_calls::OpenCalls;
pub use profile::{Cost, Profile, Weight};
pub use selection::{Seen, Selection};
pub use slowest::{Slowest, Split};
pub use tracewright_pattern::{Glob, nearest};
pub use tree::{Label, Node, Tree};
