//! What a tracepoint is called and what it carries.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod level;
mod signature;
mod types;
mod values;

pub use level::Level;
pub use signature::BadSignature;
pub use types::{EventKind, EventType, Extent, Field, FieldKind, Label, Scalar};
pub use values::{Elements, Number, Value, Values};
