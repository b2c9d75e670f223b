//! The one clock that every record is stamped with.

use rustix::time::{ClockId, clock_gettime};
use std::sync::LazyLock;
use std::time::Duration;
use tracewright_channel::monotonic_offset;

static NAMESPACE_OFFSET: LazyLock<u64> = LazyLock::new(|| {
    monotonic_offset(&std::fs::read("/proc/self/timens_offsets").unwrap_or_default())
});

/// The machine's `CLOCK_MONOTONIC`, whichever time namespace we are in.
pub fn now() -> u64 {
    read(ClockId::Monotonic).wrapping_sub(*NAMESPACE_OFFSET)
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
