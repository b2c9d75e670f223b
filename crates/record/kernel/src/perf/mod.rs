//! perf_event_open(2): opens events, and reads the ring buffers that they write into.
//!
//! Records come out as bytes. `tracewright-ingest` parses them, as it does those of a perf.data file.

mod attributes;
mod event;
mod probe;
mod ring;
mod tracefs;

pub use attributes::{Attributes, FORMAT_LOST, TYPE_TRACEPOINT, flag, software};
pub use event::{Counts, Event, Target};
pub use probe::{KprobeAt, KprobeKind, KprobePmu, UprobePmu};
pub use ring::Ring;
pub use tracefs::Tracepoint;
