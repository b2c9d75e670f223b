//! Spans and timed calls as slices of time, each with its start and its end.

use crate::open_calls::{OpenCall, OpenCalls, ThreadCalls};
use crate::seen::VisitedRecord;
use crate::selection::Selection;
use std::ops::RangeInclusive;
use tracewright_recording::{Body, EventTypeId, Record, Recording, SyscallEnd, TaskId, Thread};
use tracewright_schema::EventKind;

/// How a span or a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SliceEnd {
    /// It was left in the ordinary way.
    Returned,
    /// It was left by an exception, a panic or a jump.
    Unwound,
    /// Its thread or the recording ended first, or its end was lost.
    Unfinished,
}

impl SliceEnd {
    /// Its spelling in reports and exports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Returned => "returned",
            Self::Unwound => "unwound",
            Self::Unfinished => "unfinished",
        }
    }
}

/// One span or timed call, from its entry to its end.
pub struct Slice<T> {
    /// The thread on which it ended.
    pub thread: Thread,
    /// The async task in which it began, and which it follows from thread to thread.
    pub task: Option<TaskId>,
    /// The span or the function.
    pub event_type: EventTypeId,
    /// When it was entered.
    pub start: u64,
    /// How long it lasted, in nanoseconds.
    pub duration: u64,
    /// How it ended.
    pub end: SliceEnd,
    /// Whether it lies inside each slice on its thread that began before it. A fiber's may not.
    pub is_nested: bool,
    /// What the reader stored at its entry. `None` if that was not seen, or not selected.
    pub entry: Option<T>,
}

impl<T> Slice<T> {
    /// When it ended.
    pub fn end_time(&self) -> u64 {
        self.start.saturating_add(self.duration)
    }
}

struct Open<T> {
    entry: Option<T>,
    task: Option<TaskId>,
    /// Whether it is selected, provided that some part of it is in the selected time.
    is_eligible: bool,
}

/// Turns the records of a pass into slices. They come out as they end, so inner ones are first.
pub struct Slices<T> {
    open: OpenCalls<Open<T>>,
    window: RangeInclusive<u64>,
    has_syscalls: bool,
}

impl<T> Slices<T> {
    /// Starts with the calls that were under way as the file began.
    pub fn new(recording: &Recording, selection: &Selection) -> Self {
        let mut open = OpenCalls::default();
        for (call, pair) in recording.continued_calls() {
            let is_eligible = selection.selects_only_a_window();
            open.of(call.thread()).enter(
                pair.function,
                call.start,
                Open { entry: None, task: None, is_eligible },
            );
        }
        Self { open, window: selection.window(), has_syscalls: false }
    }

    /// Says whether system calls are slices too. The one record of each is its entry and its end.
    pub fn with_syscalls(self, has_syscalls: bool) -> Self {
        Self { has_syscalls, ..self }
    }

    /// Takes every record of a pass. At an entry, `enter` makes what to store, given what was
    /// stored for the enclosing one. `done` gets each selected slice that the record ends.
    #[inline]
    pub fn follow(
        &mut self,
        recording: &Recording,
        seen: &VisitedRecord,
        enter: impl FnOnce(Option<&T>) -> T,
        mut done: impl FnMut(Slice<T>),
    ) {
        let Record { time, thread, .. } = *seen.record;
        let kind = |event_type| recording.definitions.event_type(event_type).kind;
        let task = seen.poll.and_then(|poll| poll.async_task());
        match seen.record.body {
            Body::Event { event_type, .. } => {
                if matches!(kind(event_type), EventKind::Span | EventKind::Call) {
                    let calls = self.open.of(thread);
                    let entry = seen.is_selected.then(|| enter(enclosing(calls, task)));
                    let open = Open { entry, task, is_eligible: seen.is_eligible };
                    calls.enter(event_type, time, open);
                }
            }
            Body::Leave { event_type, duration, unwound, .. } => {
                let start = time.saturating_sub(duration);
                // A long span's start is converted from the cycle counter twice, which need not agree.
                let slack =
                    if kind(event_type) == EventKind::Span { 2 + duration / 1000 } else { 0 };
                let paired = self.open.leave_near(thread, event_type, start, slack);
                let is_nested = paired.as_ref().is_some_and(|it| it.is_nested);
                let task = paired.as_ref().map_or(task, |it| it.data.task);
                let entry = paired.and_then(|it| it.data.entry);
                let began_earlier =
                    seen.is_eligible && (start..=time).contains(self.window.start());
                if entry.is_some() || seen.is_selected || began_earlier {
                    let end = if unwound { SliceEnd::Unwound } else { SliceEnd::Returned };
                    done(Slice {
                        thread,
                        task,
                        event_type,
                        start,
                        duration,
                        end,
                        is_nested,
                        entry,
                    });
                }
            }
            Body::Syscall(call) => {
                let start = time.saturating_sub(call.elapsed());
                let began_earlier =
                    seen.is_eligible && start <= *self.window.end() && time >= *self.window.start();
                if self.has_syscalls && (seen.is_selected || began_earlier) {
                    let outer = enclosing(self.open.of(thread), task);
                    let has_returned =
                        matches!(call.end, SyscallEnd::Returned | SyscallEnd::ReturnedAlone);
                    done(Slice {
                        thread,
                        task,
                        event_type: call.event_type,
                        start,
                        duration: time - start,
                        end: if has_returned { SliceEnd::Returned } else { SliceEnd::Unfinished },
                        is_nested: true,
                        entry: Some(enter(outer)),
                    });
                }
            }
            _ => {
                for calls in self.open.end(seen.record) {
                    abandon(calls, time, *self.window.start()).for_each(&mut done);
                }
            }
        }
    }

    /// Gives the slices that were still open when the recording ended at `time`.
    pub fn finish(mut self, time: u64) -> impl Iterator<Item = Slice<T>> {
        let since = *self.window.start();
        self.open.take(|_| true).into_iter().flat_map(move |calls| abandon(calls, time, since))
    }
}

/// What was stored for the call that a new one is inside. Another task's, which is only pausing, is none such.
#[inline]
fn enclosing<T>(calls: &ThreadCalls<Open<T>, ()>, task: Option<TaskId>) -> Option<&T> {
    calls.innermost().filter(|outer| outer.task.is_none() || outer.task == task)?.entry.as_ref()
}

/// Gives a thread's selected open calls as unfinished slices.
fn abandon<T>(
    calls: ThreadCalls<Open<T>, ()>,
    time: u64,
    since: u64,
) -> impl Iterator<Item = Slice<T>> {
    let thread = calls.thread;
    let time = calls.exit_time.unwrap_or(time);
    let selected = calls.into_open().filter(move |OpenCall { start, data, .. }| {
        data.entry.is_some() || (data.is_eligible && (*start..=time).contains(&since))
    });
    selected.map(move |OpenCall { function, start, data }| Slice {
        thread,
        task: data.task,
        event_type: function,
        start,
        duration: time.saturating_sub(start),
        end: SliceEnd::Unfinished,
        is_nested: true,
        entry: data.entry,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Builder, MAIN, WORKER, enter, leave};

    /// The start, the duration and the end of each slice.
    fn slices(recording: &Recording, selection: &Selection) -> Vec<(u64, u64, SliceEnd)> {
        let mut slices = Slices::new(recording, selection);
        let mut found = Vec::new();
        let Ok(_) = selection.visit(recording, |seen| {
            slices.follow(recording, seen, |_| (), |slice| found.push(slice));
            Ok::<_, std::convert::Infallible>(())
        });
        found.extend(slices.finish(recording.duration()));
        found.into_iter().map(|slice| (slice.start, slice.duration, slice.end)).collect()
    }

    #[test]
    fn a_span_that_is_never_left_ends_with_its_thread() {
        let mut builder = Builder::new();
        let span = builder.event_type("work", EventKind::Span);
        builder.add(10, WORKER, enter(span, None));
        builder.add(25, WORKER, Body::ThreadExit);
        assert_eq!(
            slices(&builder.finish(), &Selection::default()),
            [(10, 15, SliceEnd::Unfinished)]
        );
    }

    #[test]
    fn a_span_is_selected_if_it_overlaps_the_selected_time() {
        let mut builder = Builder::new();
        let span = builder.event_type("work", EventKind::Span);
        for start in [0, 100, 200] {
            builder.add(start, MAIN, enter(span, None));
            builder.add(start + 50, MAIN, leave(span, 50));
        }
        let inside = Selection { since: Some(110), until: Some(120), ..Selection::default() };
        assert_eq!(slices(&builder.finish(), &inside), [(100, 50, SliceEnd::Returned)]);
    }
}
