//! The header and the crate, compiled into programs and read by a mock agent, gdb and bpftrace.

mod architectures;
mod header;
mod layer;
mod macros;
mod static_start;
mod support;
mod usdt;
