//! When each thread and each task ran, what it waited for, and who ended each wait.

use crate::charge::{Charge, ChargeKind};
use crate::during::Operation;
use crate::polls::Track;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracewright_recording::{Future, StackId, TaskId, Thread};

/// What the path was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PathState {
    /// A thread was on a CPU.
    Running,
    /// A thread was asleep or a task idle, and no thread of the recording ended that.
    Sleeping,
    /// A thread was ready without a CPU, or a task without a worker.
    Preempted,
    /// The records that would tell are missing.
    Unknown,
}

impl PathState {
    /// Every state, in the order of their numbers.
    pub const ALL: [Self; 4] = [Self::Running, Self::Sleeping, Self::Preempted, Self::Unknown];

    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Sleeping => "sleeping",
            Self::Preempted => "preempted",
            Self::Unknown => "unknown",
        }
    }
}

/// What has ended a sleep that is on the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SleepEnd {
    /// A timer, a disk or the network.
    Interrupt,
    /// A process that was not recorded, or one of the kernel's threads.
    Outside,
    /// An async runtime, for a timer or for input from no thread of the recording.
    Runtime,
    /// It is not known, so the path may really lead elsewhere.
    Unexplained,
}

impl SleepEnd {
    /// What reports call it.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Interrupt => Some("interrupt"),
            Self::Outside => Some("outside"),
            Self::Runtime => Some("runtime"),
            Self::Unexplained => None,
        }
    }
}

/// Some of the path's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The thread. For a task's pause, it is the one that polled the task next.
    pub thread: Thread,
    /// The task, if it is one's.
    pub task: Option<(TaskId, Future)>,
    /// What was going on.
    pub state: PathState,
    /// `None` unless the state is sleeping.
    pub sleep_end: Option<SleepEnd>,
    /// Where. A task's pause has the one frame that names its future.
    pub stack: StackId,
    /// When it began. That is `end` for a sample.
    pub start: u64,
    /// When it ended.
    pub end: u64,
    /// How much of the path it stands for, in nanoseconds.
    pub time: u64,
}

impl Piece {
    /// Whether it is the share of running time that one sample stands for.
    pub fn is_sample(&self) -> bool {
        self.start == self.end
    }

    /// Its time as a charge, by which every view of stacks can show it.
    pub fn charge(&self) -> Charge {
        let kind = ChargeKind::Critical(self.state);
        let at_end = Charge::instant(kind, self.thread, Some(self.stack), self.time, self.end);
        Charge { start: self.start, ..at_end }
    }
}

/// Why a thread could run again. Lanes are indices into [`History::lanes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// It had only been preempted.
    Scheduler,
    /// That lane's thread woke it.
    Waker(u32),
    /// That lane's thread made it.
    Creator(u32),
    /// No thread is known to have.
    Other(SleepEnd),
}

/// A time off a CPU: asleep from `start`, and ready from `woken` to `end`.
#[derive(Clone, Copy)]
pub(super) struct Stop {
    pub start: u64,
    pub woken: u64,
    pub end: u64,
    pub stack: StackId,
    pub cause: Cause,
    /// One more than the index of the latest earlier stop that a thread ended, or 0.
    pub after_edge: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub time: u64,
    pub weight: u64,
    pub stack: StackId,
}

/// What a poll means to the future of a `block_on` on the same thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PollEffect {
    /// That future was waiting for something else.
    Beside,
    /// It was ready, and had to wait for its turn.
    Delays,
    /// The poll woke it, or is one that a thread has to itself.
    Leads,
}

/// A poll, or a part of one between the polls nested in it.
#[derive(Clone, Copy)]
pub(super) struct PollPart {
    pub start: u64,
    pub end: u64,
    pub task: u32,
    /// The index of the task's turn that begins here. `None` for a later part.
    pub turn: Option<u32>,
    pub effect: PollEffect,
}

/// One thread. Each list is in order of time.
#[derive(Default)]
pub(super) struct Lane {
    pub thread: Thread,
    pub stops: Vec<Stop>,
    pub samples: Vec<Sample>,
    pub polls: Vec<PollPart>,
    /// Whether all that it does outside polls is its runtime's.
    pub is_worker: bool,
    /// A sleep is recorded at its end, so after this the thread may have been asleep or not.
    pub known_until: u64,
}

/// One poll of a task, with the pause before it.
#[derive(Clone, Copy)]
pub(super) struct TaskTurn {
    pub ready: u64,
    pub start: u64,
    pub end: u64,
    pub lane: u32,
    /// What made it ready. It is `Scheduler` if it had stayed so.
    pub cause: Cause,
}

pub(super) struct TaskHistory {
    pub id: TaskId,
    pub future: Future,
    pub turns: Vec<TaskTurn>,
}

/// All of a recording that a critical path can lead through.
#[derive(Default)]
pub struct History {
    pub(super) lanes: Vec<Lane>,
    pub(super) lane_indices: FxHashMap<Thread, u32>,
    pub(super) tasks: Vec<TaskHistory>,
    pub(super) task_indices: FxHashMap<Track, u32>,
    /// When records were lost. They are sorted, and do not overlap.
    pub(super) gaps: Vec<Range<u64>>,
    /// The nanoseconds of CPU time between samples, or 0.
    pub(super) period: u64,
    pub(super) has_stops: bool,
    /// The launched program from its start to its exit, or the first process that was attached to.
    pub run: Option<Operation>,
}

impl History {
    /// Whether records may be missing from any part of this time.
    pub(super) fn has_gap(&self, Range { start, end }: Range<u64>) -> bool {
        let next = self.gaps.get(self.gaps.partition_point(|gap| gap.end <= start));
        next.is_some_and(|gap| gap.start < end)
    }
}

/// Counts the items at the start of a sorted list that pass a test. It is quick if `hint`, which
/// gets the result, is a little more than that, as it is on a walk back in time.
#[inline]
pub(super) fn count_passing<T>(
    items: &[T],
    hint: &mut usize,
    passes: impl Fn(&T) -> bool,
) -> usize {
    let mut high = (*hint).min(items.len());
    let mut low = high;
    if items.get(high).is_some_and(&passes) {
        high = items.len();
    } else {
        let mut stride = 1;
        while low > 0 && !passes(&items[low - 1]) {
            high = low - 1;
            low = low.saturating_sub(stride);
            stride *= 2;
        }
    }
    *hint = low + items[low..high].partition_point(passes);
    *hint
}
