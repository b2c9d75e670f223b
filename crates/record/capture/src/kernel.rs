//! What the kernel tells of a program through perf events: its processes, and its samples.

use crate::drain::{Batch, Drain};
use crate::inbox::Outbox;
use crate::perf::{Sampler, Totals};
use crate::short_threads::{SPEED_UP, ShortThreads};
use crate::watcher::Watcher;
use crate::{Error, clock, procfs, standby};
use rustc_hash::FxHashMap;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Converter, KernelRecord, Kind, TimeOrder};
use tracewright_recording::{Body, LossSource, Record, Thread, Writer};

pub struct KernelSource {
    period: Option<u64>,
    totals: Totals,
    short_threads: Option<ShortThreads>,
    /// None if it cannot be changed for new threads alone, or may not be shortened.
    period_for_new_threads: Option<u64>,
    /// Each with the time up to which its records have arrived.
    drains: Vec<(Drain, u64)>,
    announced_losses: [u64; LossSource::ALL.len()],
    /// The name of each program that has been started, but has mapped nothing yet.
    in_exec: FxHashMap<u32, String>,
}

/// The most samples a second that perf events take. The kernel lowers it by itself at times.
pub fn highest_sample_rate() -> u32 {
    let limit = procfs::kernel_setting("perf_event_max_sample_rate");
    limit.and_then(|limit| limit.max(1).try_into().ok()).unwrap_or(u32::MAX)
}

pub fn sample_period(frequency: u32) -> Result<u64, Error> {
    match highest_sample_rate() {
        limit if frequency > limit => Err(Error::refused(
            format!("the kernel allows at most {limit} samples a second"),
            "lower -F, or raise the sysctl kernel.perf_event_max_sample_rate",
        )),
        _ => Ok(out_of_step(1_000_000_000 / u64::from(frequency))),
    }
}

/// Lengthens a period by 2% to 3%, which differs from run to run. With the golden ratio in that
/// fraction, samples move evenly through any cycle of the program's that is near a round period.
fn out_of_step(period: u64) -> u64 {
    let samples_a_lap = (32 + clock::now() % 16) as f64 + (5f64.sqrt() - 1.0) / 2.0;
    period + (period as f64 / samples_a_lap) as u64
}

impl KernelSource {
    /// Watches processes that have been running since before a time, or else the next child.
    pub fn start(
        mut sampler: Sampler,
        period: Option<u64>,
        running: Option<(&mut Vec<u32>, u64)>,
        order: &mut TimeOrder,
        outbox: &Outbox,
        writer: &mut Writer,
    ) -> Result<Self, Error> {
        let has_switches = sampler.streams.iter().any(|(_, it)| it.source == LossSource::Switches);
        let short_threads = period.map(|period| ShortThreads::new(period, !has_switches));
        let may_be_shortened =
            |period: &u64| SPEED_UP[1] * 1_000_000_000 / period <= highest_sample_rate().into();
        let period_for_new_threads = period.filter(may_be_shortened).filter(|_| running.is_none());
        let mut watcher = Watcher::new();
        let totals = match running {
            None => sampler.watch_next_child()?,
            Some((family, time)) => {
                let totals = sampler.watch_processes(family, |it| writer.warn(it))?;
                watcher.catch_up(family, time, order)?;
                totals
            }
        };
        let mut watcher = Some(watcher);
        let mut drains = Vec::new();
        let mut reliefs = Vec::new();
        for (index, (_, rings)) in sampler.streams.into_iter().enumerate() {
            let (drain, relief) = Drain::start(index, rings, watcher.take(), outbox.clone())?;
            drains.push((drain, 0));
            reliefs.push(relief);
        }
        standby::start(reliefs)?;
        let (announced_losses, in_exec) = <_>::default();
        Ok(Self {
            period,
            totals,
            short_threads,
            period_for_new_threads,
            drains,
            announced_losses,
            in_exec,
        })
    }

    pub fn take(&mut self, batch: Batch, order: &mut TimeOrder) {
        self.drains[batch.drain].1 = if batch.is_last { u64::MAX } else { batch.time };
        for record in batch.records {
            if let Kind::Lost { count, source } = record.kind {
                self.announced_losses[source as usize] += count;
            }
            order.push(record);
        }
    }

    /// Takes every record, in time order. The kernel takes our events off a process that execs a
    /// setuid program before it has mapped anything, and calls that an exit.
    pub fn notice(
        &mut self,
        record @ KernelRecord { thread, kind, .. }: &KernelRecord,
        writer: &mut Writer,
    ) {
        self.short_threads.iter_mut().for_each(|it| it.notice(record, writer));
        match kind {
            Kind::Exec { comm } => _ = self.in_exec.insert(thread.pid, comm.clone()),
            Kind::Map(_) => _ = self.in_exec.remove(&thread.pid),
            Kind::Exit if let Some(name) = self.in_exec.remove(&thread.pid) => {
                let pid = thread.pid;
                writer.warn(Diagnostic::new(
                    format!(
                        "process {pid} (`{name}`) ran a privileged program, which was not sampled"
                    ),
                    "the kernel stops sampling at the exec of a setuid or unreadable program; \
                     run tracewright itself as that program's owner",
                ));
            }
            _ => {}
        }
    }

    pub fn look_for_short_threads(&mut self) {
        let wanted = self
            .short_threads
            .as_mut()
            .and_then(|it| it.look(clock::now(), || self.totals.cpu_time()));
        if let Some((wanted, current)) = wanted.zip(self.period_for_new_threads.as_mut())
            && std::mem::replace(current, wanted) != wanted
        {
            self.totals.set_period(wanted);
        }
    }

    /// The time up to which the rings have been emptied; the greatest there is, once stopped.
    pub fn drained(&self) -> u64 {
        self.drains.iter().map(|(_, time)| *time).min().unwrap_or(u64::MAX)
    }

    /// If so, a process that seems to be there may have ended.
    pub fn has_lost_track(&self) -> bool {
        let source = LossSource::Processes;
        self.announced_losses[source as usize] > 0 || self.totals.lost(source) > 0
    }

    pub fn drain_now(&self) {
        self.drains.iter().for_each(|(drain, _)| drain.ring());
    }

    pub fn stop(&self) {
        self.totals.stop();
        self.drains.iter().for_each(|(drain, _)| drain.stop());
    }

    /// Writes what went unrecorded, and gives the program's CPU time if it was sampled.
    pub fn finish(self, converter: &mut Converter, time: u64, pid: u32) -> Option<u64> {
        for source in LossSource::ALL {
            let announced = self.announced_losses[source as usize];
            if let count @ 1.. = self.totals.lost(source).saturating_sub(announced) {
                let (thread, body) = (Thread::main_of(pid), Body::Lost { count, source });
                converter.writer().record(&Record { time, thread, body });
            }
        }
        let (period, cpu_time) = (self.period?, self.totals.cpu_time());
        let mut short_threads = self.short_threads?;
        short_threads.settle(cpu_time, converter.writer());
        let sampled = converter.sampled_time()
            + short_threads.charged
            + period * self.totals.lost(LossSource::Samples);
        let missing = cpu_time.saturating_sub(sampled);
        if missing > cpu_time / 10 && missing > 20 * period {
            let (cause, advice) = match self.totals.sees_kernel {
                true => ("", "no thread has any for the time after its last one; raise -F"),
                false => (
                    "; that includes any in the kernel, which this user may not sample",
                    "run as root, or run `sudo sysctl kernel.perf_event_paranoid=1`",
                ),
            };
            let share = 100 * missing / cpu_time;
            let message = format!("{share}% of the CPU time has no samples{cause}");
            converter.writer().warn(Diagnostic::new(message, advice));
        }
        Some(cpu_time)
    }
}
