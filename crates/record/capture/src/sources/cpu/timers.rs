//! The recorder's part in sampling by the agent's timers: their rate, and what they missed.

use super::unsampled::notable_share;
use crate::agent::TimerPeriods;
use crate::procfs;
use crate::sources::source::Resources;
use crate::stage::{Stage, Summary};
use rustix::time::{ClockId, clock_getres};
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::Converter;

pub fn periods(frequency: u32) -> TimerPeriods {
    // The kernel looks at these timers only when it ticks, which is also when this clock moves.
    let tick = clock_getres(ClockId::MonotonicCoarse).tv_nsec as u64;
    let wanted = 1_000_000_000 / u64::from(frequency);
    // The first comes early, so that a brief thread is sampled in proportion to its time.
    if wanted <= tick {
        TimerPeriods { first: 1, between: tick }
    } else {
        TimerPeriods { first: wanted / 2, between: wanted }
    }
}

pub struct TimerSampling {
    pid: u32,
    period: u64,
    follows_children: bool,
    /// Why perf events were not used, unless the timers were asked for.
    denial: Option<Diagnostic>,
    /// What a process that was running already had used before.
    earlier_cpu_time: Option<u64>,
    /// What the program used while it was sampled, once that has stopped.
    cpu_time: Option<u64>,
}

impl TimerSampling {
    pub fn new(periods: TimerPeriods, denial: Option<Diagnostic>, resources: &Resources) -> Self {
        let &Resources { pid, follows_children, .. } = resources;
        Self {
            pid,
            period: periods.between,
            follows_children,
            denial,
            earlier_cpu_time: None,
            cpu_time: None,
        }
    }
}

impl Stage for TimerSampling {
    fn attached(&mut self) {
        self.earlier_cpu_time = procfs::cpu_time(self.pid);
    }

    fn stop(&mut self, has_program_ended: bool) {
        self.cpu_time = match self.earlier_cpu_time {
            None if has_program_ended => Some(cpu_time_of_reaped_children()),
            earlier => {
                procfs::cpu_time(self.pid).and_then(|all| all.checked_sub(earlier.unwrap_or(0)))
            }
        };
    }

    fn finish(self: Box<Self>, _: u64, summary: &mut Summary, converter: &mut Converter) {
        summary.cpu_time = self.cpu_time;
        // That time includes the children's.
        if let Some(cpu_time) = self.cpu_time.filter(|_| self.follows_children)
            && let Some(share) = notable_share(cpu_time, converter.sampled_time(), self.period)
        {
            let message =
                format!("{share}% of the CPU time has no samples from the agent's timers");
            let advice = self.denial.as_ref().map_or("leave out `--engine agent`", |it| &it.advice);
            let advice = format!("perf events see it all: {advice}");
            converter.writer().warn(Diagnostic::new(message, advice));
        }
    }
}

fn cpu_time_of_reaped_children() -> u64 {
    // SAFETY: all zeros is a valid rusage, which the call fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let nanoseconds =
        |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime)
}
