//! The recorder's part in sampling by the agent's timers: their rate, and what they missed.

use crate::procfs;
use rustix::time::{ClockId, clock_getres};
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::Converter;

pub struct Timers {
    /// Nanoseconds between a thread's samples, and before its first.
    pub periods: [u64; 2],
    /// Why perf events were not used, unless the timers were asked for.
    pub denial: Option<Diagnostic>,
    /// Of a process that was running already.
    earlier_cpu_time: Option<u64>,
}

impl Timers {
    pub fn new(frequency: u32, denial: Option<Diagnostic>) -> Self {
        // The kernel looks at these timers only when it ticks, which is also when this clock moves.
        let tick = clock_getres(ClockId::MonotonicCoarse).tv_nsec as u64;
        let wanted = 1_000_000_000 / u64::from(frequency);
        // So that a brief thread is sampled in proportion to its time.
        let periods = if wanted <= tick { [tick, 1] } else { [wanted, wanted / 2] };
        Self { periods, denial, earlier_cpu_time: None }
    }

    pub fn cause(&self) -> String {
        self.denial.as_ref().map_or("`--engine agent` was given".into(), |it| it.message.clone())
    }

    pub fn begin_in_running(&mut self, pid: u32) {
        self.earlier_cpu_time = procfs::cpu_time(pid);
    }

    /// All that the program has used while it was sampled.
    pub fn cpu_time(&self, pid: u32, has_ended: bool) -> Option<u64> {
        if self.earlier_cpu_time.is_some() || !has_ended {
            return procfs::cpu_time(pid)?.checked_sub(self.earlier_cpu_time.unwrap_or(0));
        }
        // SAFETY: all zeros is a valid rusage, which the call fills in.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
            usage
        };
        let times = [usage.ru_utime, usage.ru_stime];
        Some(
            times
                .iter()
                .map(|it| it.tv_sec as u64 * 1_000_000_000 + it.tv_usec as u64 * 1000)
                .sum(),
        )
    }

    pub fn warn_of_missing_time(&self, cpu_time: u64, converter: &mut Converter) {
        let missing = cpu_time.saturating_sub(converter.sampled_time());
        if missing > cpu_time / 10 && missing > 20 * self.periods[0] {
            let message = format!(
                "{}% of the CPU time has no samples from the agent's timers",
                100 * missing / cpu_time
            );
            let advice = self.denial.as_ref().map_or("leave out `--engine agent`", |it| &it.advice);
            converter
                .writer()
                .warn(Diagnostic::new(message, format!("perf events see it all: {advice}")));
        }
    }
}
