//! Turns records into profiles, trees and tables.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod calls;
mod changes;
mod during;
mod events;
mod functions;
mod health;
mod hooked;
mod lives;
mod locks;
mod matching;
mod measure;
mod named;
mod open_calls;
mod profile;
mod selection;
mod slices;
mod slowest;
mod tree;

pub use changes::{Change, Changes, Side, changed_tree};
pub use events::{Durations, EventTally, EventTotals};
pub use functions::{Edge, FunctionRow, FunctionTable};
pub use health::{Health, percent};
pub use hooked::hook_warnings;
pub use lives::{Life, Lives};
pub use locks::{LockRow, LockTable, LockTotals};
pub use measure::{Measure, blame};
pub use named::Named;
pub use open_calls::OpenCalls;
pub use profile::{Cost, Profile, ProfilesByComm, Weight};
pub use selection::{Seen, Selection};
pub use slices::{Slice, SliceEnd, Slices};
pub use slowest::{Slowest, Split};
pub use tracewright_pattern::{Glob, nearest};
pub use tree::{Label, Node, Tree};
