//! Pairs the entries of spans and timed calls with their ends, for whatever shows each as a bar.

use crate::open_calls::{OpenCall, OpenCalls, ThreadCalls};
use crate::{Seen, Selection};
use std::ops::RangeInclusive;
use tracewright_recording::{Body, EventTypeId, Recording, Thread};
use tracewright_schema::EventKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SliceEnd {
    Returned,
    /// By an exception, a panic or a jump.
    Unwound,
    /// Its thread or the recording ended first, or its end was lost.
    Unfinished,
}

impl SliceEnd {
    pub fn name(self) -> &'static str {
        ["returned", "unwound", "unfinished"][self as usize]
    }
}

pub struct Slice<T> {
    pub thread: Thread,
    pub event_type: EventTypeId,
    pub start: u64,
    pub duration: u64,
    pub end: SliceEnd,
    /// It lies inside each one on its thread that began before it, which a fiber's may not.
    pub is_nested: bool,
    /// What was made of its entry, if that was seen and selected.
    pub entry: Option<T>,
}

impl<T> Slice<T> {
    pub fn end_time(&self) -> u64 {
        self.start.saturating_add(self.duration)
    }
}

struct Open<T> {
    entry: Option<T>,
    /// It is selected if any part of it is in the selected time.
    is_eligible: bool,
}

/// Slices come out as they end, so inner ones are first.
pub struct Slices<T> {
    /// With the time at which each thread ended, if it has.
    open: OpenCalls<Open<T>, Option<u64>>,
    window: RangeInclusive<u64>,
}

impl<T> Slices<T> {
    pub fn new(recording: &Recording, selection: &Selection) -> Self {
        let mut open = OpenCalls::default();
        for (call, pair) in recording.continued_calls() {
            let is_eligible = selection.selects_all_but_a_window();
            open.of(call.thread()).enter(
                pair.function,
                call.start,
                Open { entry: None, is_eligible },
            );
        }
        Self { open, window: selection.window() }
    }

    /// Takes every record. `enter` is given what was made of the entry around this one.
    #[inline]
    pub fn follow(
        &mut self,
        recording: &Recording,
        seen: &Seen,
        enter: impl FnOnce(Option<&T>) -> T,
        mut done: impl FnMut(Slice<T>),
    ) {
        let (time, thread) = (seen.record.time, seen.record.thread);
        let kind = |event_type| recording.definitions.event_type(event_type).kind;
        match seen.record.body {
            Body::Event { event_type, .. } => {
                if matches!(kind(event_type), EventKind::Span | EventKind::Call) {
                    let calls = self.open.of(thread);
                    let outer = calls.innermost().and_then(|outer| outer.entry.as_ref());
                    let entry = seen.is_selected.then(|| enter(outer));
                    calls.enter(event_type, time, Open { entry, is_eligible: seen.is_eligible });
                }
            }
            Body::Leave { event_type, duration, unwound, .. } => {
                let start = time.saturating_sub(duration);
                // A long span's start is converted from the cycle counter twice, which need not agree.
                let slack =
                    if kind(event_type) == EventKind::Span { 2 + duration / 1000 } else { 0 };
                let (open, is_nested) =
                    self.open.leave_near(thread, event_type, start, slack).unzip();
                let (entry, is_nested) = (open.and_then(|it| it.entry), is_nested == Some(true));
                let is_around = seen.is_eligible && (start..=time).contains(self.window.start());
                if entry.is_some() || seen.is_selected || is_around {
                    let end = if unwound { SliceEnd::Unwound } else { SliceEnd::Returned };
                    done(Slice { thread, event_type, start, duration, end, is_nested, entry });
                }
            }
            Body::ThreadExit if self.open.leaves_orphans(seen.record) => {
                self.open.of(thread).state = Some(time)
            }
            // It may have the id of one that has ended.
            Body::Fork { .. } => {
                abandon(self.open.take_thread(thread), time, *self.window.start()).for_each(done)
            }
            _ => {
                for calls in self.open.end(seen.record) {
                    abandon(calls, time, *self.window.start()).for_each(&mut done);
                }
            }
        }
    }

    /// Those that were still open when the recording ended.
    pub fn finish(mut self, time: u64) -> impl Iterator<Item = Slice<T>> {
        let since = *self.window.start();
        self.open.take(|_| true).into_iter().flat_map(move |calls| abandon(calls, time, since))
    }
}

fn abandon<T>(
    calls: ThreadCalls<Open<T>, Option<u64>>,
    time: u64,
    since: u64,
) -> impl Iterator<Item = Slice<T>> {
    let (thread, time) = (calls.thread, calls.state.unwrap_or(time));
    let selected = calls.into_open().filter(move |OpenCall { start, about, .. }| {
        about.entry.is_some() || (about.is_eligible && (*start..=time).contains(&since))
    });
    selected.map(move |OpenCall { function, start, about }| Slice {
        thread,
        event_type: function,
        start,
        duration: time.saturating_sub(start),
        end: SliceEnd::Unfinished,
        is_nested: true,
        entry: about.entry,
    })
}
