//! Gathers a [`History`] from the records of a pass.

use super::history::{
    Cause, History, Lane, PollEffect, PollPart, Sample, SleepEnd, Stop, TaskHistory, TaskTurn,
};
use super::inference::Inference;
use crate::during::Operation;
use crate::polls::{OpenPolls, Poll, Track};
use crate::schedule::{Pause, ReadiedBy, Schedule, Turn};
use rustc_hash::FxHashSet;
use std::ops::Range;
use tracewright_recording::{
    Body, LossSource, Record, Recording, StackEnd, StackId, State, TaskKind, TaskStep, Thread,
    Waker,
};

/// A loss that does not say when it began is taken to have lasted this many nanoseconds.
const USUAL_LOSS: u64 = 100_000_000;
/// Once one thread has ended a process, its others are gone within this many nanoseconds.
const LONGEST_EXIT: u64 = 100_000_000;

/// The process that the whole run is about.
struct Root {
    operation: Operation,
    has_ended: bool,
    /// When its main thread ended, if another outlived that, and the latest other to end.
    survivor: Option<(u64, Thread)>,
}

/// What a lane's records so far mean for its next ones.
#[derive(Default)]
struct Progress {
    /// Whether it has woken the future of a `block_on` since its last sleep.
    has_woken_block_on: bool,
    /// When it last took a step of a task.
    latest_step: Option<u64>,
    /// From when on its steps may be missing, if none has come since a loss.
    losing_since: Option<u64>,
}

/// Gathers a [`History`].
pub struct HistoryBuilder<'a> {
    recording: &'a Recording,
    history: History,
    /// `None` if sleeps say who ended them.
    inference: Option<Inference<'a>>,
    schedule: Schedule,
    /// For each task of the schedule, its index in the history.
    task_indices: Vec<Option<u32>>,
    /// One for each lane.
    progress: Vec<Progress>,
    root: Option<Root>,
    /// The processes that were running as the file began.
    attached: FxHashSet<u32>,
    /// Whether a flight recorder has dropped older records, and no switch has been seen yet.
    is_overwritten: bool,
}

impl<'a> HistoryBuilder<'a> {
    /// Starts with no records.
    pub fn new(recording: &'a Recording) -> Self {
        let info = &recording.info;
        Self {
            recording,
            history: History {
                period: info.sample_period.unwrap_or(0),
                has_stops: info.has_off_cpu,
                ..History::default()
            },
            inference: (!info.has_wakers).then(|| Inference::new(recording)),
            schedule: Schedule::default(),
            task_indices: Vec::new(),
            progress: Vec::new(),
            root: None,
            attached: FxHashSet::default(),
            is_overwritten: recording.counts().is_some_and(|counts| counts.overwritten > 0),
        }
    }

    /// Takes every record, as it is in the file. If tasks were recorded, it comes with the poll that it is
    /// part of and with those that are open after it.
    pub fn add(&mut self, record: &Record, poll: Option<Poll>, open: Option<&OpenPolls>) {
        let Record { time, thread, body } = *record;
        let lane = self.lane_at(thread, time);
        if let Some(open) = open {
            self.follow_lost_steps(record, lane);
            self.follow_tasks(record, lane, poll, open);
        }
        match body {
            Body::Sample { stack, weight: weight @ 1.., .. } => {
                self.lane(lane).samples.push(Sample { time, weight, stack });
            }
            Body::StateInterval { state: State::Sleeping, duration, stack, waker } => {
                let cause = match waker {
                    Some(Waker::Thread { thread, .. }) => Cause::Waker(self.lane_at(thread, time)),
                    Some(Waker::Interrupt) => Cause::Other(SleepEnd::Interrupt),
                    Some(Waker::Outside) => Cause::Other(SleepEnd::Outside),
                    None => Cause::Other(SleepEnd::Unexplained),
                };
                self.progress[lane as usize].has_woken_block_on = false;
                self.add_stop(lane, [time.saturating_sub(duration), time, time], stack, cause);
            }
            Body::StateInterval { state: State::Preempted, duration, stack, .. } => {
                let start = time.saturating_sub(duration);
                match self.lane(lane).stops.last_mut() {
                    Some(last) if last.end == start && last.woken == start => last.end = time,
                    _ => self.add_stop(lane, [start, start, time], stack, Cause::Scheduler),
                }
            }
            Body::Fork { parent } => {
                let cause = Cause::Creator(self.lane_at(parent, time));
                self.add_stop(lane, [time; 3], StackId::empty(StackEnd::Complete), cause);
            }
            Body::Attach { .. } => _ = self.attached.insert(thread.pid),
            // An exiting thread goes on a little, and wakes those who wait for it.
            Body::Exit { .. } | Body::ThreadExit => self.lane(lane).known_until = u64::MAX,
            Body::Lost { source: LossSource::Switches, duration, .. } => {
                let duration = if duration > 0 { duration } else { USUAL_LOSS };
                self.history.gaps.push(time.saturating_sub(duration)..time);
            }
            _ => {}
        }
        self.follow_root(record);
        if let Some(inference) = &mut self.inference {
            inference.follow(record, lane, &mut self.history);
        }
    }

    fn lane(&mut self, index: u32) -> &mut Lane {
        &mut self.history.lanes[index as usize]
    }

    /// The index of a thread's lane, which is known up to this time.
    fn lane_at(&mut self, thread: Thread, time: u64) -> u32 {
        let History { lanes, lane_indices, .. } = &mut self.history;
        let index = *lane_indices.entry(thread).or_insert_with(|| {
            lanes.push(Lane { thread, ..Lane::default() });
            self.progress.push(Progress::default());
            lanes.len() as u32 - 1
        });
        let known_until = &mut lanes[index as usize].known_until;
        *known_until = time.max(*known_until);
        index
    }

    fn add_stop(&mut self, lane: u32, [start, woken, end]: [u64; 3], stack: StackId, cause: Cause) {
        if matches!(cause, Cause::Waker(_) | Cause::Other(_))
            && std::mem::take(&mut self.is_overwritten)
        {
            self.history.gaps.push(0..start);
        }
        let stops = &mut self.lane(lane).stops;
        let after_edge = stops.last().map_or(0, |last| match last.cause {
            Cause::Waker(_) | Cause::Creator(_) => stops.len() as u32,
            Cause::Scheduler | Cause::Other(_) => last.after_edge,
        });
        let earliest = stops.last().map_or(0, |last| last.end);
        let [start, woken, end] = [start, woken, end].map(|time| time.max(earliest));
        stops.push(Stop { start, woken, end, stack, cause, after_edge });
    }

    /// The agent dates a loss by its start. Steps may be missing from the thread's last one to its next.
    fn follow_lost_steps(&mut self, &Record { time, body, .. }: &Record, lane: u32) {
        let progress = &mut self.progress[lane as usize];
        match body {
            Body::Lost { source: LossSource::Events, .. } => {
                progress.losing_since.get_or_insert(progress.latest_step.unwrap_or(time));
            }
            Body::Task(_) | Body::ThreadExit | Body::Exec(_) => {
                progress.latest_step = Some(time);
                self.history.gaps.extend(progress.losing_since.take().map(|since| since..time));
            }
            _ => {}
        }
    }

    fn follow_root(&mut self, &Record { time, thread, body }: &Record) {
        let is_launched = !self.recording.info.command.is_empty();
        let Some(root) = &mut self.root else {
            let is_first = match body {
                Body::Exec(_) => is_launched,
                Body::Attach { .. } => true,
                _ => false,
            };
            let main = Thread::main_of(thread.pid);
            let operation = Operation { thread: main, task: None, start: time, end: time };
            self.root = is_first.then_some(Root { operation, has_ended: false, survivor: None });
            return;
        };
        match body {
            _ if root.has_ended || thread.pid != root.operation.thread.pid => {}
            Body::ThreadExit if thread.is_main() => root.survivor = Some((time, thread)),
            Body::ThreadExit => root.survivor.iter_mut().for_each(|(_, last)| *last = thread),
            Body::Exec(_) => root.survivor = None,
            Body::Exit { .. } => {
                root.has_ended = true;
                root.operation.end = time;
                if let Some((main_end, last)) = root.survivor
                    && time.saturating_sub(main_end) > LONGEST_EXIT
                {
                    root.operation.thread = last;
                }
            }
            _ => {}
        }
    }

    fn follow_tasks(&mut self, record: &Record, lane: u32, poll: Option<Poll>, open: &OpenPolls) {
        let Record { time, thread, body } = *record;
        let mut change = None;
        self.schedule.follow(record, poll, |turn| change = Some(turn));
        match (change, body) {
            (Some(Turn::Began(index, pause)), _) if let Some(poll) = poll => {
                self.begin_poll(lane, (index, poll), pause);
            }
            (Some(Turn::Ended(..)), _) => {
                self.end_part(lane, time);
                if let Some(outer) = open.innermost(thread) {
                    let index = self.schedule.index_of(thread.pid, outer.task);
                    let task = self.task(index, thread, outer);
                    self.begin_part(lane, time, task, None);
                }
            }
            (_, Body::Task(TaskStep::Poll(..))) => self.lane(lane).is_worker = true,
            (_, Body::Task(TaskStep::WakeBlockOn)) => {
                self.progress[lane as usize].has_woken_block_on = true;
                if let Some(part) = self.lane(lane).polls.last_mut().filter(|_| poll.is_some()) {
                    part.effect = PollEffect::Leads;
                }
            }
            (_, Body::Fork { .. } | Body::Exec(_) | Body::Lost { .. }) if poll.is_none() => {
                self.end_part(lane, time);
            }
            _ => {}
        }
    }

    /// The index in the history of the task with that index in the schedule.
    fn task(&mut self, index: usize, thread: Thread, poll: Poll) -> u32 {
        let History { tasks, task_indices, .. } = &mut self.history;
        self.task_indices.resize(self.task_indices.len().max(index + 1), None);
        *self.task_indices[index].get_or_insert_with(|| {
            task_indices.insert(Track::Task(thread.pid, poll.task), tasks.len() as u32);
            let turns = Vec::with_capacity(1);
            tasks.push(TaskHistory { id: poll.task, future: poll.future, turns });
            tasks.len() as u32 - 1
        })
    }

    fn begin_poll(&mut self, lane: u32, (index, poll): (usize, Poll), pause: Pause) {
        let thread = self.lane(lane).thread;
        let task = self.task(index, thread, poll);
        let cause = match pause.readied_by {
            Some(ReadiedBy::Spawner(thread)) => Cause::Creator(self.lane_at(thread, 0)),
            Some(ReadiedBy::Waker(thread)) => Cause::Waker(self.lane_at(thread, 0)),
            None => Cause::Scheduler,
        };
        let turns = &mut self.history.tasks[task as usize].turns;
        let turn = turns.len() as u32;
        turns.push(TaskTurn { ready: pause.ready, start: poll.start, end: u64::MAX, lane, cause });
        // The workers of a running process began their loops before they could be seen to.
        let is_attached = self.attached.contains(&thread.pid);
        self.lane(lane).is_worker |=
            is_attached && !thread.is_main() && poll.async_task().is_some();
        self.end_part(lane, poll.start);
        self.begin_part(lane, poll.start, task, Some(turn));
    }

    fn begin_part(&mut self, lane: u32, start: u64, task: u32, turn: Option<u32>) {
        let effect = match self.history.tasks[task as usize].future.kind {
            TaskKind::Async if self.progress[lane as usize].has_woken_block_on => {
                PollEffect::Delays
            }
            TaskKind::Async => PollEffect::Beside,
            TaskKind::Blocking | TaskKind::Worker => PollEffect::Leads,
        };
        self.lane(lane).polls.push(PollPart { start, end: u64::MAX, task, turn, effect });
    }

    /// Ends the lane's open part of a poll, if it has one.
    fn end_part(&mut self, lane: u32, time: u64) {
        let History { lanes, tasks, .. } = &mut self.history;
        let Some(part) = lanes[lane as usize].polls.last_mut().filter(|it| it.end == u64::MAX)
        else {
            return;
        };
        part.end = time;
        let turns = &mut tasks[part.task as usize].turns;
        let index = part.turn.map_or(turns.len().saturating_sub(1), |turn| turn as usize);
        turns.get_mut(index).into_iter().for_each(|turn| turn.end = time);
    }

    /// Gives the history, after the last record.
    pub fn finish(mut self) -> History {
        let end = self.recording.duration();
        let run = self.root.map(|root| match root.has_ended {
            true => root.operation,
            false => Operation { end: end.max(root.operation.start), ..root.operation },
        });
        let mut gaps = std::mem::take(&mut self.history.gaps);
        gaps.extend(self.progress.iter().filter_map(|it| Some(it.losing_since?..end)));
        History { run, gaps: merged(gaps), ..self.history }
    }
}

/// Sorts ranges, and joins those that overlap.
fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start <= earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    ranges
}
