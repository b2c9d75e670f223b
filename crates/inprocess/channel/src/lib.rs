//! The memory that the agent and the recorder share, and the protocol for using it.
//!
//! Every word is an atomic for which any value is valid, and each side checks what it reads: the
//! traced program can write anywhere in here. Both sides come from one build, so nothing is
//! versioned.
//!
//! Internal to Tracewright; it may change in any release.
#![no_std]

pub mod attach;
pub mod body;
pub mod catalog;
pub mod counters;
mod header;
pub mod hooks;
mod layout;
pub mod locks;
pub mod lttng;
pub mod message;
pub mod pool;
pub mod snapshot;
pub mod steps;
pub mod waits;

pub use header::{Header, Setting};
pub use layout::{Channel, Geometry};

/// `ID:KEY:FILTERS:PID`, in hexadecimal: the System V segment, the key that shows it to be the
/// channel, how many seccomp filters the recorder runs under, and the recorder's pid.
pub const CHANNEL_VARIABLE: &str = "TRACEWRIGHT_CHANNEL";

/// What the agent's timers send. glibc tells threads of a `setuid` by it, and musl cancels them.
pub const TIMERS_SIGNAL: u32 = 33;

/// The model test swaps this module for loom's.
mod sync {
    pub use core::sync::atomic::{AtomicU32, AtomicU64};

    /// Orders a store before a load, when paired with the recorder's `membarrier`.
    #[inline(always)]
    pub fn light_barrier() {
        core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst);
    }
}

/// It names the agent's file, for static programs.
pub const AGENT_VARIABLE: &str = "TRACEWRIGHT_AGENT";

/// The nanoseconds that a time namespace adds to `CLOCK_MONOTONIC`, from the text of
/// `/proc/PID/timens_offsets`. A negative offset wraps around.
///
/// The kernel stamps its records without that offset, so both sides take it off their own.
pub fn monotonic_offset(offsets: &[u8]) -> u64 {
    let words = offsets.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let mut numbers = words.skip(1).map(|word| str::from_utf8(word).ok()?.parse::<i64>().ok());
    let seconds = numbers.next().flatten().unwrap_or(0);
    let nanoseconds = numbers.next().flatten().unwrap_or(0);
    seconds.wrapping_mul(1_000_000_000).wrapping_add(nanoseconds).cast_unsigned()
}
