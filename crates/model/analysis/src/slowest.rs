//! The longest calls and spans, and what each spent its time on.

use crate::during::has_only_syscalls;
use crate::polls::Track;
use crate::schedule::{Schedule, Turn};
use crate::seen::VisitedRecord;
use crate::selection::Selection;
use crate::slices::{Slice, SliceEnd, Slices};
use crate::syscalls_within::{SyscallTime, syscalls_within};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::cmp::Reverse;
use std::ops::Range;
use tracewright_recording::{
    Body, EventTypeId, Holder, Info, LockId, LockKind, Record, Recording, State, TaskId, Thread,
};
use tracewright_schema::Values;

/// A call or a span. Sorting puts the longest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlowCall {
    /// How long it lasted, in nanoseconds.
    pub duration: Reverse<u64>,
    /// When it was entered.
    pub start: u64,
    /// The thread on which it ended.
    pub thread: Thread,
    /// The async task in which it began.
    pub task: Option<TaskId>,
    /// The function or the span.
    pub event_type: EventTypeId,
    /// How it ended.
    pub end: SliceEnd,
}

/// A copy of a span's fields or of a call's arguments.
#[derive(Default)]
pub struct EntryValues {
    words: Vec<u64>,
    data: Vec<u8>,
}

impl EntryValues {
    /// The values, as the record of the entry had them.
    pub fn values(&self) -> Values<'_> {
        Values { words: &self.words, data: &self.data }
    }

    fn copy(&mut self, values: Values) {
        self.words.clear();
        self.words.extend(values.words);
        self.data.clear();
        self.data.extend(values.data);
    }
}

/// One of the longest calls or spans.
pub struct RankedCall {
    /// Which it is.
    pub call: SlowCall,
    /// What its time went on.
    pub breakdown: TimeBreakdown,
    /// The time that it spent in system calls. `None` if those were not recorded.
    pub syscalls: Option<SyscallTime>,
    /// What it was entered with. `None` if it had no values, or its entry was not selected.
    pub entry: Entry,
}

type Entry = Option<Box<EntryValues>>;

/// What a call's time went on, in nanoseconds. No time is in two parts. A part is `None` if its
/// source was not recorded.
pub struct TimeBreakdown {
    /// Time on a CPU.
    pub running: Option<u64>,
    /// Time asleep, other than for a lock.
    pub sleeping: Option<u64>,
    /// Time spent waiting for locks that other threads held.
    pub locked: Option<u64>,
    /// Time ready to run, without a CPU.
    pub preempted: Option<u64>,
    /// Its longest wait for a lock. `None` if it had none.
    pub longest_wait: Option<LockWait>,
}

/// What a thread waited for.
#[derive(Clone, Copy)]
pub struct LockWait {
    /// The lock.
    pub lock: LockId,
    /// The holder that caused most of the wait. `None` if no holder is known.
    pub holder: Option<Holder>,
}

/// Ranges of time, which are sorted and do not overlap.
struct Intervals<T>(Vec<(Range<u64>, T)>);

impl<T> Default for Intervals<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Intervals<T> {
    fn push(&mut self, end: u64, duration: u64, data: T) {
        let start = end.saturating_sub(duration).max(self.0.last().map_or(0, |(last, _)| last.end));
        self.0.push((start.min(end)..end, data));
    }

    fn within(&self, Range { start, end }: Range<u64>) -> impl Iterator<Item = (Range<u64>, &T)> {
        let later = self.0[self.0.partition_point(|(it, _)| it.end <= start)..].iter();
        later
            .take_while(move |(it, _)| it.start < end)
            .map(move |(it, data)| (it.start.max(start)..it.end.min(end), data))
    }

    fn time_within(&self, range: Range<u64>) -> u64 {
        self.within(range).map(|(part, _)| part.end.saturating_sub(part.start)).sum()
    }
}

/// All that one thread or task did, from which any call's breakdown can be read off.
#[derive(Default)]
struct History {
    /// Each sample's time, and the weight of all up to it.
    samples: Vec<(u64, u64)>,
    sleeps: Intervals<()>,
    preemptions: Intervals<()>,
    waits: Intervals<LockWait>,
}

impl History {
    fn add(&mut self, &VisitedRecord { original: record, wait_kind, .. }: &VisitedRecord) {
        let time = record.time;
        match record.body {
            Body::Sample { weight, .. } => {
                let earlier = self.samples.last().map_or(0, |last| last.1);
                self.samples.push((time, earlier.saturating_add(weight)));
            }
            Body::StateInterval { state: State::Sleeping, duration, .. } => {
                self.sleeps.push(time, duration, ())
            }
            Body::StateInterval { state: State::Preempted, duration, .. } => {
                self.preemptions.push(time, duration, ())
            }
            Body::Wait(wait) if wait_kind.is_some_and(LockKind::is_contention) => {
                let holder = wait.blame().next().map(|(holder, _)| holder);
                self.waits.push(time, wait.duration, LockWait { lock: wait.lock, holder });
            }
            _ => {}
        }
    }

    fn breakdown(&self, call: Range<u64>, info: &Info) -> TimeBreakdown {
        let waits = || self.waits.within(call.clone());
        let outside_waits = |off: &Intervals<()>| {
            off.time_within(call.clone())
                .saturating_sub(waits().map(|(wait, _)| off.time_within(wait)).sum())
        };
        let sleeping = outside_waits(&self.sleeps);
        let preempted = outside_waits(&self.preemptions);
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
        TimeBreakdown {
            running: info.has_off_cpu.then_some(rest).or(sampled),
            sleeping: info.has_off_cpu.then_some(sleeping),
            locked: info.has_locks.then_some(locked),
            preempted: info.has_off_cpu.then_some(preempted),
            longest_wait: waits()
                .max_by_key(|(wait, _)| wait.end.saturating_sub(wait.start))
                .map(|(_, data)| *data),
        }
    }
}

/// The longest calls so far, and how many were long enough to count.
struct Ranking {
    limit: usize,
    min_duration: u64,
    calls: Vec<(SlowCall, Entry)>,
    /// Enough calls are longer than this that a shorter one cannot be among the longest.
    threshold: u64,
    count: u64,
}

impl Ranking {
    /// Gives back the slice's values if it is not kept.
    #[inline]
    fn add(&mut self, slice: Slice<Entry>) -> Entry {
        let Slice { thread, task, event_type, start, duration, end, entry, .. } = slice;
        self.count += u64::from(duration >= self.min_duration);
        if duration < self.threshold {
            return entry.flatten();
        }
        let call = SlowCall { duration: Reverse(duration), start, thread, task, event_type, end };
        self.calls.push((call, entry.flatten()));
        if self.calls.len() / 2 > self.limit.max(1024) {
            let (_, (next, _), _) = self.calls.select_nth_unstable_by_key(self.limit, |it| it.0);
            self.threshold = next.duration.0;
            self.calls.truncate(self.limit);
        }
        None
    }
}

/// Finds the longest calls and spans in a pass.
pub struct Slowest {
    slices: Slices<Entry>,
    /// Values that are no longer needed. Using them again saves allocating for each entry.
    spare: Cell<Entry>,
    ranking: Ranking,
    /// A task has one from its first call or span on.
    histories: FxHashMap<Track, History>,
    schedule: Schedule,
}

impl Slowest {
    /// Prepares to keep the `limit` longest.
    pub fn new(recording: &Recording, selection: &Selection, limit: usize) -> Self {
        let min_duration = selection.min_duration.unwrap_or(0);
        let ranking =
            Ranking { limit, min_duration, calls: Vec::new(), threshold: min_duration, count: 0 };
        Self {
            slices: Slices::new(recording, selection).with_syscalls(has_only_syscalls(recording)),
            spare: Cell::default(),
            ranking,
            histories: FxHashMap::default(),
            schedule: Schedule::default(),
        }
    }

    /// Takes every record of a pass.
    #[inline]
    pub fn add(&mut self, recording: &Recording, seen: &VisitedRecord) {
        let Self { slices, spare, ranking, .. } = self;
        let copy_values = |_: Option<&Entry>| {
            let Body::Event { event_type, values, .. } = seen.record.body else { return None };
            // A call's first word only says who called it.
            let unshown = usize::from(recording.definitions.event_type(event_type).is_call());
            (values.words.len() > unshown).then(|| {
                let mut entry = spare.take().unwrap_or_default();
                entry.copy(values);
                entry
            })
        };
        slices.follow(recording, seen, copy_values, |slice| spare.set(ranking.add(slice)));
        let thread = seen.original.thread;
        if matches!(
            seen.original.body,
            Body::Sample { .. } | Body::StateInterval { .. } | Body::Wait(_)
        ) {
            self.histories.entry(Track::Thread(thread)).or_default().add(seen);
        }
        if recording.info.has_tasks {
            self.follow_task(seen);
        }
    }

    /// A task is asleep while it is idle, and preempted while it is ready.
    fn follow_task(&mut self, seen: &VisitedRecord) {
        let Record { thread, body, .. } = *seen.original;
        let task = seen.poll.and_then(|poll| poll.async_task());
        let track = task.map(|task| Track::Task(thread.pid, task));
        if let (Some(track), Body::Event { .. } | Body::Syscall(_)) = (track, body) {
            self.histories.entry(track).or_default();
        }
        let mut history = track.and_then(|track| self.histories.get_mut(&track));
        self.schedule.follow(seen.original, seen.poll.copied(), |turn| {
            if let (Turn::Began(_, pause), Some(history)) = (turn, &mut history) {
                history.sleeps.push(pause.ready, pause.ready.saturating_sub(pause.start), ());
                history.preemptions.push(pause.end, pause.end.saturating_sub(pause.ready), ());
            }
        });
        history.into_iter().for_each(|history| history.add(seen));
    }

    /// Gives the number of selected calls and spans, and the longest of them, longest first.
    pub fn into_ranked(self, recording: &Recording) -> (u64, impl Iterator<Item = RankedCall>) {
        let Self { slices, mut ranking, mut histories, .. } = self;
        slices.finish(recording.duration()).for_each(|slice| drop(ranking.add(slice)));
        ranking.calls.sort_unstable_by_key(|it| it.0);
        ranking.calls.truncate(ranking.limit);
        let range = |call: &SlowCall| call.start..call.start.saturating_add(call.duration.0);
        let ranges =
            ranking.calls.iter().map(|(call, _)| (Track::of(call.thread, call.task), range(call)));
        let syscalls = recording.info.has_syscalls.then(|| syscalls_within(recording, ranges));
        let mut syscalls = syscalls.into_iter().flatten();
        let ranked = ranking.calls.into_iter().map(move |(call, entry)| {
            let history = histories.entry(Track::of(call.thread, call.task)).or_default();
            let breakdown = history.breakdown(range(&call), &recording.info);
            RankedCall { call, breakdown, syscalls: syscalls.next(), entry }
        });
        (ranking.count, ranked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_of_many_calls_keep_their_own_values() {
        let mut ranking =
            Ranking { limit: 2, min_duration: 0, calls: Vec::new(), threshold: 0, count: 0 };
        let mut spare = Entry::None;
        for duration in (0..9000).map(|index| index * 7 % 9001) {
            let mut entry = spare.take().unwrap_or_default();
            entry.copy(Values { words: &[duration], data: &[] });
            spare = ranking.add(Slice {
                thread: Thread::default(),
                task: None,
                event_type: EventTypeId(0),
                start: 0,
                duration,
                end: SliceEnd::Returned,
                is_nested: true,
                entry: Some(Some(entry)),
            });
        }
        ranking.calls.sort_unstable_by_key(|it| it.0);
        let words = ranking.calls[..2].iter().map(|(_, entry)| entry.as_ref().unwrap().words[0]);
        assert_eq!((words.collect::<Vec<_>>(), ranking.count), (vec![9000, 8999], 9000));
    }

    #[test]
    fn intervals_that_overlap_for_ever_leave_no_running_time() {
        let mut history = History::default();
        history.sleeps.push(u64::MAX, u64::MAX, ());
        history.preemptions.push(u64::MAX, u64::MAX, ());
        let breakdown =
            history.breakdown(0..u64::MAX, &Info { has_off_cpu: true, ..Info::default() });
        assert_eq!(breakdown.running, Some(0));
    }
}
