//! When each thread or task was inside the calls or spans that `--during` and `--min-duration` select.

use crate::named::NameMatches;
use crate::polls::{OpenPolls, Poll, Track};
use crate::seen::VisitedRecord;
use crate::selection::Selection;
use crate::slices::{Slice, Slices};
use rustc_hash::FxHashMap;
use std::convert::Infallible;
use tracewright_recording::{Body, Record, Recording, TaskId, Thread};
use tracewright_schema::{EventKind, EventType};

/// A call, a span or a whole run, from its start to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Operation {
    /// The thread on which it ended.
    pub thread: Thread,
    /// The async task in which it began.
    pub task: Option<TaskId>,
    /// When it began.
    pub start: u64,
    /// When it ended.
    pub end: u64,
}

impl Operation {
    /// The time and the track of a call or a span.
    pub fn of<T>(slice: &Slice<T>) -> Self {
        Self { thread: slice.thread, task: slice.task, start: slice.start, end: slice.end_time() }
    }

    /// How long it lasted, in nanoseconds.
    pub fn duration(&self) -> u64 {
        self.end - self.start
    }
}

/// For each track, its selected operations. They are sorted, and do not overlap.
pub(crate) struct DuringRanges(FxHashMap<Track, Vec<Operation>>);

/// Whether such events are entered and later left.
pub(crate) fn has_duration(event_type: &EventType) -> bool {
    matches!(event_type.kind, EventKind::Call | EventKind::Span | EventKind::Syscall)
}

/// Whether system calls are all that have a duration. Among requests, they are only parts of those.
pub(crate) fn has_only_syscalls(recording: &Recording) -> bool {
    let mut kinds = recording.definitions.event_types.iter().map(|it| it.kind);
    !kinds.any(|kind| matches!(kind, EventKind::Call | EventKind::Span))
}

impl DuringRanges {
    /// Reads the whole recording, since a call's duration is known only at its end.
    pub fn find(recording: &Recording, selection: &Selection) -> Self {
        let named = NameMatches::types(recording, &selection.during, has_duration);
        let mut tracks = FxHashMap::<_, Vec<Operation>>::default();
        let mut add = |slice: Slice<()>| {
            if slice.duration >= selection.min_duration.unwrap_or(0)
                && (selection.during.is_empty() || named.has_type(slice.event_type))
            {
                let operations = tracks.entry(Track::of(slice.thread, slice.task)).or_default();
                let mut operation = Operation::of(&slice);
                while let Some(overlapped) = operations.pop_if(|it| it.end >= operation.start) {
                    operation.start = operation.start.min(overlapped.start);
                }
                operations.push(operation);
            }
        };
        let has_syscalls = !selection.during.is_empty() || has_only_syscalls(recording);
        let mut slices = Slices::new(recording, &Selection::default()).with_syscalls(has_syscalls);
        let mut polls = recording.info.has_tasks.then(OpenPolls::default);
        // The main pass reports any damage.
        let Ok(_) = recording.visit(|record| {
            let poll = polls.as_mut().and_then(|polls| polls.follow(record));
            let seen = VisitedRecord { poll: poll.as_ref(), ..VisitedRecord::of(record, None) };
            slices.follow(recording, &seen, |_| (), &mut add);
            Ok::<_, Infallible>(())
        });
        slices.finish(recording.duration()).for_each(add);
        Self(tracks)
    }

    /// All the operations, in no order.
    pub fn operations(&self) -> Vec<Operation> {
        self.0.values().flatten().copied().collect()
    }

    /// Whether the record is inside an operation of its thread, or of the task that is being polled. The
    /// end of a call that began outside one is not, even at the operation's last moment.
    pub fn contains(&self, record: &Record, poll: Option<&Poll>) -> bool {
        let start = match record.body {
            Body::Leave { duration, .. } => record.time.saturating_sub(duration),
            Body::Syscall(call) => record.time.saturating_sub(call.elapsed()),
            _ => record.time,
        };
        let is_inside = |track| {
            self.0.get(&track).is_some_and(|operations| {
                let next = operations.get(operations.partition_point(|it| it.end < record.time));
                next.is_some_and(|it| it.start <= start)
            })
        };
        is_inside(Track::Thread(record.thread))
            || poll.is_some_and(|poll| is_inside(Track::Task(record.thread.pid, poll.task)))
    }
}
