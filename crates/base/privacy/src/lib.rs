//! Makes files that other users cannot read, and opens none through a link that they planted.
//! `docs/privacy.md` has the rules.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod draft;
mod files;
mod folder;
mod owners;
mod walk;

pub use draft::Draft;
pub use files::{Destination, create, open, open_own};
pub use folder::Folder;
pub use owners::{check_author, is_root};
