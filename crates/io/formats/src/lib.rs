//! Reads and writes the file formats of other tools, with a module for each.
//!
//! The readers convert a file into a recording, and keep what they can of a damaged one: start at
//! [`perf_data::import`], [`ld_profile::import`] or [`ctf::CtfReader`]. The writers are
//! [`ctf::CtfWriter`] and [`folded::write_line`].
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod ctf;
pub mod folded;
pub mod ld_profile;
pub mod perf_data;
mod whole_file;
