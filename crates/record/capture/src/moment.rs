//! When and where something happened.

use tracewright_recording::Thread;

/// A point in one thread's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// In nanoseconds, on `CLOCK_MONOTONIC`.
    pub time: u64,
    pub thread: Thread,
}
