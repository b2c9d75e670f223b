//! The Linux interfaces through which the recorder looks at other processes, with typed results.
//!
//! Each module wraps one interface, and none decides what to record or how to explain a failure.
//! Start with [`procfs`], which nearly every part of the recorder uses.
//!
//! The usual crates for this do not fit. `procfs-core` fails on names and paths that are not UTF-8,
//! `perf-event-open-sys` has no bindings for 32-bit ARM, and `nix` cannot pass a real-time signal
//! on to a tracee. So this crate uses `rustix` where that has the call, and `libc` elsewhere.
//!
//! Internal to Tracewright; it may change in any release.

#![warn(missing_docs)]

pub mod bpf;
pub mod clock;
pub mod mmap;
pub mod perf;
pub mod procfs;
pub mod ptrace;
mod syscall;
