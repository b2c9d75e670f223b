//! Describes events: what each is called, and what it carries.
//!
//! Start with [`EventType`], which lists an event's [`Field`]s. [`Values`] holds the values of one
//! event, and decodes them by those fields.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod level;
mod signature;
mod types;
mod values;

pub use level::Level;
pub use signature::BadSignature;
pub use types::{EventKind, EventType, Extent, Field, FieldKind, Label, Scalar};
pub use values::{Elements, Number, Value, Values};
