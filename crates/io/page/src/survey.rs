//! The first pass over a recording, which finds what there is, so that room can be shared out.

use rustc_hash::FxHashMap;
use tracewright_analysis::{
    ChargeKind, Detail, LockRow, LockTable, Metric, ProcessTable, Profile, Selection, Summary,
    blame,
};
use tracewright_recording::{Body, Recording, Thread};

/// What the selected part of a recording holds.
pub struct Survey<'a> {
    /// The recording that was read.
    pub recording: &'a Recording,
    /// The part of it that the page shows.
    pub selection: &'a Selection,
    /// Its sums and its warnings.
    pub summary: Summary,
    /// The selected processes and threads.
    pub(crate) processes: ProcessTable,
    /// How many records each thread has on the timeline.
    pub(crate) activity: FxHashMap<Thread, u64>,
    pub(crate) locks: Vec<LockRow>,
    /// Every stack that the page shows. There is a profile for each [`ChargeKind`], and then one of
    /// the listed events and one of the listed holders.
    pub(crate) stacks: Vec<Profile>,
    /// For each [`ChargeKind`], how many of its occurrences have no stack.
    without_stack: Vec<u64>,
}

impl<'a> Survey<'a> {
    /// Reads the whole recording.
    pub fn of(recording: &'a Recording, selection: &'a Selection) -> Self {
        let mut processes = ProcessTable::default();
        let mut locks = LockTable::default();
        let mut activity = FxHashMap::default();
        let mut stacks = vec![Profile::default(); ChargeKind::ALL.len()];
        let mut without_stack = vec![0_u64; ChargeKind::ALL.len()];
        let mut events = Profile::default();
        let mut holders = Profile::default();
        let summary = selection.scan(recording, Detail::Charges, |seen| {
            processes.add(seen);
            locks.add(recording, seen);
            let mut is_shown = false;
            for charge in seen.charges {
                let kind = charge.kind as usize;
                match charge.stack {
                    Some(stack) => stacks[kind].add(stack, charge.value),
                    None => without_stack[kind] = without_stack[kind].saturating_add(charge.count),
                }
                is_shown |= charge.stack.is_some();
            }
            match seen.record.body {
                _ if !seen.is_selected => {}
                Body::Wait(wait) if selection.selects_stacks() => {
                    blame(&wait).for_each(|share| holders.add(share.stack, share.time));
                }
                Body::Event { stack, .. } => {
                    stack.into_iter().for_each(|stack| events.add(stack, 1));
                    is_shown = true;
                }
                Body::Leave { .. } => is_shown = true,
                _ => {}
            }
            if is_shown {
                *activity.entry(seen.record.thread).or_default() += 1;
            }
        });
        processes.retain_selected();
        stacks.extend([events, holders]);
        let locks = locks.into_rows(recording);
        Self { recording, selection, summary, processes, activity, locks, stacks, without_stack }
    }

    /// How many of a metric's occurrences have no stack.
    pub(crate) fn without_stack(&self, metric: &Metric) -> u64 {
        let counts = metric.kinds.iter().map(|&kind| self.without_stack[kind as usize]);
        counts.fold(0, u64::saturating_add)
    }
}
