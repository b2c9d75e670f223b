//! Writes recordings for other tools, a module each. `docs/exports.md` says what each holds.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod cast;
mod fields;
pub mod firefox;
pub mod parquet;
pub mod perfetto;
pub mod pprof;
mod timeline;
