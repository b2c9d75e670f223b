//! Threads that end before they have been sampled much, or at all.
//!
//! Each thread's time after its last sample has none. That matters only while many threads end. New
//! threads are then sampled more often, and what is still missing goes to those that have ended.

use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use tracewright_ingest::{KernelRecord, Kind};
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
        &KernelRecord { time, thread, ref kind }: &KernelRecord,
        writer: &mut Writer,
    ) {
        while let Some((_, cpu_time)) = self.readings.pop_front_if(|(taken, _)| *taken <= time) {
            self.settle(cpu_time, writer);
        }
        match kind {
            Kind::Fork { .. } => _ = self.last_seen.insert(thread, time),
            Kind::Sample(sample) => {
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
                writer.record(&Record { time, thread, body: Body::Sample { stack, weight } });
                self.accounted = self.accounted + weight;
                self.charged = self.charged + weight;
            }
        }
    }
}
