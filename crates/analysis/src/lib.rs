//! Turns records into profiles, trees and tables.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod events;
mod health;
mod lives;
mod profile;
mod selection;
mod tree;

pub use events::{Durations, EventTally, EventTotals};
pub use health::{Health, percent};
pub use lives::{Life, Lives};
pub use profile::{Cost, Profile, Weight};
pub use selection::{Seen, Selection};
pub use tracewright_pattern::{Glob, nearest};
pub use tree::{Label, Node, Tree};
