//! The one place where spawns, wakes and polls become the times at which each task was idle and ready.

use crate::polls::Poll;
use rustc_hash::FxHashMap;
use tracewright_recording::{
    Body, Future, LossSource, Record, StackId, TaskId, TaskKind, TaskStep, Thread,
};

/// What has made a task ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadiedBy {
    /// That thread spawned it.
    Spawner(Thread),
    /// That thread woke it, in a poll or outside one.
    Waker(Thread),
}

/// The time between two polls of a task, or before its first. It is idle, and then ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    /// When the earlier poll ended, or the task was first seen.
    pub start: u64,
    /// When it became ready.
    pub ready: u64,
    /// When it was polled or dropped, or its process ended.
    pub end: u64,
    /// `None` if it was ready as its earlier poll ended, or if the wake was not seen.
    pub readied_by: Option<ReadiedBy>,
}

/// What is known of one task.
pub struct ScheduledTask {
    /// Its process.
    pub pid: u32,
    /// Its id. The scope is 0 if only its spawn was seen.
    pub id: TaskId,
    /// `None` if it was never polled or dropped.
    pub future: Option<Future>,
    /// `None` if it was spawned before the recording, or its spawn cannot be told from another's.
    pub spawn_stack: Option<StackId>,
    /// When its latest poll began.
    poll_start: Option<u64>,
    /// When that ended.
    poll_end: Option<u64>,
    /// The first wake since that began.
    wake: Option<(u64, ReadiedBy)>,
}

impl ScheduledTask {
    /// Ends the pause that the task is in.
    fn take_pause(&mut self, end: u64) -> Pause {
        let wake = self.wake.take();
        // A poll's end is reported after the runtime has let go of the task, so the next may be first.
        let start = match self.poll_start {
            Some(_) => self.poll_end.take().unwrap_or(end),
            None => wake.map_or(end, |(time, _)| time),
        };
        let wake = wake.filter(|&(time, _)| time > start || self.poll_start.is_none());
        let ready = wake.map_or(start, |(time, _)| time);
        Pause { start, ready, end, readied_by: wake.map(|(_, readied_by)| readied_by) }
    }
}

struct Spawn {
    time: u64,
    thread: Thread,
    stack: StackId,
    is_ambiguous: bool,
}

#[derive(Default)]
struct Process {
    indices: FxHashMap<TaskId, usize>,
    /// The spawns whose tasks have not been seen yet, by their numbers.
    spawns: FxHashMap<u64, Spawn>,
}

/// What a record has done to the task with an index.
#[derive(Clone, Copy, Debug)]
pub enum Turn {
    /// A poll has begun, after that pause.
    Began(usize, Pause),
    /// That poll has ended.
    Ended(usize, Poll),
    /// It was dropped after that pause, or was still ready as its process ended.
    Dropped(usize, Pause),
}

/// Follows all of a recording's tasks.
#[derive(Default)]
pub struct Schedule {
    /// Each task, by its index.
    pub tasks: Vec<ScheduledTask>,
    processes: FxHashMap<u32, Process>,
}

impl Schedule {
    /// Takes every record with the poll that it is part of, and tells `turn` what it has done.
    pub fn follow(&mut self, record: &Record, poll: Option<Poll>, mut turn: impl FnMut(Turn)) {
        let Record { time, thread, body } = *record;
        match body {
            Body::Task(step) => self.step(time, thread, step, poll).into_iter().for_each(turn),
            Body::Exit { .. } | Body::Exec(_) => self.end_process(thread.pid, time, &mut turn),
            // A spawn that is pending may have had its first poll in the gap.
            Body::Lost { source: LossSource::Events, .. } => {
                if let Some(process) = self.processes.get_mut(&thread.pid) {
                    process.spawns.clear();
                }
            }
            _ => {}
        }
    }

    /// Ends the processes that outlast the recording.
    pub fn finish(&mut self, time: u64, mut turn: impl FnMut(Turn)) {
        let pids: Vec<_> = self.processes.keys().copied().collect();
        pids.into_iter().for_each(|pid| self.end_process(pid, time, &mut turn));
    }

    /// The index of a task, which is added if it is new.
    pub fn index_of(&mut self, pid: u32, id: TaskId) -> usize {
        let Process { indices, spawns } = self.processes.entry(pid).or_default();
        *indices.entry(id).or_insert_with(|| {
            self.tasks.push(new_task(pid, id, spawns.remove(&id.number)));
            self.tasks.len() - 1
        })
    }

    fn step(
        &mut self,
        time: u64,
        thread: Thread,
        step: TaskStep,
        poll: Option<Poll>,
    ) -> Option<Turn> {
        match step {
            TaskStep::Spawn { number, stack } => {
                let spawns = &mut self.processes.entry(thread.pid).or_default().spawns;
                let spawn = Spawn { time, thread, stack, is_ambiguous: false };
                // Each copy of tokio in a process counts from 1.
                spawns.entry(number).and_modify(|it| it.is_ambiguous = true).or_insert(spawn);
                None
            }
            TaskStep::Wake(id) => self.wake(time, thread, id),
            TaskStep::Yield => self.wake(time, thread, poll?.task),
            TaskStep::WakeBlockOn => None,
            TaskStep::Poll(id, future) | TaskStep::Cancel(id, future) => {
                let index = self.index_of(thread.pid, id);
                let task = &mut self.tasks[index];
                task.future = Some(future);
                let was_woken = task.wake.is_some();
                let pause = task.take_pause(time);
                task.poll_start = Some(time);
                match step {
                    _ if future.kind == TaskKind::Worker => None,
                    TaskStep::Poll(..) => Some(Turn::Began(index, pause)),
                    _ if was_woken => Some(Turn::Dropped(index, pause)),
                    _ => Some(Turn::Dropped(index, Pause { ready: time, ..pause })),
                }
            }
            TaskStep::PollEnd => {
                let poll = poll?;
                let index = self.index_of(thread.pid, poll.task);
                let task = &mut self.tasks[index];
                if task.poll_start == Some(poll.start) {
                    task.poll_end = Some(time);
                }
                Some(Turn::Ended(index, poll))
            }
        }
    }

    fn wake(&mut self, time: u64, thread: Thread, id: TaskId) -> Option<Turn> {
        let index = self.index_of(thread.pid, id);
        self.tasks[index].wake.get_or_insert((time, ReadiedBy::Waker(thread)));
        None
    }

    fn end_process(&mut self, pid: u32, time: u64, turn: &mut impl FnMut(Turn)) {
        let Some(Process { indices, spawns }) = self.processes.remove(&pid) else { return };
        let first_unpolled = self.tasks.len();
        let unpolled = |(number, spawn)| new_task(pid, TaskId { number, scope: 0 }, Some(spawn));
        self.tasks.extend(spawns.into_iter().map(unpolled));
        for index in indices.into_values().chain(first_unpolled..self.tasks.len()) {
            // A task with no wake since its last poll may have finished in that.
            let pause = self.tasks[index].take_pause(time);
            if pause.readied_by.is_some() {
                turn(Turn::Dropped(index, pause));
            }
        }
    }
}

fn new_task(pid: u32, id: TaskId, spawn: Option<Spawn>) -> ScheduledTask {
    let spawn = spawn.filter(|spawn| !spawn.is_ambiguous);
    ScheduledTask {
        pid,
        id,
        future: None,
        spawn_stack: spawn.as_ref().map(|spawn| spawn.stack),
        poll_start: None,
        poll_end: None,
        wake: spawn.map(|spawn| (spawn.time, ReadiedBy::Spawner(spawn.thread))),
    }
}
