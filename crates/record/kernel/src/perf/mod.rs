//! perf_event_open(2): opens events, and reads the ring buffers that they write into.
//!
//! Records come out as bytes. `tracewright-ingest` parses them, as it does those of a perf.data file.

mod attributes;
mod event;
mod pmu;
mod probe;
mod ring;
mod tracefs;

pub use attributes::{
    Attributes, FORMAT_LOST, FORMAT_TIMES, TYPE_SOFTWARE, TYPE_TRACEPOINT, flag, software,
};
pub use event::{Counts, Event, Target};
pub use pmu::{PMU_FOLDER, Pmu};
pub use probe::{KprobeAt, KprobeKind, KprobePmu, UprobePmu};
pub use ring::{Ring, Scope};
pub use tracefs::Tracepoint;
