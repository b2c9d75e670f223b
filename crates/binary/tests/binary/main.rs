//! Fixtures are compiled on the spot, and checked against what binutils and LLVM say of them.

mod corrupt;
mod debug_files;
mod dwarf;
mod elf;
mod lttng;
mod names;
mod support;
mod symbols;
mod tracepoints;
