//! The shared memory between the agent, which runs inside traced processes, and the recorder.
//!
//! The main segment is a [`Channel`]: a [`Header`] of settings and counters, a [`pool`] of chunks
//! into which threads write [`message`]s, and a [`catalog`] in which processes describe tracepoints
//! and modules and get the recorder's answers. It also has the [`rules`] for walking stacks. Call
//! [`counters`] and [`locks`] have segments of their own. Start reading at [`pool`] and [`message`].
//!
//! Every word is an atomic for which any value is valid, and each side checks what it reads, since
//! the traced program can write anywhere in here. Both sides come from one build, so nothing is
//! versioned. A timestamp (`stamp`) is a cycle count or nanoseconds, as [`Setting::CycleStamps`]
//! says.
//!
//! Internal to Tracewright; it may change in any release.
#![no_std]
#![warn(missing_docs)]

pub mod attach;
pub mod body;
pub mod catalog;
pub mod counters;
pub mod extras;
mod header;
pub mod heap;
pub mod hooks;
mod layout;
pub mod locks;
pub mod lttng;
pub mod message;
pub mod pool;
pub mod python;
pub mod rules;
pub mod snapshot;
pub mod step;
pub mod steps;
pub mod syscalls;
pub mod tasks;
pub mod waits;

pub use header::{Header, Setting};
pub use layout::{Channel, Geometry};

/// The environment variable by which a new process finds the channel.
///
/// Its value is `ID:KEY:FILTERS:PID` in hexadecimal: the System V segment, its [`Header::key`], how
/// many seccomp filters the recorder runs under, and the recorder's pid.
pub const CHANNEL_VARIABLE: &str = "TRACEWRIGHT_CHANNEL";

/// The signal that the agent's sampling timers send. Programs cannot use it, since libc reserves
/// it: glibc for passing a `setuid` on to all threads, and musl for cancelling them.
pub const TIMERS_SIGNAL: u32 = 33;

/// The atomics that the pool uses. The model test swaps this module for loom's.
mod sync {
    pub use core::sync::atomic::{AtomicU32, AtomicU64};

    /// Orders a store before a load, when paired with the recorder's `membarrier`.
    #[inline(always)]
    pub fn light_barrier() {
        core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst);
    }
}

/// The environment variable with the path of the agent's file. A static program loads it from
/// there.
pub const AGENT_VARIABLE: &str = "TRACEWRIGHT_AGENT";

/// Returns the nanoseconds that a time namespace adds to `CLOCK_MONOTONIC`, given the text of
/// `/proc/PID/timens_offsets`. A negative offset wraps around.
///
/// The kernel's records lack that offset, so both sides subtract it from their own timestamps.
pub fn monotonic_offset(offsets: &[u8]) -> u64 {
    let words = offsets.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let mut numbers = words.skip(1).map(|word| str::from_utf8(word).ok()?.parse::<i64>().ok());
    let seconds = numbers.next().flatten().unwrap_or(0);
    let nanoseconds = numbers.next().flatten().unwrap_or(0);
    seconds.wrapping_mul(1_000_000_000).wrapping_add(nanoseconds).cast_unsigned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_monotonic_offset_is_read_from_the_first_line() {
        let offsets = b"monotonic           2         5\nboottime            7         0\n";
        assert_eq!(monotonic_offset(offsets), 2_000_000_005);
        assert_eq!(monotonic_offset(b"monotonic -1 0\n").cast_signed(), -1_000_000_000);
        assert_eq!(monotonic_offset(b""), 0);
    }
}
