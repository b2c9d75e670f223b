//! What the converter can ask of the machine, while the recorded processes are still running.

use std::fs::File;
use std::path::PathBuf;

/// The ways to find out. Each that takes a pid gives `None` once that process has gone.
#[derive(Clone, Copy)]
pub struct LiveHost {
    /// The time on the recording's clock.
    pub now: fn() -> u64,
    /// The CPU's cycle counter.
    pub cycles: fn() -> u64,
    /// Opens a process's memory for reading.
    pub open_memory: fn(u32) -> Option<File>,
    /// A process's id in its own pid namespace, if that is not ours.
    pub inner_pid: fn(u32) -> Option<u32>,
    /// The way to a process's root folder, if that is in another mount namespace.
    pub other_root: fn(u32) -> Option<PathBuf>,
    /// How many nanoseconds ago a process was made.
    pub age: fn(u32) -> Option<u64>,
}
