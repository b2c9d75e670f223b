//! Reads ELF files, their symbols and their DWARF, and finds separate debug files.
//!
//! Start with [`Binary`], which is an open ELF file. A [`Symbolizer`] adds its debug information.
//! That resolves addresses to functions and lines, finds the addresses of a probe [`Point`], and
//! turns variables into [`Term`]s over registers and memory.
//!
//! A file is only ever parsed, never loaded or mapped, and its architecture is data.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod address_map;
mod code;
mod convention;
mod cpython;
mod data_names;
mod debug_search;
mod debug_sources;
mod debug_state;
mod dwarf;
mod elf;
mod entry_points;
mod error;
mod go;
mod lttng;
mod marks;
mod point;
mod range_map;
mod source_pattern;
mod symbolizer;
mod symbols;
mod task;
mod term;
mod tracepoints;
mod unwind_coverage;
mod unwind_sections;
mod value_plan;

pub use address_map::AddressMap;
pub use code::{CodeSymbol, FrameRow, Import, Role, StackSlot};
pub use convention::Convention;
pub use cpython::CpythonSymbols;
pub use debug_search::DebugSearch;
pub use debug_sources::{Artifact, DebugFolder, Supplier};
pub use dwarf::SourcePlace;
pub use dwarf::{Prototype, ScopeId, Type};
pub use elf::{Binary, BuildId, SectionEntry, build_id_from_notes};
pub use entry_points::EntryPoint;
pub use error::Error;
pub use go::{GoFunction, GoTable};
pub use lttng::{
    LttngModule, LttngSharing, LttngTracepoint, LttngTracepoints, LttngUntracedFunctions,
};
pub use marks::Mark;
pub use point::{Argument, BadPoint, Part, Point};
pub use source_pattern::{Lines, SourcePattern};
pub use symbolizer::{Declaration, Location, Symbolizer, UNKNOWN_INLINED};
pub use symbols::is_from_c_runtime;
pub use term::{Operator, Term, TermContext};
pub use tracepoints::{Tracepoint, Tracepoints};
pub use tracewright_demangle::{demangle, without_suffixes};
pub use unwind_sections::{Section, UnwindSections};
pub use value_plan::{
    Access, Call, CodeFacts, Expression, ExpressionError, Form, Origin, ProbePosition, ValuePlan,
    Variable,
};
