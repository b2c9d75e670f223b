//! When each thread was inside the calls or spans that `--during` names.

use crate::{Glob, Named, Seen, Selection, Slice, Slices};
use rustc_hash::FxHashMap;
use std::convert::Infallible;
use tracewright_recording::{Body, Record, Recording, Thread};
use tracewright_schema::{EventKind, EventType};

/// For each thread: first and last moments, sorted and apart.
pub(crate) struct Stretches(FxHashMap<Thread, Vec<(u64, u64)>>);

pub(crate) fn lasts(event_type: &EventType) -> bool {
    matches!(event_type.kind, EventKind::Call | EventKind::Span)
}

impl Stretches {
    pub fn find(recording: &Recording, names: &[Glob], min_duration: u64) -> Self {
        let named = Named::types(recording, names, lasts);
        let mut threads = FxHashMap::<_, Vec<(u64, u64)>>::default();
        let mut add = |slice: Slice<()>| {
            if slice.duration >= min_duration
                && (names.is_empty() || named.has_type(slice.event_type))
            {
                let (stretches, mut start) =
                    (threads.entry(slice.thread).or_default(), slice.start);
                while let Some((inner, _)) = stretches.pop_if(|(_, end)| *end >= start) {
                    start = start.min(inner);
                }
                stretches.push((start, slice.end_time()));
            }
        };
        let mut slices = Slices::new(recording, &Selection::default());
        let Ok(_damage_that_the_next_pass_reports) = recording.visit(|record| {
            slices.follow(recording, &Seen::of(record, None), |_| (), &mut add);
            Ok::<_, Infallible>(())
        });
        slices.finish(recording.duration()).for_each(add);
        Self(threads)
    }

    /// The end of a call that began outside is no part of them, even at their last moment.
    pub fn hold(&self, record: &Record) -> bool {
        let start = match record.body {
            Body::Leave { duration, .. } => record.time.saturating_sub(duration),
            _ => record.time,
        };
        self.0.get(&record.thread).is_some_and(|stretches| {
            let next = stretches.get(stretches.partition_point(|&(_, end)| end < record.time));
            next.is_some_and(|&(first, _)| first <= start)
        })
    }
}
