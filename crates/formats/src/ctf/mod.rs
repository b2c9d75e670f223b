//! The Common Trace Format 1.8, with LTTng's conventions. `docs/ctf.md` describes the mapping.

mod write;

pub use write::CtfWriter;
