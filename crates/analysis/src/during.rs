//! When each thread was inside the calls or spans that `--during` names.

use crate::Glob;
use rustc_hash::FxHashMap;
use std::convert::Infallible;
use tracewright_recording::{Body, Record, Recording, Thread};

/// For each thread: first and last moments, sorted and apart.
pub(crate) struct Stretches(FxHashMap<Thread, Vec<(u64, u64)>>);

impl Stretches {
    pub fn find(recording: &Recording, names: &[Glob], min_duration: u64) -> Self {
        let types = recording.definitions.event_types.iter();
        let is_named =
            |name| names.is_empty() || names.iter().any(|glob| glob.matches_function(name));
        let wanted: Vec<_> = types.map(|it| is_named(&it.name)).collect();
        let mut threads = FxHashMap::<_, Vec<(u64, u64)>>::default();
        let Ok(_damage_that_the_next_pass_reports) = recording.visit(|record| {
            if let Body::Leave { event_type, duration, .. } = record.body
                && wanted[event_type.0 as usize]
                && duration >= min_duration
            {
                let (stretches, mut start) = (
                    threads.entry(record.thread).or_default(),
                    record.time.saturating_sub(duration),
                );
                while let Some((inner, _)) = stretches.pop_if(|(_, end)| *end >= start) {
                    start = start.min(inner);
                }
                stretches.push((start, record.time));
            }
            Ok::<_, Infallible>(())
        });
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
