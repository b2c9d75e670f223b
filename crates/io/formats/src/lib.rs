//! Other tools' file formats, in and out, a module each.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

pub mod ctf;
pub mod folded;
pub mod ld_profile;
pub mod perf_data;
mod whole_file;
