//! Turns records into profiles, trees and tables.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod health;
mod lives;
mod pattern;
mod profile;
mod selection;
mod tree;

pub use health::{Health, percent};
pub use lives::{Life, Lives};
pub use pattern::{Glob, nearest};
pub use profile::{Cost, Profile, Weight};
pub use selection::{Seen, Selection};
pub use tree::{Label, Node, Tree};
