//! Pairs the entries of spans and timed calls with their ends, for whatever shows each as a bar.

use crate::Seen;
use rustc_hash::FxHashMap;
use tracewright_recording::{Body, EventTypeId, LossSource, Recording, Thread};
use tracewright_schema::EventKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    event_type: EventTypeId,
    start: u64,
    entry: Option<T>,
}

/// Slices come out as they end, so inner ones are first.
pub struct Slices<T> {
    /// By pid, and then by tid; outermost first.
    open: FxHashMap<u32, FxHashMap<u32, Vec<Open<T>>>>,
}

impl<T> Default for Slices<T> {
    fn default() -> Self {
        Self { open: FxHashMap::default() }
    }
}

/// A long span's start is converted from the cycle counter twice, which need not agree.
fn position<T>(open: &[Open<T>], event_type: EventTypeId, start: u64, slack: u64) -> Option<usize> {
    let alike = || open.iter().enumerate().rev().filter(|(_, it)| it.event_type == event_type);
    let nearest = || alike().min_by_key(|(_, it)| it.start.abs_diff(start));
    let found = alike().find(|(_, it)| it.start == start).or_else(nearest);
    found.filter(|(_, it)| it.start.abs_diff(start) <= slack).map(|(index, _)| index)
}

impl<T> Slices<T> {
    /// Takes every record. `enter` is given what was made of the entry around this one.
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
            Body::Event { event_type, .. }
                if matches!(kind(event_type), EventKind::Span | EventKind::Call) =>
            {
                let open = self.open.entry(thread.pid).or_default().entry(thread.tid).or_default();
                let outer = open.last().and_then(|outer| outer.entry.as_ref());
                let entry = seen.is_selected.then(|| enter(outer));
                open.push(Open { event_type, start: time, entry });
            }
            Body::Leave { event_type, duration, unwound, .. } => {
                let start = time.saturating_sub(duration);
                let slack =
                    if kind(event_type) == EventKind::Span { 2 + duration / 1000 } else { 0 };
                let (entry, is_nested) = self.take(thread, event_type, start, slack);
                if entry.is_some() || seen.is_selected {
                    let end = if unwound { SliceEnd::Unwound } else { SliceEnd::Returned };
                    done(Slice { thread, event_type, start, duration, end, is_nested, entry });
                }
            }
            Body::ThreadExit | Body::Lost { source: LossSource::Events, .. } => {
                let open = self.open.get_mut(&thread.pid).and_then(|it| it.remove(&thread.tid));
                abandon(thread, open.unwrap_or_default(), time).for_each(done);
            }
            Body::Exit { .. } | Body::Exec(_) => {
                for (tid, open) in self.open.remove(&thread.pid).into_iter().flatten() {
                    abandon(Thread { tid, ..thread }, open, time).for_each(&mut done);
                }
            }
            _ => {}
        }
    }

    fn take(
        &mut self,
        thread: Thread,
        event_type: EventTypeId,
        start: u64,
        slack: u64,
    ) -> (Option<T>, bool) {
        let Some(process) = self.open.get_mut(&thread.pid) else { return (None, false) };
        if let Some(open) = process.get_mut(&thread.tid)
            && let Some(index) = position(open, event_type, start, slack)
        {
            let entry = open.remove(index).entry;
            return (entry, index == open.len() && open.last().is_none_or(|it| it.start < start));
        }
        // A fiber may have moved to this thread.
        let elsewhere = |open: &mut Vec<Open<T>>| {
            position(open, event_type, start, 0).map(|index| open.remove(index).entry)
        };
        (process.values_mut().find_map(elsewhere).flatten(), false)
    }

    /// Those that were still open when the recording ended.
    pub fn finish(self, time: u64) -> impl Iterator<Item = Slice<T>> {
        self.open.into_iter().flat_map(move |(pid, threads)| {
            threads
                .into_iter()
                .flat_map(move |(tid, open)| abandon(Thread { pid, tid }, open, time))
        })
    }
}

fn abandon<T>(thread: Thread, open: Vec<Open<T>>, time: u64) -> impl Iterator<Item = Slice<T>> {
    let selected = open.into_iter().rev().filter(|it| it.entry.is_some());
    selected.map(move |Open { event_type, start, entry }| Slice {
        thread,
        event_type,
        start,
        duration: time.saturating_sub(start),
        end: SliceEnd::Unfinished,
        is_nested: true,
        entry,
    })
}
