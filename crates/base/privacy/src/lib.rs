//! Makes files that other users cannot read, and opens none through a link that they planted.
//! `docs/reference/recording.md` has the rules.
//!
//! Start with [`open`] and [`create`], which take paths. A [`Folder`] does the same work inside a
//! folder that is held open, and a [`Draft`] is a file that gets its name once it is complete.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod draft;
mod files;
mod folder;
mod owners;
mod walk;

pub use draft::Draft;
pub use files::{Destination, create, open, open_own};
pub use folder::Folder;
pub use owners::{check_author, is_root};

/// Where root keeps what outlasts a recording.
pub const ROOTS_CACHE: &str = "/var/cache/tracewright";
