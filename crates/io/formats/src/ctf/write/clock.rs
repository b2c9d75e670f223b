//! The trace's clock: the recorder's own readings, and an offset that gives wall time.

use tracewright_recording::Info;

/// Readers count nanoseconds since 1970 in an `i64`, and refuse a trace that comes near its end.
const MAX_TIME: u64 = 9_000_000_000 * 1_000_000_000;

#[derive(Clone, Copy)]
pub struct Clock {
    start: u64,
    /// Nanoseconds from 1970 to the reading 0.
    pub offset: u64,
}

impl Clock {
    pub fn of(info: &Info) -> Self {
        let unix_start = info.unix_start.unwrap_or(info.start).min(MAX_TIME);
        let start = info.start.min(unix_start);
        Self { start, offset: unix_start - start }
    }

    pub fn reading(self, since_start: u64) -> u64 {
        self.start.saturating_add(since_start).min(MAX_TIME - self.offset)
    }
}
