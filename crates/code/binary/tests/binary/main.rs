//! Fixtures are compiled on the spot, and checked against what binutils and LLVM say of them.

mod corrupt;
mod debug_files;
mod dwarf;
mod elf;
mod lttng;
mod marks;
mod names;
mod places;
mod plt;
mod support;
mod symbols;
mod tracepoints;
mod values;
