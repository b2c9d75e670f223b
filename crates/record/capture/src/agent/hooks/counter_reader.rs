//! Reads the threads' counters, and frees the pages of those that have ended.

use crate::agent::inner_ids::InnerIds;
use crate::agent::thread_ids;
use crate::agent::timeline::Timeline;
use crate::sink::Sink;
use rustc_hash::FxHashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use tracewright_channel::counters::{Counters, PAGE, PAGES, PAIRS};
use tracewright_recording::{Body, PairId, Record, Thread};

/// Pages are freed after this many more have been taken.
const SWEEP_INTERVAL: u64 = 512;

/// Turns the call counts in shared memory into records.
pub struct CounterReader {
    ids: InnerIds,
    /// The one process whose counts are wanted, if not all are.
    pub only_pids: Option<Vec<u32>>,
    /// What has been written of each counter that is still in use, by its address.
    written: FxHashMap<usize, u64>,
    pages_kept: u64,
}

impl CounterReader {
    pub fn new(ids: InnerIds) -> Self {
        Self { ids, only_pids: None, written: FxHashMap::default(), pages_kept: 0 }
    }

    /// A count's time is when its thread took the page, since the calls have no times of their own.
    pub fn run(
        &mut self,
        counters: &Counters,
        is_all: bool,
        timeline: &mut Timeline,
        sink: &mut Sink,
        mut pair_of: impl FnMut(u32, &mut Sink) -> Option<PairId>,
    ) {
        if !is_all && counters.next_page.load(Relaxed) < self.pages_kept + SWEEP_INTERVAL {
            return;
        }
        let mut found = Vec::new();
        let mut gather = |cells: &[AtomicU64], first: usize, time, thread, is_last: bool| {
            for (number, cell) in
                (first as u32..).zip(cells).filter(|(_, cell)| cell.load(Relaxed) != 0)
            {
                let total = cell.load(Relaxed);
                let key = cell.as_ptr().addr();
                let before = if is_last {
                    self.written.remove(&key)
                } else {
                    self.written.insert(key, total)
                };
                found.push((time, thread, number, total.saturating_sub(before.unwrap_or(0))));
            }
        };
        self.pages_kept = 0;
        let used = (counters.pages_used.load(Relaxed) as usize).min(PAGES);
        for (page, page_owner) in counters.pages.iter().zip(&counters.page_owners).take(used) {
            let Some(thread) =
                Some(page_owner.owner.load(Acquire)).filter(|&it| it != 0).map(thread_ids::owner)
            else {
                continue;
            };
            let (thread, is_foreign) = match page_owner.is_foreign.load(Relaxed) {
                0 => (thread, false),
                _ => self.ids.thread(thread),
            };
            let has_ended = !is_foreign && thread_ids::has_ended(thread);
            if let number @ ..PAGE = page_owner.number.load(Relaxed) as usize
                && (is_all || has_ended)
                && self.only_pids.as_ref().is_none_or(|pids| pids.contains(&thread.pid))
            {
                gather(
                    page,
                    number * PAGE,
                    timeline.time(page_owner.stamp.load(Relaxed)),
                    thread,
                    has_ended,
                );
            }
            if has_ended {
                page.iter().for_each(|cell| cell.store(0, Relaxed));
                page_owner.owner.store(0, Release);
            }
            self.pages_kept += u64::from(!has_ended);
        }
        counters.next_page.store(0, Relaxed);
        if is_all {
            let pairs = (counters.last_pair.load(Relaxed) as usize + 1).min(PAIRS);
            gather(&counters.shared[..pairs], 0, timeline.time(u64::MAX), Thread::default(), false);
        }
        found.sort_unstable();
        for (time, thread, number, count) in found.into_iter().filter(|&(.., count)| count > 0) {
            if let Some(pair) = pair_of(number, sink) {
                sink.writer.record(&Record { time, thread, body: Body::Calls { pair, count } });
            }
        }
    }
}
