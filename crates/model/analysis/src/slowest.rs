//! The longest calls and spans, and what each spent its time on.

use crate::{Seen, Selection, Slice, SliceEnd, Slices};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::ops::Range;
use tracewright_recording::{
    Body, EventTypeId, Holder, Info, LockId, LockKind, Recording, State, Thread,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlowCall {
    pub duration: Reverse<u64>,
    pub start: u64,
    pub thread: Thread,
    pub event_type: EventTypeId,
    pub end: SliceEnd,
}

/// No time is in two of them. Each is None if the recording does not show it.
pub struct Split {
    pub running: Option<u64>,
    pub sleeping: Option<u64>,
    pub locked: Option<u64>,
    pub preempted: Option<u64>,
    /// Of its longest wait, with that wait's chief holder.
    pub lock: Option<(LockId, Option<Holder>)>,
}

/// In order and apart.
struct Intervals<T>(Vec<(Range<u64>, T)>);

impl<T> Default for Intervals<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Intervals<T> {
    fn push(&mut self, end: u64, duration: u64, about: T) {
        let start = end.saturating_sub(duration).max(self.0.last().map_or(0, |(last, _)| last.end));
        self.0.push((start.min(end)..end, about));
    }

    fn within(&self, Range { start, end }: Range<u64>) -> impl Iterator<Item = (Range<u64>, &T)> {
        let later = self.0[self.0.partition_point(|(it, _)| it.end <= start)..].iter();
        later
            .take_while(move |(it, _)| it.start < end)
            .map(move |(it, about)| (it.start.max(start)..it.end.min(end), about))
    }

    fn time_within(&self, range: Range<u64>) -> u64 {
        self.within(range).map(|(part, _)| part.end.saturating_sub(part.start)).sum()
    }
}

#[derive(Default)]
struct History {
    /// Each sample's time, and the weight of all up to it.
    samples: Vec<(u64, u64)>,
    sleeps: Intervals<()>,
    preemptions: Intervals<()>,
    waits: Intervals<(LockId, Option<Holder>)>,
}

impl History {
    fn split(&self, call: Range<u64>, info: &Info) -> Split {
        let waits = || self.waits.within(call.clone());
        let outside_waits = |off: &Intervals<()>| {
            off.time_within(call.clone())
                .saturating_sub(waits().map(|(wait, _)| off.time_within(wait)).sum())
        };
        let (sleeping, preempted) = (outside_waits(&self.sleeps), outside_waits(&self.preemptions));
        let locked = self.waits.time_within(call.clone());
        let rest = [sleeping, preempted, locked]
            .into_iter()
            .fold(call.end - call.start, u64::saturating_sub);
        let sampled = |time| {
            self.samples[..self.samples.partition_point(|it| it.0 <= time)]
                .last()
                .map_or(0, |it| it.1)
        };
        let sampled =
            info.sample_period.map(|_| (sampled(call.end) - sampled(call.start)).min(rest));
        Split {
            running: info.has_off_cpu.then_some(rest).or(sampled),
            sleeping: info.has_off_cpu.then_some(sleeping),
            locked: info.has_locks.then_some(locked),
            preempted: info.has_off_cpu.then_some(preempted),
            lock: waits()
                .max_by_key(|(wait, _)| wait.end.saturating_sub(wait.start))
                .map(|(_, about)| *about),
        }
    }
}

/// The longest so far.
struct Ranking {
    most: usize,
    min_duration: u64,
    calls: Vec<SlowCall>,
    count: u64,
}

impl Ranking {
    #[inline]
    fn add(&mut self, Slice { thread, event_type, start, duration, end, .. }: Slice<()>) {
        if duration >= self.min_duration {
            self.calls.push(SlowCall {
                duration: Reverse(duration),
                start,
                thread,
                event_type,
                end,
            });
            self.count += 1;
            if self.calls.len() / 2 > self.most.max(1024) {
                self.calls.select_nth_unstable(self.most);
                self.calls.truncate(self.most);
            }
        }
    }
}

pub struct Slowest {
    slices: Slices<()>,
    ranking: Ranking,
    histories: FxHashMap<Thread, History>,
}

impl Slowest {
    pub fn new(recording: &Recording, selection: &Selection, most: usize) -> Self {
        let min_duration = selection.min_duration.unwrap_or(0);
        let ranking = Ranking { most, min_duration, calls: Vec::new(), count: 0 };
        Self { slices: Slices::new(recording, selection), ranking, histories: FxHashMap::default() }
    }

    #[inline]
    pub fn add(&mut self, recording: &Recording, seen: &Seen) {
        self.slices.follow(recording, seen, |_| (), |slice| self.ranking.add(slice));
        let &Seen { whole: record, wait_kind, .. } = seen;
        let (time, thread) = (record.time, record.thread);
        match record.body {
            Body::Sample { weight, .. } => {
                let samples = &mut self.histories.entry(thread).or_default().samples;
                samples
                    .push((time, samples.last().map_or(0, |last| last.1).saturating_add(weight)));
            }
            Body::Stretch { state: State::Sleeping, duration, .. } => {
                self.histories.entry(thread).or_default().sleeps.push(time, duration, ())
            }
            Body::Stretch { state: State::Preempted, duration, .. } => {
                self.histories.entry(thread).or_default().preemptions.push(time, duration, ())
            }
            Body::Wait(wait) if wait_kind.is_some_and(LockKind::is_contention) => {
                let holder = wait.blame().next().map(|(holder, _)| holder);
                self.histories.entry(thread).or_default().waits.push(
                    time,
                    wait.duration,
                    (wait.lock, holder),
                );
            }
            _ => {}
        }
    }

    /// How many there are, and the longest of them, longest first.
    pub fn into_ranked(
        self,
        recording: &Recording,
    ) -> (u64, impl Iterator<Item = (SlowCall, Split)>) {
        let Self { slices, mut ranking, mut histories } = self;
        slices.finish(recording.duration()).for_each(|slice| ranking.add(slice));
        ranking.calls.sort_unstable();
        let ranked = ranking.calls.into_iter().take(ranking.most).map(move |call| {
            let range = call.start..call.start.saturating_add(call.duration.0);
            (call, histories.entry(call.thread).or_default().split(range, &recording.info))
        });
        (ranking.count, ranked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_that_overlap_for_ever_leave_no_running_time() {
        let mut history = History::default();
        history.sleeps.push(u64::MAX, u64::MAX, ());
        history.preemptions.push(u64::MAX, u64::MAX, ());
        let split = history.split(0..u64::MAX, &Info { has_off_cpu: true, ..Info::default() });
        assert_eq!(split.running, Some(0));
    }
}
