//! A thread born while we attach may have inherited an event and been given one of its own too.
//! Nothing tells which, so each ring keeps only one event's records for each thread.

use rustc_hash::FxHashMap;
use tracewright_ingest::{KernelRecord, Kind};

/// Twin events fire together, so one that has been quiet for longer than this was on an earlier
/// thread with the same id, or the thread slept. Either way, any event may take its place.
const MAX_SILENCE: u64 = 2_000_000_000;

#[derive(Default)]
pub struct Duplicates {
    /// For each thread, the chosen event and when it last wrote.
    chosen: FxHashMap<u32, (Option<u64>, u64)>,
}

impl Duplicates {
    pub fn admit(&mut self, record: &KernelRecord, event: Option<u64>) -> bool {
        let tid = match record.kind {
            // A second wake-up changes nothing.
            Kind::Lost { .. } | Kind::Woken { .. } => return true,
            Kind::Fork { parent } => parent.tid,
            _ => record.thread.tid,
        };
        let (chosen, last_time) = self.chosen.entry(tid).or_insert((event, record.time));
        let admitted = *chosen == event || record.time.saturating_sub(*last_time) > MAX_SILENCE;
        if admitted {
            (*chosen, *last_time) = (event, record.time);
        }
        admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracewright_recording::Thread;

    #[test]
    fn a_thread_with_two_events_counts_once_and_a_reused_id_is_not_lost() {
        let mut duplicates = Duplicates::default();
        let written =
            [(0, 7, 1), (1, 7, 2), (2, 8, 2), (9, 7, 2), (9, 7, 1), (2 * MAX_SILENCE, 7, 3)];
        let admitted = written.map(|(time, tid, event)| {
            let (thread, kind) = (Thread::main_of(tid), Kind::Sample(Box::default()));
            duplicates.admit(&KernelRecord { time, thread, kind }, Some(event))
        });
        assert_eq!(admitted, [true, false, true, false, true, true]);
    }
}
