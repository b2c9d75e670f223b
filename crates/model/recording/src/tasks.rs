//! What a recording says about async tasks.

use crate::stored_enum::stored_enum;
use crate::wire::{Decoded, Input, Put, UNDEFINED};
use crate::{Definitions, Recording, StackId};

/// One task of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    /// The id that its runtime has given it, which the program can print too.
    pub number: u64,
    /// It tells apart the copies of tokio in one process, each of which counts from 1.
    pub scope: u64,
}

stored_enum! {
    /// How a task is meant to use its thread.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub enum TaskKind {
        /// It shares a worker with others, so each poll has to be short.
        Async = 0,
        /// It has a thread to itself, as after `spawn_blocking`.
        Blocking = 1,
        /// It is the loop of one of the runtime's workers, and so none of the program's.
        Worker = 2,
    }
}

impl TaskKind {
    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Async => "async",
            Self::Blocking => "blocking",
            Self::Worker => "worker",
        }
    }
}

/// What a task runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Future {
    /// A stack of one frame, which is named after the future's type.
    pub name: StackId,
    /// Whether it may block.
    pub kind: TaskKind,
}

impl Recording {
    /// The name of a future's type, from its stack of one frame.
    pub fn future_name(&self, name: StackId) -> Option<&str> {
        self.locations(name).next().map(|(_, at)| self.names.function_name(at.function))
    }
}

/// Something that a thread has done with a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskStep {
    /// It made a task, which is ready at once.
    Spawn {
        /// As in [`TaskId`].
        number: u64,
        /// Where it did so.
        stack: StackId,
    },
    /// It began to poll one.
    Poll(TaskId, Future),
    /// Its innermost poll returned.
    PollEnd,
    /// It woke one that has not finished.
    Wake(TaskId),
    /// The task that it is polling is about to yield, and so stays ready.
    Yield,
    /// It woke the future of a `block_on`, which is no task.
    WakeBlockOn,
    /// It dropped one that had not finished, after an abort or at its runtime's end.
    Cancel(TaskId, Future),
}

/// The second tags of these steps.
pub(crate) const FIRST_TAG: u64 = SPAWN;
const SPAWN: u64 = 10;
const POLL: u64 = 11;
const POLL_END: u64 = 12;
const WAKE: u64 = 13;
const YIELD: u64 = 14;
const WAKE_BLOCK_ON: u64 = 15;
const CANCEL: u64 = 16;

impl TaskStep {
    /// What `print` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Spawn { .. } => "spawn",
            Self::Poll(..) => "poll",
            Self::PollEnd => "poll_end",
            Self::Wake(_) => "wake",
            Self::Yield => "yield",
            Self::WakeBlockOn => "wake_block_on",
            Self::Cancel(..) => "cancel",
        }
    }

    /// The number of the task that it is about, if it names one.
    pub fn number(self) -> Option<u64> {
        match self {
            Self::Spawn { number, .. } => Some(number),
            Self::Poll(task, _) | Self::Wake(task) | Self::Cancel(task, _) => Some(task.number),
            Self::PollEnd | Self::Yield | Self::WakeBlockOn => None,
        }
    }

    /// What that task runs, if it says.
    pub fn future(self) -> Option<Future> {
        if let Self::Poll(_, future) | Self::Cancel(_, future) = self { Some(future) } else { None }
    }

    #[inline]
    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        let mut put = |numbers: &[u64]| numbers.iter().for_each(|&it| out.put_varint(it));
        let with_future = |tag, task: TaskId, Future { name, kind }| {
            [tag, task.number, task.scope, name.0.into(), kind.number().into()]
        };
        match self {
            Self::Spawn { number, stack } => put(&[SPAWN, number, stack.0.into()]),
            Self::Poll(task, future) => put(&with_future(POLL, task, future)),
            Self::PollEnd => put(&[POLL_END]),
            Self::Wake(task) => put(&[WAKE, task.number, task.scope]),
            Self::Yield => put(&[YIELD]),
            Self::WakeBlockOn => put(&[WAKE_BLOCK_ON]),
            Self::Cancel(task, future) => put(&with_future(CANCEL, task, future)),
        }
    }

    pub(crate) fn decode(tag: u64, input: &mut Input, defined: &Definitions) -> Decoded<Self> {
        let stack = |input: &mut Input| input.index(defined.stacks.count()).map(StackId);
        let task = |input: &mut Input| -> Decoded<_> {
            Ok(TaskId { number: input.varint()?, scope: input.varint()? })
        };
        let future = |input: &mut Input| -> Decoded<_> {
            Ok(Future { name: stack(input)?, kind: input.variant(TaskKind::from_number)? })
        };
        Ok(match tag {
            SPAWN => Self::Spawn { number: input.varint()?, stack: stack(input)? },
            POLL => Self::Poll(task(input)?, future(input)?),
            POLL_END => Self::PollEnd,
            WAKE => Self::Wake(task(input)?),
            YIELD => Self::Yield,
            WAKE_BLOCK_ON => Self::WakeBlockOn,
            CANCEL => Self::Cancel(task(input)?, future(input)?),
            _ => return Err(UNDEFINED),
        })
    }
}
