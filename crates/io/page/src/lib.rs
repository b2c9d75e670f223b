//! Writes a recording as one web page that needs no network. The scripts in `web` do the showing.
//! This half sums the recording down to what a browser opens at once.
//!
//! It makes two passes. `survey.rs` finds what there is, and `collect.rs` fills tables of bounded
//! size. Start with `contents.rs`, which puts all that the scripts read together.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod budget;
mod call_paths;
mod code;
mod collect;
mod contents;
mod document;
mod lanes;
mod listing;
mod metrics;
mod names;
mod notable;
mod paths;
mod roles;
mod series;
mod stacks;
mod survey;
mod tables;

pub use code::{Code, CodeReader};
pub use contents::{Heading, Page};
pub use listing::PutValue;
pub use survey::Survey;
