//! Turns the kernel's records into a recording: follows each process's modules over time, unwinds
//! samples and names their frames. Live samples and perf.data files take this one path.
//!
//! Start at `input_record.rs` for what comes in, and then `converter.rs`.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod address_space;
mod chains;
mod converter;
mod detours;
pub mod event_names;
mod extras;
mod finder;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod generated;
mod go;
pub mod host;
mod input_record;
mod live_host;
mod live_memory;
mod modules;
mod namer;
mod naming_threads;
mod order;
pub mod perf_event;
mod processes;
mod python;
mod registers;
mod resymbolize;
mod stack_memory;
mod stacks;
mod tracepoint_format;
mod walked_stacks;

pub use converter::Converter;
pub use detours::{Planted, Stubs};
pub use extras::{Extras, PythonCode};
pub use finder::{Finder, ModuleFile, VDSO, as_before_deletion};
pub use go::GoThreads;
pub use input_record::{
    Backing, CgroupId, Identity, InputRecord, Kind, Mapping, Sample, SampledEvent, StackedEvent,
    UserState,
};
pub use live_host::LiveHost;
pub use modules::Modules;
pub use namer::KernelSymbols;
pub use naming_threads::NAMING_THREAD;
pub use order::{TimeOrder, Timed};
pub use python::Cpython;
pub use registers::{pc_and_sp, registers_as_sampled, user_register_mask};
pub use resymbolize::{ResymbolizeScope, better_names, instructions_from_disk};
pub use stacks::StackEditor;
pub use tracepoint_format::TracepointFormat;
