//! The first pass over a recording, which finds what there is, so that room can be shared out.

use crate::budget::Budget;
use crate::call_paths::CallPaths;
use crate::listing::lasts;
use crate::notable::Notable;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use tracewright_analysis::{
    ChargeKind, Detail, LockRow, LockTable, Metric, Profile, Selection, Slices, Summary, Task,
    TaskTable, blame,
};
use tracewright_recording::{Body, Recording, StackId, Thread};

/// What the selected part of a recording holds.
pub struct Survey<'a> {
    /// The recording that was read.
    pub recording: &'a Recording,
    /// The part of it that the page shows.
    pub selection: &'a Selection,
    /// Its sums and its warnings.
    pub summary: Summary,
    /// The selected processes and threads.
    pub(crate) processes: TaskTable,
    /// How many records each thread has on the timeline.
    pub(crate) activity: FxHashMap<Thread, u64>,
    pub(crate) locks: Vec<LockRow>,
    /// Every stack that the page shows. There is a profile for each [`ChargeKind`], and then one of
    /// the listed events, one of the listed holders and one of the paths of calls.
    pub(crate) stacks: Vec<Profile>,
    pub(crate) notable: Notable,
    /// `None` unless sleeps were recorded.
    pub(crate) call_paths: Option<CallPaths<'a>>,
    /// The names of the threads that held a lock while a selected one waited for it, by tid.
    pub(crate) holders: BTreeMap<u32, String>,
    /// For each [`ChargeKind`], how many of its occurrences have no stack.
    without_stack: Vec<u64>,
}

impl<'a> Survey<'a> {
    /// Reads the whole recording.
    pub fn of(recording: &'a Recording, selection: &'a Selection) -> Self {
        let mut processes = TaskTable::default();
        let mut locks = LockTable::default();
        let mut activity = FxHashMap::default();
        let kinds = ChargeKind::all_in(&recording.info).len();
        let mut stacks = vec![Profile::default(); kinds];
        let mut without_stack = vec![0_u64; kinds];
        let mut events = Profile::default();
        let mut holding = Profile::default();
        let mut holders = FxHashSet::default();
        let mut slices = Slices::new(recording, selection).with_syscalls(true);
        let mut notable = Notable::new(Budget::FULL.notable);
        let mut entries = 0;
        let has_slices = recording.definitions.event_types.iter().any(lasts);
        let detail =
            if recording.info.has_off_cpu { Detail::ChargesAndPaths } else { Detail::Charges };
        let mut summary = selection.scan(recording, detail, |seen| {
            processes.add(seen);
            locks.add(recording, seen);
            let count_entry = |_: Option<&u64>| {
                entries += 1;
                entries
            };
            if has_slices {
                slices.follow(recording, seen, count_entry, |slice| notable.offer(slice));
            }
            let mut is_shown = false;
            for charge in seen.charges {
                let kind = charge.kind.index();
                match charge.stack {
                    Some(stack) => stacks[kind].add(stack, charge.value),
                    None => without_stack[kind] = without_stack[kind].saturating_add(charge.count),
                }
                is_shown |= charge.stack.is_some();
            }
            match seen.record.body {
                _ if !seen.is_selected => {}
                Body::Wait(wait) => {
                    for share in blame(&wait) {
                        holding.add(share.stack, share.time);
                        holders.extend(share.tid.map(|tid| Thread { tid, ..seen.record.thread }));
                    }
                }
                Body::Event { stack, .. } => {
                    stack.into_iter().for_each(|stack| events.add(stack, 1));
                    is_shown = true;
                }
                Body::Leave { .. } | Body::Syscall(_) => is_shown = true,
                _ => {}
            }
            if is_shown {
                *activity.entry(seen.record.thread).or_default() += 1;
            }
        });
        slices.finish(recording.duration()).for_each(|slice| notable.offer(slice));
        let name = |it: Thread| Some((it.tid, Task::name_of(Some(processes.thread(it)?)).into()));
        let holders = holders.into_iter().filter_map(name).collect();
        let mut on_paths = Profile::default();
        let call_paths = summary.paths.take().map(|paths| {
            CallPaths::of(recording, paths, &notable, |piece| {
                on_paths.add(piece.stack, piece.time);
                activity.entry(piece.thread).or_insert(1);
            })
        });
        if let Some(paths) = &call_paths {
            paths.charges(|charge| {
                charge
                    .stack
                    .into_iter()
                    .for_each(|it| stacks[charge.kind.index()].add(it, charge.value));
                *activity.entry(charge.thread).or_default() += 1;
            });
        }
        activity.keys().for_each(|&thread| processes.select(thread));
        processes.retain_selected();
        stacks.extend([events, holding, on_paths]);
        let locks = locks.into_rows(recording);
        Self {
            recording,
            selection,
            summary,
            processes,
            activity,
            locks,
            stacks,
            notable,
            call_paths,
            holders,
            without_stack,
        }
    }

    /// The largest share that such stacks have of any of the profiles, from 0 to 1.
    pub(crate) fn largest_share(&self, is_counted: impl Fn(StackId) -> bool) -> f64 {
        let share_of = |profile: &Profile| {
            let counted = profile.stacks().filter(|&(stack, _)| is_counted(stack));
            counted.map(|(_, it)| it.value as f64).sum::<f64>() / profile.sum().value.max(1) as f64
        };
        self.stacks.iter().map(share_of).fold(0.0, f64::max)
    }

    /// How many of a metric's occurrences have no stack.
    pub(crate) fn without_stack(&self, metric: &Metric) -> u64 {
        let counts =
            metric.kinds.iter().filter_map(|kind| self.without_stack.get(kind.index()).copied());
        counts.fold(0, u64::saturating_add)
    }
}
