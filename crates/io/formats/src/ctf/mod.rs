//! The Common Trace Format 1.8, with LTTng's conventions. `docs/guides/exporting.md` describes the mapping.

mod read;
mod write;

pub use read::{CtfReader, OpenError};
pub use write::CtfWriter;
