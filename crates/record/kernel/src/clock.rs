//! The clock that every record is stamped with. All times are in nanoseconds.

use crate::procfs::Task;
use rustix::time::{ClockId, clock_gettime};
use std::sync::LazyLock;
use std::time::Duration;
use tracewright_channel::monotonic_offset;

static NAMESPACE_OFFSET: LazyLock<u64> = LazyLock::new(|| {
    monotonic_offset(&std::fs::read(Task::OwnProcess.path("timens_offsets")).unwrap_or_default())
});

/// The host's `CLOCK_MONOTONIC`. The offset of our time namespace is taken off, since the kernel
/// stamps its records without it.
#[inline]
pub fn now() -> u64 {
    read(ClockId::Monotonic).wrapping_sub(*NAMESPACE_OFFSET)
}

/// The wall-clock time, since the Unix epoch.
pub fn unix_now() -> u64 {
    read(ClockId::Realtime)
}

#[inline]
fn read(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The time that is `wait` later than `time`, or `u64::MAX` if that would overflow.
pub fn after(time: u64, wait: Duration) -> u64 {
    time.saturating_add(wait.as_nanos().try_into().unwrap_or(u64::MAX))
}

/// The CPU's cycle counter. It keeps time only where it is the kernel's clock source.
#[cfg(target_arch = "x86_64")]
pub fn cycles() -> u64 {
    // SAFETY: we have not forbidden ourselves to read it. The fence keeps it in order.
    unsafe {
        std::arch::x86_64::_mm_lfence();
        std::arch::x86_64::_rdtsc()
    }
}

/// Other machines stamp with the clock itself.
#[cfg(not(target_arch = "x86_64"))]
pub use now as cycles;
