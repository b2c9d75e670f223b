//! When each thread was inside the calls or spans that `--during` and `--min-duration` select.

use crate::named::NameMatches;
use crate::seen::VisitedRecord;
use crate::selection::Selection;
use crate::slices::{Slice, Slices};
use rustc_hash::FxHashMap;
use std::convert::Infallible;
use std::ops::RangeInclusive;
use tracewright_recording::{Body, Record, Recording, Thread};
use tracewright_schema::{EventKind, EventType};

/// For each thread, its selected ranges of time. They are sorted, and do not overlap.
pub(crate) struct DuringRanges(FxHashMap<Thread, Vec<RangeInclusive<u64>>>);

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
        let mut threads = FxHashMap::<_, Vec<RangeInclusive<u64>>>::default();
        let mut add = |slice: Slice<()>| {
            if slice.duration >= selection.min_duration.unwrap_or(0)
                && (selection.during.is_empty() || named.has_type(slice.event_type))
            {
                let ranges = threads.entry(slice.thread).or_default();
                let mut start = slice.start;
                while let Some(overlapped) = ranges.pop_if(|range| *range.end() >= start) {
                    start = start.min(*overlapped.start());
                }
                ranges.push(start..=slice.end_time());
            }
        };
        let has_syscalls = !selection.during.is_empty() || has_only_syscalls(recording);
        let mut slices = Slices::new(recording, &Selection::default()).with_syscalls(has_syscalls);
        // The main pass reports any damage.
        let Ok(_) = recording.visit(|record| {
            slices.follow(recording, &VisitedRecord::of(record, None), |_| (), &mut add);
            Ok::<_, Infallible>(())
        });
        slices.finish(recording.duration()).for_each(add);
        Self(threads)
    }

    /// Whether the record is inside a range. The end of a call that began outside one is not, even
    /// at the range's last moment.
    pub fn contains(&self, record: &Record) -> bool {
        let start = match record.body {
            Body::Leave { duration, .. } => record.time.saturating_sub(duration),
            Body::Syscall(call) => record.time.saturating_sub(call.elapsed()),
            _ => record.time,
        };
        self.0.get(&record.thread).is_some_and(|ranges| {
            let next = ranges.get(ranges.partition_point(|range| *range.end() < record.time));
            next.is_some_and(|range| *range.start() <= start)
        })
    }
}
