//! Goes back in time from the end of an operation, and at each wait crosses to whoever ended it.

use super::history::{
    Cause, History, Lane, PathState, Piece, PollEffect, PollPart, SleepEnd, Stop, count_passing,
};
use crate::during::Operation;
use crate::polls::Track;
use tracewright_recording::{StackEnd, StackId};

/// A waker that had gone its own way for this many times as long as the sleeper waited did not hold the
/// sleeper up before that. So it is with a thread that is told to stop and then joined.
const INDEPENDENCE: u64 = 10;
/// How many earlier sleeps at one stack count as parts of the same wait.
const LONGEST_WAIT_LOOP: usize = 64;
/// A thread that has run outside polls for this many nanoseconds is in the program's code, and not in the runtime's.
const LONGEST_RUNTIME_WORK: u64 = 200_000;

/// Where the latest search of each of a lane's lists ended.
#[derive(Clone, Copy, Default)]
struct Hints {
    stops: usize,
    polls: usize,
}

pub(super) struct Walker<'a, F> {
    history: &'a History,
    hints: Vec<Hints>,
    /// It takes each piece with its lane, the latest first. Running pieces have no stacks yet.
    emit: F,
    /// Where the operation began.
    floor: u64,
    /// The path has been found from here on.
    time: u64,
    lane: u32,
}

impl<'a, F: FnMut(u32, Piece)> Walker<'a, F> {
    pub fn new(history: &'a History, emit: F) -> Self {
        let hints = vec![Hints::default(); history.lanes.len()];
        Self { history, hints, emit, floor: 0, time: 0, lane: 0 }
    }

    /// Gives out pieces that cover the operation exactly.
    pub fn walk(&mut self, operation: Operation) {
        let Some(&lane) = self.history.lane_indices.get(&operation.thread) else { return };
        self.lane = lane;
        self.floor = operation.start;
        self.time = operation.end;
        let task = operation.task.map(|task| Track::Task(operation.thread.pid, task));
        if let Some(&task) = task.and_then(|task| self.history.task_indices.get(&task)) {
            let turns = &self.history.tasks[task as usize].turns;
            let begun = turns.partition_point(|turn| turn.start < operation.end);
            self.idle_since(task, begun, SleepEnd::Unexplained);
        }
        let mut stalls = 0;
        while self.time > self.floor {
            let before = self.time;
            self.step();
            stalls = if self.time < before { 0 } else { stalls + 1 };
            // Only a damaged file has threads that wake each other in a ring at one moment.
            if stalls > 4 + 2 * self.history.lanes.len() {
                self.put(self.floor, PathState::Unknown, None, no_stack(), None);
            }
        }
    }

    fn lane(&self, index: u32) -> &'a Lane {
        &self.history.lanes[index as usize]
    }

    /// The lane's stops that began before now. A thread's birth counts at its very moment too.
    fn earlier_stops(&mut self, lane: u32) -> &'a [Stop] {
        let stops = &self.lane(lane).stops;
        let has_begun = |stop: &Stop| {
            stop.start < self.time
                || (stop.start == self.time && matches!(stop.cause, Cause::Creator(_)))
        };
        &stops[..count_passing(stops, &mut self.hints[lane as usize].stops, has_begun)]
    }

    /// The lane's latest poll that began before now.
    fn latest_poll(&mut self, lane: u32) -> Option<&'a PollPart> {
        let polls = &self.lane(lane).polls;
        let hint = &mut self.hints[lane as usize].polls;
        polls[..count_passing(polls, hint, |poll| poll.start < self.time)].last()
    }

    /// Puts the time from `start` until now on the path, as the current lane's.
    fn put(
        &mut self,
        start: u64,
        state: PathState,
        sleep_end: Option<SleepEnd>,
        stack: StackId,
        task: Option<u32>,
    ) {
        let start = start.max(self.floor);
        if start >= self.time {
            return;
        }
        let task = task.map(|task| &self.history.tasks[task as usize]);
        let piece = Piece {
            thread: self.lane(self.lane).thread,
            task: task.map(|task| (task.id, task.future)),
            state,
            sleep_end,
            stack,
            start,
            end: self.time,
            time: self.time - start,
        };
        let piece = match self.history.has_gap(start..self.time) {
            true => {
                Piece { state: PathState::Unknown, sleep_end: None, stack: no_stack(), ..piece }
            }
            false => piece,
        };
        (self.emit)(self.lane, piece);
        self.time = start;
    }

    /// Goes back on the current lane to its next stop, or to the edge of a poll.
    fn step(&mut self) {
        let poll = self.latest_poll(self.lane);
        match poll {
            Some(poll) if poll.end >= self.time => {
                let lane = self.lane;
                self.step_within(poll.start, Some(poll.task), true);
                if let Some(turn) =
                    poll.turn.filter(|_| (self.lane, self.time) == (lane, poll.start))
                {
                    self.leave_turn(poll.task, turn as usize);
                }
            }
            _ => {
                let lane = self.lane;
                self.step_within(poll.map_or(0, |poll| poll.end), None, true);
                // Outside polls, the path is in the future of a `block_on`, which other tasks mostly pass by.
                if let Some(poll) = poll.filter(|poll| (self.lane, self.time) == (lane, poll.end)) {
                    let (state, end) = match poll.effect {
                        PollEffect::Leads => return,
                        PollEffect::Delays => (PathState::Preempted, None),
                        PollEffect::Beside => (PathState::Sleeping, Some(SleepEnd::Runtime)),
                    };
                    self.put(poll.start, state, end, no_stack(), None);
                    self.pass_polls();
                }
            }
        }
    }

    /// Passes by the polls that end at the very moment at which a later one began.
    fn pass_polls(&mut self) {
        while let Some(poll) = self.latest_poll(self.lane)
            && (poll.end == self.time && poll.effect != PollEffect::Leads && self.time > self.floor)
        {
            self.put(poll.start, PathState::Sleeping, Some(SleepEnd::Runtime), no_stack(), None);
        }
    }

    /// Puts the lane's running time and its latest stop on the path, but nothing before `limit`.
    fn step_within(&mut self, limit: u64, task: Option<u32>, may_cross: bool) {
        let lane = self.lane(self.lane);
        let stops = self.earlier_stops(self.lane);
        let since = stops.last().map_or(0, |stop| stop.end).max(limit);
        self.put(since.max(lane.known_until), PathState::Unknown, None, no_stack(), task);
        self.put(since, PathState::Running, None, StackId::empty(StackEnd::NotSampled), task);
        let Some(stop) = stops.last().filter(|stop| stop.end >= limit) else { return };
        self.put(stop.woken.max(limit), PathState::Preempted, None, stop.stack, task);
        let is_at_wake_up = may_cross && self.time == stop.woken && self.time > self.floor;
        let end = match stop.cause {
            Cause::Creator(creator) if is_at_wake_up => return self.lane = creator,
            Cause::Waker(waker) if is_at_wake_up => match self.cross(stops, waker, limit) {
                true => return,
                false => SleepEnd::Runtime,
            },
            Cause::Other(end) => end,
            // The thread was found to be asleep a moment after it had woken another.
            Cause::Creator(_) | Cause::Waker(_) | Cause::Scheduler => SleepEnd::Unexplained,
        };
        self.put(stop.start.max(limit), PathState::Sleeping, Some(end), stop.stack, task);
    }

    /// Crosses from the last of these stops to its waker, unless that is only a runtime at work.
    fn cross(&mut self, stops: &[Stop], waker: u32, limit: u64) -> bool {
        let sleeper = self.lane;
        let is_polling = self.latest_poll(waker).is_some_and(|poll| poll.end >= self.time);
        if self.lane(waker).is_worker && !is_polling && !self.is_passing_on(waker) {
            return false;
        }
        self.lane = waker;
        let start = stops[stops.len() - 1].start.max(limit);
        if !is_polling && was_independent(stops, self.earlier_stops(waker), self.time) {
            while self.time > start.max(self.floor) {
                let before = self.time;
                self.step_within(start, None, false);
                if self.time == before {
                    self.put(start, PathState::Unknown, None, no_stack(), None);
                }
            }
            self.lane = sleeper;
        }
        true
    }

    /// Whether a runtime's thread has just been woken by a thread that is none of that runtime's, as
    /// when a request comes in.
    fn is_passing_on(&mut self, lane: u32) -> bool {
        let last_poll_end = self.latest_poll(lane).map_or(0, |poll| poll.end);
        let stops = self.earlier_stops(lane).iter().rev();
        let mut recent = stops.take_while(|stop| stop.end >= last_poll_end);
        match recent.find(|stop| stop.cause != Cause::Scheduler).map(|stop| stop.cause) {
            Some(Cause::Waker(waker)) => {
                let waker = self.lane(waker);
                waker.thread.pid != self.lane(lane).thread.pid
                    || (waker.polls.is_empty() && !waker.is_worker)
            }
            _ => false,
        }
    }

    /// Whether the lane is in the program's code, and not in its runtime's driver of timers and sockets.
    fn is_in_program(&mut self, lane: u32) -> bool {
        let last_stop_end = self.earlier_stops(lane).last().map_or(0, |stop| stop.end);
        match self.latest_poll(lane) {
            Some(poll) if poll.end >= self.time => true,
            _ if self.lane(lane).is_worker => false,
            _ if self.lane(lane).polls.is_empty() => true,
            Some(poll) if poll.end >= last_stop_end => {
                poll.effect != PollEffect::Beside || self.time - poll.end > LONGEST_RUNTIME_WORK
            }
            _ => self.time.saturating_sub(last_stop_end) > LONGEST_RUNTIME_WORK,
        }
    }

    /// Goes from the start of a task's poll to whatever made the task ready.
    fn leave_turn(&mut self, task: u32, index: usize) {
        let history = &self.history.tasks[task as usize];
        let turn = history.turns[index];
        self.put(turn.ready, PathState::Preempted, None, history.future.name, Some(task));
        match turn.cause {
            _ if self.time <= self.floor => {}
            Cause::Creator(lane) => self.lane = lane,
            Cause::Waker(lane) if self.is_in_program(lane) || self.is_passing_on(lane) => {
                self.lane = lane;
            }
            Cause::Waker(_) => self.idle_since(task, index, SleepEnd::Runtime),
            Cause::Scheduler | Cause::Other(_) => {
                self.idle_since(task, index, SleepEnd::Unexplained)
            }
        }
    }

    /// Goes to the end of the task's poll before the one with that index.
    fn idle_since(&mut self, task: u32, index: usize, end: SleepEnd) {
        let history = &self.history.tasks[task as usize];
        let earlier = history.turns[..index].last();
        // With no earlier poll, the task was idle when the recording began.
        let since = earlier.map_or(0, |turn| turn.end);
        self.put(since, PathState::Sleeping, Some(end), history.future.name, Some(task));
        self.lane = earlier.map_or(self.lane, |turn| turn.lane);
    }
}

fn no_stack() -> StackId {
    StackId::empty(StackEnd::NotRecorded)
}

/// Whether the sleeper's wait, which ends `now` with the last of its stops, was short beside the time for which
/// its waker had not waited for any thread.
fn was_independent(sleeper: &[Stop], waker: &[Stop], now: u64) -> bool {
    let edge = waker.last().and_then(|last| match last.cause {
        Cause::Waker(_) | Cause::Creator(_) => Some(last),
        Cause::Scheduler | Cause::Other(_) => waker[..last.after_edge as usize].last(),
    });
    let since = edge.map_or(0, |stop| stop.woken);
    let Some(last) = sleeper.last().filter(|last| last.start > since) else { return false };
    // A loop such as make's wakes for other things, and waits on.
    let mut waited = 0;
    for stop in sleeper.iter().rev().take(LONGEST_WAIT_LOOP) {
        let is_sleep = stop.woken > stop.start;
        if stop.woken <= since || (is_sleep && stop.stack != last.stack) {
            return true;
        }
        waited += stop.woken - stop.start;
        if waited >= (now - since) / INDEPENDENCE {
            return false;
        }
    }
    // The sleeps that were looked at stand for the earlier ones.
    let oldest = sleeper.len().checked_sub(LONGEST_WAIT_LOOP).map(|index| &sleeper[index]);
    oldest.is_none_or(|oldest| waited < (now - oldest.start) / INDEPENDENCE)
}
