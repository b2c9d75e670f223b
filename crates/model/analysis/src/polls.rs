//! Which async task each thread is polling, as records go by.

use rustc_hash::FxHashMap;
use tracewright_recording::{Body, Future, LossSource, Record, TaskId, TaskKind, TaskStep, Thread};

/// What runs a piece of work from its start to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Track {
    /// A thread of a traced process.
    Thread(Thread),
    /// An async task of the process with this pid, on whichever thread polls it.
    Task(u32, TaskId),
}

impl Track {
    /// The task if there is one, and otherwise the thread.
    pub fn of(thread: Thread, task: Option<TaskId>) -> Self {
        task.map_or(Self::Thread(thread), |task| Self::Task(thread.pid, task))
    }
}

/// A poll that is under way.
#[derive(Clone, Copy, Debug)]
pub struct Poll {
    /// The task, which is in the polling thread's process.
    pub task: TaskId,
    /// What the task runs.
    pub future: Future,
    /// When the poll began.
    pub start: u64,
}

impl Poll {
    /// The task, unless it keeps its thread from its start to its end.
    pub fn async_task(&self) -> Option<TaskId> {
        (self.future.kind == TaskKind::Async).then_some(self.task)
    }
}

/// Each thread's open polls, outermost first. They nest where a task runs a `block_on` or a `LocalSet`.
#[derive(Default)]
pub(crate) struct OpenPolls(FxHashMap<Thread, Vec<Poll>>);

impl OpenPolls {
    /// Takes every record, and gives the poll that it is part of. A worker's own loop counts as none.
    pub fn follow(&mut self, &Record { time, thread, body }: &Record) -> Option<Poll> {
        let poll = match body {
            Body::Task(TaskStep::Poll(task, future)) => {
                let poll = Poll { task, future, start: time };
                self.0.entry(thread).or_default().push(poll);
                Some(poll)
            }
            Body::Task(TaskStep::PollEnd) => self.0.get_mut(&thread)?.pop(),
            Body::Fork { .. }
            | Body::Exec(_)
            | Body::ThreadExit
            | Body::Lost { source: LossSource::Events, .. } => {
                self.0.remove(&thread);
                None
            }
            _ => return self.innermost(thread),
        };
        poll.filter(is_the_programs)
    }

    /// The poll that the thread is in.
    pub fn innermost(&self, thread: Thread) -> Option<Poll> {
        self.0.get(&thread)?.last().copied().filter(is_the_programs)
    }
}

fn is_the_programs(poll: &Poll) -> bool {
    poll.future.kind != TaskKind::Worker
}
