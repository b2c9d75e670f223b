//! The longest calls and spans.

use crate::Seen;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use tracewright_recording::{Body, EventTypeId, Thread};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlowCall {
    pub duration: Reverse<u64>,
    pub start: u64,
    pub thread: Thread,
    pub event_type: EventTypeId,
    pub unwound: bool,
}

pub struct Slowest {
    most: usize,
    min_duration: u64,
    calls: Vec<SlowCall>,
    pub count: u64,
    /// For each thread, each sample's time and the weight of all up to it.
    samples: FxHashMap<Thread, Vec<(u64, u64)>>,
}

impl Slowest {
    pub fn new(most: usize, min_duration: u64) -> Self {
        Self { most, min_duration, calls: Vec::new(), count: 0, samples: FxHashMap::default() }
    }

    #[inline]
    pub fn add(&mut self, &Seen { record, is_selected, .. }: &Seen) {
        match record.body {
            Body::Leave { event_type, duration, unwound, .. }
                if is_selected && duration >= self.min_duration =>
            {
                let (start, thread) = (record.time.saturating_sub(duration), record.thread);
                self.calls.push(SlowCall {
                    duration: Reverse(duration),
                    start,
                    thread,
                    event_type,
                    unwound,
                });
                self.count += 1;
                if self.calls.len() / 2 > self.most.max(1024) {
                    self.calls.select_nth_unstable(self.most);
                    self.calls.truncate(self.most);
                }
            }
            Body::Sample { weight, .. } => {
                let samples = self.samples.entry(record.thread).or_default();
                samples.push((
                    record.time,
                    samples.last().map_or(0, |last| last.1).saturating_add(weight),
                ));
            }
            _ => {}
        }
    }

    /// Longest first, each with the time of the samples in it.
    pub fn into_ranked(mut self) -> impl Iterator<Item = (SlowCall, u64)> {
        self.calls.sort_unstable();
        self.calls.into_iter().take(self.most).map(move |call| {
            let samples = self.samples.get(&call.thread).map_or(&[][..], Vec::as_slice);
            let up_to = |time| {
                samples[..samples.partition_point(|it| it.0 <= time)].last().map_or(0, |it| it.1)
            };
            (call, (up_to(call.start + call.duration.0) - up_to(call.start)).min(call.duration.0))
        })
    }
}
