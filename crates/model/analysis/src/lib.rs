//! Turns records into profiles, trees and tables.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod call_tree;
mod changes;
mod during;
mod events;
mod functions;
mod health;
mod hook_warnings;
mod locks;
mod matching;
mod metric;
mod named;
mod open_calls;
mod processes;
mod profile;
mod selection;
mod slices;
mod slowest;
mod tree;

pub use changes::{Change, Changes, Side, changed_tree};
pub use events::{Durations, EventTally, EventTotals};
pub use functions::{Edge, FunctionRow, FunctionTable};
pub use health::{Health, percent};
pub use hook_warnings::hook_warnings;
pub use locks::{LockRow, LockTable, LockTotals};
pub use metric::{Measure, blame};
pub use named::Named;
pub use open_calls::OpenCalls;
pub use processes::{Life, Lives};
pub use profile::{Cost, Profile, ProfilesByComm, Weight};
pub use selection::{Seen, Selection};
pub use slices::{Slice, SliceEnd, Slices};
pub use slowest::{Slowest, Split};
pub use tracewright_pattern::{Glob, nearest};
pub use tree::{Label, Node, Tree};
