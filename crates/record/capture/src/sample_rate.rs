//! The period at which perf events sample.

use crate::{Error, clock, procfs};

/// The most samples a second that perf events take. The kernel lowers it by itself at times.
pub fn highest_sample_rate() -> u32 {
    let limit = procfs::kernel_sysctl("perf_event_max_sample_rate");
    limit.and_then(|limit| limit.max(1).try_into().ok()).unwrap_or(u32::MAX)
}

/// Gives the frequency back, if the kernel allows it.
pub fn check_frequency(frequency: u32) -> Result<u32, Error> {
    match highest_sample_rate() {
        limit if frequency > limit => Err(Error::refused(
            format!("the kernel allows at most {limit} samples a second"),
            "lower -F, or raise the sysctl kernel.perf_event_max_sample_rate",
        )),
        _ => Ok(frequency),
    }
}

pub fn sample_period(frequency: u32) -> Result<u64, Error> {
    Ok(out_of_step(1_000_000_000 / u64::from(check_frequency(frequency)?)))
}

/// Lengthens a period by 2% to 3%, which differs from run to run. With the golden ratio in that
/// fraction, samples move evenly through any cycle of the program's that is near a round period.
fn out_of_step(period: u64) -> u64 {
    let samples_a_lap = (32 + clock::now() % 16) as f64 + (5f64.sqrt() - 1.0) / 2.0;
    period + (period as f64 / samples_a_lap) as u64
}
