//! Drops the records that come twice after an attach.
//!
//! A thread that starts while we attach may have inherited an event, and been given one of its own
//! too. Nothing tells which threads those are, so each ring keeps only one event's records for each
//! thread.

use rustc_hash::FxHashMap;
use tracewright_ingest::{InputRecord, Kind};

/// In nanoseconds. A thread's two events fire together, so if the chosen one has been silent for
/// longer than this, it was on an earlier thread with the same id, or the thread has slept. Either
/// way, any event may take its place.
const MAX_SILENCE: u64 = 2_000_000_000;

#[derive(Default)]
pub struct Duplicates {
    /// The event whose records are kept, by thread id and by the tracepoint's id, if it is one.
    chosen: FxHashMap<(u32, Option<[u8; 2]>), Chosen>,
}

#[derive(Clone, Copy)]
struct Chosen {
    event: Option<u64>,
    /// When it last wrote a record.
    time: u64,
}

impl Duplicates {
    /// Whether to keep a record, which the event with that id has written.
    pub fn admit(&mut self, record: &InputRecord, event: Option<u64>) -> bool {
        let tid = match record.kind {
            // A second wake-up changes nothing.
            Kind::Lost { .. } | Kind::Woken { .. } => return true,
            Kind::Fork { parent } => parent.tid,
            _ => record.thread.tid,
        };
        let this = Chosen { event, time: record.time };
        let raw = if let Kind::Sample(sample) = &record.kind { &sample.raw[..] } else { &[] };
        let chosen = self.chosen.entry((tid, raw.first_chunk().copied())).or_insert(this);
        let admitted =
            chosen.event == event || record.time.saturating_sub(chosen.time) > MAX_SILENCE;
        if admitted {
            *chosen = this;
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
            let thread = Thread::main_of(tid);
            let kind = Kind::Sample(Box::default());
            duplicates.admit(&InputRecord { time, thread, kind }, Some(event))
        });
        assert_eq!(admitted, [true, false, true, false, true, true]);
    }
}
