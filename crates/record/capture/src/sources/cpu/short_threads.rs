//! Threads that end before they have been sampled much, or at all.
//!
//! Each thread's time after its last sample has none. That matters only while many threads end. New
//! threads are then sampled more often, and what is still missing goes to those that have ended.

use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use tracewright_ingest::{InputRecord, Kind};
use tracewright_recording::{Body, Record, StackEnd, StackId, Thread, Writer};

/// The time between two checks of how many threads have ended, in nanoseconds.
const POLL_INTERVAL: u64 = 20_000_000;
/// Nothing is done unless at least this many threads end within [`WINDOW`].
const MIN_ENDS: usize = 4;
/// In nanoseconds. It is long because, on a busy machine, each thread may wait long for a CPU.
const WINDOW: u64 = 500_000_000;
/// Nothing is done unless the ended threads lack more than one part in this many of the CPU time.
const NOTABLE_SHARE: u64 = 10;
/// While many threads end, a new thread is sampled at least this many times as often.
const MIN_SPEED_UP: u64 = 3;
/// It is sampled at most this many times as often.
pub const MAX_SPEED_UP: u64 = 6;

struct Ended {
    time: u64,
    thread: Thread,
    /// The most that it can have run since its last sample.
    max_unsampled: u64,
}

pub struct ShortThreads {
    period: u64,
    /// Whether missing time is charged to ended threads. With `--off-cpu` it is not, since context
    /// switches show exactly what each thread lacks.
    charges: bool,
    /// When each thread was last sampled, or began.
    last_seen: FxHashMap<Thread, u64>,
    ended: Vec<Ended>,
    next_poll: u64,
    /// Readings of all the CPU time so far, each with its time, that the records have yet to reach.
    readings: VecDeque<(u64, u64)>,
    last_reading: u64,
    /// When enough threads had last ended.
    last_time_many: u64,
    /// The weights of all samples, with those made here.
    accounted: u64,
    /// The part of that which was made here.
    pub charged: u64,
    are_many: bool,
}

impl ShortThreads {
    pub fn new(period: u64, charges: bool) -> Self {
        Self {
            period,
            charges,
            last_seen: FxHashMap::default(),
            ended: Vec::new(),
            next_poll: 0,
            readings: VecDeque::new(),
            last_reading: 0,
            last_time_many: 0,
            accounted: 0,
            charged: 0,
            are_many: false,
        }
    }

    /// Takes every record, in time order.
    pub fn observe(
        &mut self,
        &InputRecord { time, thread, ref kind }: &InputRecord,
        writer: &mut Writer,
    ) {
        while let Some((_, cpu_time)) = self.readings.pop_front_if(|(taken, _)| *taken <= time) {
            self.settle(cpu_time, writer);
        }
        match kind {
            Kind::Fork { .. } => _ = self.last_seen.insert(thread, time),
            Kind::Sample(sample) if sample.counted.is_none() => {
                self.accounted += sample.weight;
                self.last_seen.insert(thread, time);
            }
            Kind::Exit if let Some(seen) = self.last_seen.remove(&thread) => {
                self.ended.push(Ended {
                    time,
                    thread,
                    max_unsampled: time.saturating_sub(seen).min(self.period),
                });
            }
            _ => {}
        }
    }

    /// Gives the period for new threads, if that is to change. `cpu_time` reads all that has been used.
    pub fn poll(&mut self, now: u64, cpu_time: impl FnOnce() -> u64) -> Option<u64> {
        if now < self.next_poll {
            return None;
        }
        self.next_poll = now + POLL_INTERVAL;
        if self.ended.len() >= MIN_ENDS {
            self.readings.push_back((now, cpu_time()));
            self.last_time_many = now;
        } else if self.readings.is_empty() {
            self.ended.retain(|it| it.time + WINDOW > now);
            self.are_many &= self.last_time_many + WINDOW > now;
        }
        // Threads that are all alike would otherwise all be sampled at the same points.
        let shortest = self.period / MAX_SPEED_UP;
        let longest = self.period / MIN_SPEED_UP;
        Some(if self.are_many { shortest + now % (longest - shortest + 1) } else { self.period })
    }

    /// `cpu_time` is all that had been used by the time of the latest record.
    pub fn settle(&mut self, cpu_time: u64, writer: &mut Writer) {
        let ended = std::mem::take(&mut self.ended);
        let used = cpu_time.saturating_sub(std::mem::replace(&mut self.last_reading, cpu_time));
        let usually_lacking = ended.len() as u64 * self.period / 2;
        self.are_many = ended.len() >= MIN_ENDS && NOTABLE_SHARE * usually_lacking > used;
        let max_unsampled: u64 = ended.iter().map(|it| it.max_unsampled).sum();
        let missing = cpu_time.saturating_sub(self.accounted).min(max_unsampled);
        for Ended { time, thread, max_unsampled: own } in
            ended.into_iter().filter(|_| self.are_many && self.charges)
        {
            let weight =
                (u128::from(missing) * u128::from(own) / u128::from(max_unsampled.max(1))) as u64;
            if weight > 0 {
                let stack = StackId::empty(StackEnd::NotSampled);
                writer.record(&Record {
                    time,
                    thread,
                    body: Body::Sample { stack, weight, counted: None },
                });
                self.accounted += weight;
                self.charged += weight;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: u64 = 6000;
    const LIFETIME: u64 = 400;

    /// Runs `count` threads that end without a sample, in a program that uses `cpu_time` in all.
    fn run(mut threads: ShortThreads, count: u32, cpu_time: u64) -> ShortThreads {
        let mut writer = Writer::new(tempfile::tempfile().unwrap()).unwrap();
        for index in 0..count {
            let thread = Thread { pid: 1, tid: 2 + index };
            let time = u64::from(index) * LIFETIME;
            let kind = Kind::Fork { parent: Thread::main_of(1) };
            threads.observe(&InputRecord { time, thread, kind }, &mut writer);
            let exit = InputRecord { time: time + LIFETIME, thread, kind: Kind::Exit };
            threads.observe(&exit, &mut writer);
        }
        threads.settle(cpu_time, &mut writer);
        threads
    }

    fn charged(count: u32, cpu_time: u64) -> u64 {
        run(ShortThreads::new(PERIOD, true), count, cpu_time).charged
    }

    #[test]
    fn ended_threads_are_charged_the_missing_time_up_to_their_lifetimes() {
        assert_eq!(charged(4, 1000), 1000);
        assert_eq!(charged(4, 5000), 4 * LIFETIME);
    }

    #[test]
    fn few_threads_or_a_small_share_of_the_time_are_not_charged() {
        assert_eq!(charged(3, 1000), 0);
        assert_eq!(charged(4, 1000 * PERIOD), 0);
    }

    #[test]
    fn nothing_is_charged_when_context_switches_account_for_it() {
        assert_eq!(run(ShortThreads::new(PERIOD, false), 4, 1000).charged, 0);
    }

    #[test]
    fn new_threads_are_sampled_faster_only_while_many_end() {
        let mut threads = run(ShortThreads::new(PERIOD, true), 4, 1000);
        let period = threads.poll(POLL_INTERVAL, || 1000).unwrap();
        assert!((PERIOD / MAX_SPEED_UP..=PERIOD / MIN_SPEED_UP).contains(&period), "{period}");
        assert_eq!(threads.poll(POLL_INTERVAL + 1, || 1000), None);
        assert_eq!(threads.poll(2 * WINDOW, || 1000), Some(PERIOD));
    }
}
