//! The one clock that every record is stamped with.

use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

pub fn now() -> u64 {
    read(ClockId::Monotonic)
}

pub fn unix_now() -> u64 {
    read(ClockId::Realtime)
}

fn read(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn after(time: u64, wait: Duration) -> u64 {
    time.saturating_add(wait.as_nanos().try_into().unwrap_or(u64::MAX))
}
