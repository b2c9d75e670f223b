//! Each async task's polls, and its time running, ready and idle.

use crate::critical::PathState;
use crate::profile::Profile;
use crate::schedule::{Pause, Schedule, ScheduledTask, Turn};
use crate::seen::VisitedRecord;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use tracewright_recording::{Body, Record, Recording, StackId, State, TaskKind, Thread};

/// The longest time that a task has kept its thread.
#[derive(Clone, Copy, Default)]
pub struct LongestPoll {
    /// When it began.
    pub start: u64,
    /// How long it lasted, in nanoseconds.
    pub duration: u64,
    /// The thread that it was on.
    pub tid: u32,
    /// What most of its time went on, and where. `None` if it had no sample and never left its CPU.
    pub cause: Option<(PathState, StackId)>,
}

/// The sums of one task's selected polls, and of the pauses before them. Times are nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct TaskTotals {
    /// How often it was polled.
    pub polls: u64,
    /// The time inside those polls.
    pub running: u64,
    /// The time from each wake to the poll that followed.
    pub ready: u64,
    /// The time from each poll's end to the next wake.
    pub idle: u64,
    /// Its duration is 0 if there was no poll.
    pub longest: LongestPoll,
    /// Whether its thread, its process or the recording ended in a poll.
    pub is_unfinished: bool,
    is_selected: bool,
}

/// A selected poll that has not ended.
struct OpenPoll {
    index: usize,
    start: u64,
    /// Its samples and its times off a CPU.
    parts: Vec<(PathState, StackId, u64)>,
}

/// Adds up the tasks of a pass.
#[derive(Default)]
pub struct AsyncTaskTable {
    schedule: Schedule,
    totals: Vec<TaskTotals>,
    open: FxHashMap<Thread, Vec<OpenPoll>>,
    /// Whether a selector has left out any step. Tasks that are never polled are then left out too, since
    /// nothing says whether it would keep them.
    has_skipped: bool,
}

impl AsyncTaskTable {
    /// Takes every record of a pass.
    pub fn add(&mut self, recording: &Recording, seen: &VisitedRecord) {
        let Record { time, thread, body } = *seen.original;
        let mut schedule = std::mem::take(&mut self.schedule);
        self.has_skipped |= matches!(body, Body::Task(_)) && !seen.is_selected;
        schedule.follow(seen.original, seen.poll.copied(), |turn| match turn {
            Turn::Began(index, pause) if seen.is_selected => {
                self.add_pause(index, pause).polls += 1;
                let poll = OpenPoll { index, start: time, parts: Vec::new() };
                self.open.entry(thread).or_default().push(poll);
            }
            Turn::Ended(index, _) => {
                let open = self.open.get_mut(&thread);
                if let Some(poll) = open.and_then(|it| it.pop_if(|poll| poll.index == index)) {
                    self.end_poll(recording, thread, poll, time);
                }
            }
            Turn::Dropped(index, pause) if seen.is_selected => _ = self.add_pause(index, pause),
            _ => {}
        });
        self.schedule = schedule;
        match body {
            Body::Sample { stack, weight, .. } => {
                self.add_part(thread, (PathState::Running, stack, weight));
            }
            Body::StateInterval { state: State::Sleeping, duration, stack, .. } => {
                self.add_part(thread, (PathState::Sleeping, stack, duration));
            }
            Body::StateInterval { state: State::Preempted, duration, stack, .. } => {
                self.add_part(thread, (PathState::Preempted, stack, duration));
            }
            Body::ThreadExit => self.abandon(recording, time, |it| it == thread),
            Body::Exit { .. } | Body::Exec(_) => {
                self.abandon(recording, time, |it| it.pid == thread.pid);
            }
            // Its end may be among what was lost, so its length is not known.
            Body::Lost { .. } if seen.poll.is_none() => _ = self.open.remove(&thread),
            _ => {}
        }
    }

    fn add_part(&mut self, thread: Thread, part: (PathState, StackId, u64)) {
        if let Some(poll) = self.open.get_mut(&thread).and_then(|open| open.last_mut()) {
            poll.parts.push(part);
        }
    }

    fn add_pause(&mut self, index: usize, pause: Pause) -> &mut TaskTotals {
        self.totals.resize(self.totals.len().max(index + 1), TaskTotals::default());
        let totals = &mut self.totals[index];
        totals.is_selected = true;
        totals.idle += pause.ready.saturating_sub(pause.start);
        totals.ready += pause.end.saturating_sub(pause.ready);
        totals
    }

    fn end_poll(&mut self, recording: &Recording, thread: Thread, poll: OpenPoll, end: u64) {
        let totals = &mut self.totals[poll.index];
        let duration = end.saturating_sub(poll.start);
        totals.running = totals.running.saturating_add(duration);
        if duration > totals.longest.duration {
            let cause = chief_part(recording, &poll.parts, duration);
            totals.longest = LongestPoll { start: poll.start, duration, tid: thread.tid, cause };
        }
    }

    fn abandon(&mut self, recording: &Recording, time: u64, has_ended: impl Fn(Thread) -> bool) {
        let ended: Vec<_> = self.open.extract_if(|&thread, _| has_ended(thread)).collect();
        for (thread, polls) in ended {
            for poll in polls {
                self.totals[poll.index].is_unfinished = true;
                self.end_poll(recording, thread, poll, time);
            }
        }
    }

    /// The selected tasks. Those that share a worker come first, by their longest polls.
    pub fn into_rows(mut self, recording: &Recording) -> Vec<(ScheduledTask, TaskTotals)> {
        let end = recording.duration();
        self.abandon(recording, end, |_| true);
        let mut schedule = std::mem::take(&mut self.schedule);
        schedule.finish(end, |turn| {
            if let Turn::Dropped(index, pause) = turn
                && !self.has_skipped
            {
                self.add_pause(index, pause);
            }
        });
        let rows = schedule.tasks.into_iter().zip(self.totals);
        let mut rows: Vec<_> = rows.filter(|(_, totals)| totals.is_selected).collect();
        rows.sort_unstable_by_key(|(task, totals)| {
            let may_block = task.future.is_some_and(|it| it.kind == TaskKind::Blocking);
            (may_block, Reverse(totals.longest.duration), task.pid, task.id)
        });
        rows
    }
}

/// The state in which a poll spent the most time, and the heaviest path of calls in that state.
fn chief_part(
    recording: &Recording,
    parts: &[(PathState, StackId, u64)],
    duration: u64,
) -> Option<(PathState, StackId)> {
    parts.first()?;
    let of_state = |state| parts.iter().filter(move |part| part.0 == state);
    let time_in = |state| of_state(state).map(|part| part.2).fold(0, u64::saturating_add);
    let sleeping = time_in(PathState::Sleeping);
    let preempted = time_in(PathState::Preempted);
    let running = duration.saturating_sub(sleeping).saturating_sub(preempted);
    let times = [
        (running, PathState::Running),
        (sleeping, PathState::Sleeping),
        (preempted, PathState::Preempted),
    ];
    let (_, state) = times.into_iter().max()?;
    let mut profile = Profile::default();
    of_state(state).for_each(|&(_, stack, time)| profile.add(stack, time));
    Some((state, profile.by_path(recording).first()?.0))
}
