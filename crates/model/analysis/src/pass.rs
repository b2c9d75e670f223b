//! The one pass over a recording, which applies the selectors and the shaping, and adds up the metric.

mod blocks;
mod path;
mod sums;

use crate::call_tree::CallTally;
use crate::cgroups::ThreadCgroups;
use crate::charge::{Charge, ChargeKind, ChargeKinds, RecordedFunctions, charge_record};
use crate::critical::{HistoryBuilder, PathTable};
use crate::during::DuringRanges;
use crate::events::EventTally;
use crate::health::HealthCheck;
use crate::heap::{HeapSummary, HeapTally};
use crate::metric::Metric;
use crate::percent::percent;
use crate::polls::{OpenPolls, Poll};
use crate::profile::{Profile, ProfilesByComm};
use crate::seen::VisitedRecord;
use crate::selection::Selection;
use crate::shaper::ShapedStacks;
use crate::stack_filter::StackFilter;
use crate::summary::{RecordCounts, Summary};
use crate::task_filter::TaskFilter;
use crate::timed_stacks::add_timed_calls;
use crate::unmatched::{unmatched_cgroups, unmatched_selectors};
use blocks::level_sink;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use sums::MetricSums;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{
    Body, EventTypeId, LockKind, PlainCalls, Pool, Record, Recording, StackEnd, StackId, State,
    Step, SyscallEnd, TaskKind, TaskStep, Thread, ThreadNames, Wait,
};
use tracewright_syscalls::error_of;

/// Incomplete stacks that `--root` leaves out are a warning above one part in this many of the rest.
const NOTABLE_CUT: u64 = 100;

/// How much a caller needs from a pass. Less is quicker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Less than [`Self::Totals`]: of the heap, the summary has only what its warnings need.
    Warnings,
    /// The summary. The visitor may miss allocations, frees, and the entries and returns of timed calls.
    Totals,
    /// The same, with [`Summary::by_comm`] filled in.
    ThreadNames,
    /// The visitor sees every record.
    Records,
    /// The visitor sees every record, with its charges of all kinds.
    Charges,
}

impl Selection {
    /// Shows `visitor` every record in time order, selected or not. It stops at the first error.
    /// If shaping is used, this has to be the selection that [`Selection::shape_stacks`] gave.
    pub fn visit<E>(
        &self,
        recording: &Recording,
        visitor: impl FnMut(&VisitedRecord) -> Result<(), E>,
    ) -> Result<Summary, E> {
        self.run_pass(recording, Detail::Records, visitor)
    }

    /// Like [`Selection::visit`], at a chosen level of detail, for a visitor that cannot fail.
    pub fn scan(
        &self,
        recording: &Recording,
        detail: Detail,
        mut visitor: impl FnMut(&VisitedRecord),
    ) -> Summary {
        let Ok(summary) = self.run_pass(
            recording,
            detail,
            #[inline(always)]
            |seen| {
                visitor(seen);
                Ok::<_, Infallible>(())
            },
        );
        summary
    }

    /// Like [`Selection::scan`], but first shapes the stacks. Afterwards it adds the paths of timed
    /// calls to the recording's stacks, so that the summary's profiles can refer to them.
    pub fn summarize(
        &self,
        recording: &mut Recording,
        detail: Detail,
        mut visitor: impl FnMut(&Recording, &VisitedRecord),
    ) -> Summary {
        let shaped = self.shape_stacks(recording);
        let mut summary = shaped.scan(recording, detail, |seen| visitor(recording, seen));
        add_timed_calls(self, recording, detail, &mut summary);
        summary
    }

    fn run_pass<E>(
        &self,
        recording: &Recording,
        detail: Detail,
        mut visitor: impl FnMut(&VisitedRecord) -> Result<(), E>,
    ) -> Result<Summary, E> {
        let mut pass = Pass::new(recording, self, detail);
        let damage = recording.visit_steps(
            #[inline(always)]
            |step| match step {
                Step::Record(record) => pass.add_record(record, &mut visitor),
                Step::Calls(calls) => {
                    pass.add_plain_calls(calls);
                    Ok(())
                }
                Step::Blocks(blocks) => {
                    pass.add_plain_blocks(blocks);
                    Ok(())
                }
            },
        )?;
        let heap = pass.heap.take().map(|heap| {
            heap.finish(&mut level_sink(&mut pass.sums, &pass.names, detail, &mut visitor))
        });
        let path = pass.history.take().map(|history| pass.add_path(*history, &mut visitor));
        Ok(pass.finish(heap.unwrap_or_default(), path.unwrap_or_default(), &damage))
    }
}

/// The thread of the latest record. Records come in runs from one thread, so this saves look-ups.
struct CurrentThread {
    thread: Thread,
    comm: Option<Arc<str>>,
    is_selected: bool,
}

struct Pass<'a> {
    recording: &'a Recording,
    selection: &'a Selection,
    detail: Detail,
    metric: &'static Metric,

    // The selectors, in the form that is quickest to apply to each record.
    since: u64,
    until: u64,
    selects_times: bool,
    selects_stacks: bool,
    counts_locks: bool,
    during: Option<DuringRanges>,
    /// `None` unless `--task` is given.
    tasks: Option<TaskFilter<'a>>,
    stacks: StackFilter,
    /// `None` unless shaping is used.
    shaped: Option<&'a ShapedStacks>,
    callees: FxHashSet<EventTypeId>,
    wanted_charges: ChargeKinds,
    recorded_functions: RecordedFunctions<'a>,
    /// Whether timed calls may go straight into their tally, without becoming records.
    takes_plain_calls: bool,

    // What the records so far have said.
    names: ThreadNames,
    current: Option<CurrentThread>,
    /// Every thread under each of its names. It is filled only if a selector may need it.
    threads: BTreeSet<(Thread, Option<Arc<str>>)>,
    /// `None` unless a selector needs them.
    cgroups: Option<ThreadCgroups>,
    cgroup_paths: BTreeSet<Arc<str>>,
    futex_kinds: FxHashMap<StackId, LockKind>,
    /// `None` unless tasks were recorded.
    polls: Option<OpenPolls>,
    /// `None` unless the critical path is wanted.
    history: Option<Box<HistoryBuilder<'a>>>,
    /// The charges of the latest record.
    charges: Vec<Charge>,

    // The results.
    has_selected_any: bool,
    sums: MetricSums,
    /// The metric's value at incomplete stacks that have no root, though their missing part may.
    cut_before_root: u64,
    /// The samples before shaping, for the health. `None` if they are the metric's own profile.
    samples: Option<Profile>,
    events: EventTally,
    calls: CallTally,
    /// `None` unless allocations were recorded.
    heap: Option<Box<HeapTally<'a>>>,
    counts: RecordCounts,
    health: HealthCheck,
}

impl<'a> Pass<'a> {
    fn new(recording: &'a Recording, selection: &'a Selection, detail: Detail) -> Self {
        let metric = selection.metric_or_default(&recording.info).resolve(&recording.info);
        let all_kinds = ChargeKind::all_in(&recording.info);
        let wanted = if detail == Detail::Charges { &all_kinds } else { metric.kinds };
        let needs_every_call = matches!(detail, Detail::Records | Detail::Charges)
            || wanted.contains(&ChargeKind::Call);
        let needs_path = recording.info.has_off_cpu && wanted.iter().any(|kind| kind.is_critical());
        let shaped = selection.shaping.stacks.as_deref();
        assert_eq!(shaped.is_some(), selection.shaping.is_used(), "`shape_stacks` comes first");
        Self {
            recording,
            selection,
            detail,
            metric,
            since: *selection.window().start(),
            until: *selection.window().end(),
            selects_times: selection.selects_times(),
            selects_stacks: selection.selects_stacks(),
            counts_locks: selection.counts_locks(),
            during: selection.selects_during().then(|| DuringRanges::find(recording, selection)),
            tasks: (!selection.tasks.is_empty()).then(|| TaskFilter::new(recording, selection)),
            stacks: StackFilter::new(recording, selection),
            shaped,
            callees: selection.selected_callees(recording),
            wanted_charges: ChargeKinds::of(wanted),
            recorded_functions: RecordedFunctions::of(recording),
            takes_plain_calls: !needs_every_call
                && !selection.selects_times()
                && !selection.selects_stacks(),
            names: ThreadNames::default(),
            current: None,
            threads: BTreeSet::new(),
            cgroups: (!selection.cgroups.is_empty()).then(ThreadCgroups::default),
            cgroup_paths: BTreeSet::new(),
            futex_kinds: FxHashMap::default(),
            polls: recording.info.has_tasks.then(OpenPolls::default),
            history: needs_path.then(|| Box::new(HistoryBuilder::new(recording))),
            charges: Vec::new(),
            has_selected_any: false,
            sums: MetricSums {
                kinds: ChargeKinds::of(metric.kinds),
                profile: Profile::default(),
                by_comm: (detail == Detail::ThreadNames).then(ProfilesByComm::new),
                without_stack: 0,
            },
            cut_before_root: 0,
            samples: (metric.kinds != [ChargeKind::Sample]
                || shaped.is_some()
                || !recording.info.counters.is_empty())
            .then(Profile::default),
            events: EventTally::new(recording),
            calls: CallTally::new(recording, selection),
            heap: recording.info.has_heap.then(|| {
                Box::new(HeapTally::new(recording, selection.window(), detail != Detail::Warnings))
            }),
            counts: RecordCounts::default(),
            health: HealthCheck::default(),
        }
    }

    /// Takes a run of calls on the current thread. Those that it leaves come as records.
    #[inline(always)]
    fn add_plain_calls(&mut self, calls: PlainCalls) {
        if self.takes_plain_calls
            && let Some(CurrentThread { thread, comm, is_selected: true }) = &self.current
        {
            self.calls.add_plain(calls, *thread, comm.as_ref(), &mut self.events);
        }
    }

    #[inline(always)]
    fn add_record<E>(
        &mut self,
        original: &Record,
        visitor: &mut impl FnMut(&VisitedRecord) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut record = original;
        let clipped;
        if self.selects_times
            && let Some(part) = clip(original, self.since, self.until)
        {
            clipped = part;
            record = &clipped;
        }
        let mut is_eligible = self.follow_thread(record);
        let poll = self.polls.as_mut().and_then(|polls| polls.follow(original));
        if let Some(history) = &mut self.history {
            history.add(original);
        }
        if self.selects_times {
            is_eligible &= self.is_in_selected_stint(record, poll.as_ref());
        }
        let mut is_selected = is_eligible && (self.since..=self.until).contains(&record.time);
        let mut wait_kind = None;
        match &record.body {
            Body::Wait(wait) => wait_kind = Some(self.kind_of_wait(wait)),
            Body::Acquired { .. } => is_selected &= self.counts_locks,
            _ => {}
        }

        // Charges and calls come before the stack selectors, which judge them by stacks of their own.
        self.charges.clear();
        if is_selected {
            self.add_charges(record, wait_kind);
        }
        if let Body::Allocation(allocation) = &record.body {
            let stack = self.stack_of(allocation).filter(|_| is_eligible);
            if let Some(heap) = &mut self.heap {
                heap.process(record.thread.pid).allocate(record, allocation, stack);
            }
        } else if let Some(heap) = &mut self.heap {
            heap.follow(record, &mut level_sink(&mut self.sums, &self.names, self.detail, visitor));
        }
        if is_eligible && self.recording.has_hooks() {
            let comm = self.current.as_ref().and_then(|current| current.comm.as_ref());
            self.calls.add(record, comm, is_selected);
        }
        let mut trimmed;
        if self.selects_stacks {
            trimmed = *record;
            is_eligible &= self.trim_stack(&mut trimmed.body);
            is_selected &= is_eligible;
            record = &trimmed;
        }
        if is_selected {
            self.count(record, wait_kind);
        }
        self.health.add(record, is_selected);

        // Shaping comes last, since the health is about the stacks as they were recorded.
        let mut original = original;
        let mut rooms: [Vec<u8>; 2];
        let shaped_records;
        if let Some(shaped) = self.shaped {
            rooms = Default::default();
            let [first, second] = &mut rooms;
            shaped_records = [shaped.record(record, first), shaped.record(original, second)];
            [record, original] = shaped_records.each_ref();
        }
        visitor(&VisitedRecord {
            record,
            original,
            charges: &self.charges,
            wait_kind,
            comm: self.current.as_ref().and_then(|current| current.comm.as_ref()),
            poll: poll.as_ref(),
            is_selected,
            is_eligible,
        })
    }

    /// Whether the record passes `--during`, `--min-duration` and `--task`.
    #[inline]
    fn is_in_selected_stint(&mut self, record: &Record, poll: Option<&Poll>) -> bool {
        self.tasks.as_mut().is_none_or(|tasks| tasks.keeps(record, poll))
            && has_time(record)
            && self.during.as_ref().is_none_or(|during| during.contains(record, poll))
    }

    /// Keeps `current` up to date, and says whether the record's thread is selected.
    #[inline(always)]
    fn follow_thread(&mut self, record: &Record) -> bool {
        let has_moved = self.cgroups.as_mut().is_some_and(|cgroups| cgroups.update(record));
        let has_changed = self.names.update(record) || has_moved;
        match &self.current {
            Some(current) if !has_changed && current.thread == record.thread => current.is_selected,
            _ => self.switch_to(record.thread),
        }
    }

    fn switch_to(&mut self, thread: Thread) -> bool {
        let comm = self.names.of(thread).cloned();
        if self.selection.selects_threads() {
            self.threads.insert((thread, comm.clone()));
        }
        let mut is_selected = self.selection.matches_thread(thread, comm.as_deref());
        if let Some(cgroups) = &self.cgroups {
            let path = cgroups.of(thread);
            self.cgroup_paths.extend(path.cloned());
            is_selected &= self.selection.matches_cgroup(path);
        }
        self.current = Some(CurrentThread { thread, comm, is_selected });
        is_selected
    }

    /// What a futex is for follows from the names on its stack, so each stack is looked at once.
    fn kind_of_wait(&mut self, wait: &Wait) -> LockKind {
        let recording = self.recording;
        match recording.definitions.lock(wait.lock).kind {
            LockKind::Futex => {
                *self.futex_kinds.entry(wait.stack).or_insert_with(|| recording.kind_of_wait(wait))
            }
            kind => kind,
        }
    }

    #[inline(always)]
    fn add_charges(&mut self, record: &Record, wait_kind: Option<LockKind>) {
        charge_record(
            self.recording,
            &self.recorded_functions,
            record,
            wait_kind,
            self.wanted_charges,
            #[inline(always)]
            |mut charge| {
                // A charge with no stack stays, since it may have been in a selected function.
                if let Some(stack) = &mut charge.stack {
                    let Some(kept) = self.stacks.apply(*stack) else {
                        if self.sums.kinds.has(charge.kind) && is_cut(self.recording, *stack) {
                            self.cut_before_root =
                                self.cut_before_root.saturating_add(charge.value);
                        }
                        return;
                    };
                    *stack = self.shaped.map_or(kept, |shaped| shaped.get(kept));
                }
                if charge.kind == ChargeKind::Syscall {
                    // The record cannot be clipped, as its duration is among what it borrows.
                    charge.start = charge.start.max(self.since);
                    charge.value = charge.end - charge.start;
                }
                self.sums.add(&charge, &self.names);
                if self.detail == Detail::Charges {
                    self.charges.push(charge);
                }
            },
        );
    }

    /// Cuts the record's stack back to what is selected, and says whether the record passes.
    fn trim_stack(&self, body: &mut Body) -> bool {
        let mut has_selected_stack = false;
        if let Some(stack) = body.stack_mut()
            && let Some(kept) = self.stacks.apply(*stack)
        {
            *stack = kept;
            has_selected_stack = true;
        }
        match *body {
            Body::Calls { pair, .. } => {
                self.callees.contains(&self.recording.definitions.pairs[pair.0 as usize].function)
            }
            Body::Event { event_type, .. } | Body::Leave { event_type, .. } => {
                has_selected_stack || self.callees.contains(&event_type)
            }
            _ => has_selected_stack,
        }
    }

    /// Counts a selected record.
    #[inline(always)]
    fn count(&mut self, record: &Record, wait_kind: Option<LockKind>) {
        self.has_selected_any = true;
        match record.body {
            Body::Sample { stack, weight, .. } => {
                if let Some(samples) = &mut self.samples {
                    // Without any time to weigh them by, all samples weigh the same in warnings.
                    let is_timed = self.recording.info.sample_period.is_some();
                    samples.add(stack, if is_timed { weight } else { 1 });
                }
            }
            Body::Event { event_type, .. } => self.events.of(event_type).count += 1,
            Body::Leave { event_type, duration, unwound, .. } => {
                let totals = self.events.of(event_type);
                totals.leaves += 1;
                totals.unwound += u64::from(unwound);
                totals.durations.add(duration);
            }
            Body::Syscall(call) if call.end != SyscallEnd::Blocked => {
                let totals = self.events.of(call.event_type);
                totals.count += 1;
                totals.errors += u64::from(call.result().and_then(error_of).is_some());
                call.duration().into_iter().for_each(|duration| totals.durations.add(duration));
            }
            Body::Wait(_) if wait_kind.is_some_and(LockKind::is_contention) => {
                self.counts.contended_waits += 1;
            }
            Body::StateInterval { state: State::Sleeping, .. } => self.counts.sleeps += 1,
            Body::Task(TaskStep::Poll(_, future)) => {
                self.counts.polls += u64::from(future.kind != TaskKind::Worker);
            }
            Body::Allocation(it) => {
                self.counts.allocations += u64::from(it.block.pool == Pool::Heap && !it.is_carried)
            }
            _ => {}
        }
    }

    fn selection_warnings(&self) -> Vec<Diagnostic> {
        let Self { recording, selection, metric, .. } = *self;
        let mut warnings = unmatched_selectors(selection, recording, &self.threads);
        warnings.extend(unmatched_cgroups(selection, &self.cgroup_paths));
        warnings.extend(self.tasks.iter().flat_map(TaskFilter::warnings));
        let is_empty = !self.has_selected_any && self.sums.profile.sum().count == 0;
        if warnings.is_empty() && is_empty && !selection.is_everything() {
            let seconds = recording.duration() as f64 / 1e9;
            warnings.push(Diagnostic::new(
                "the selectors together matched nothing",
                format!("loosen one of them; the recording is {seconds:.3}s long"),
            ));
        }
        if self.selects_times && recording.info.counts_calls {
            let message = "counted calls have no times, so a selection by time leaves them out";
            warnings.push(Diagnostic::new(message, "record with --calls to select them by time"));
        }
        if selection.metric.is_some() {
            warnings.extend(metric.missing_source(&recording.info));
        }
        let kept = self.sums.profile.sum().value;
        if !selection.shaping.root.is_empty() && self.cut_before_root > kept / NOTABLE_CUT {
            let share = percent(self.cut_before_root, kept.saturating_add(self.cut_before_root));
            warnings.push(Diagnostic::new(
                format!("up to {share} of what is under `--root` may be missing"),
                "some stacks are incomplete, and end before they could reach it; \
                 `tracewright report --view health` says why",
            ));
        }
        if let count @ 1.. = self.sums.without_stack {
            warnings.push(Diagnostic::new(
                format!(
                    "no stack was recorded for {count} of the {}, so they are left out",
                    metric.noun
                ),
                format!("record with {}", metric.sources[0].flags),
            ));
        }
        warnings
    }

    fn finish(mut self, heap: HeapSummary, path: PathTable, damage: &[Diagnostic]) -> Summary {
        let recording = self.recording;
        self.calls.finish(recording.duration());
        let mut warnings = self.selection_warnings();
        if self.metric.is_critical() && recording.info.has_off_cpu {
            warnings.extend(path.warnings(recording));
        }
        let samples = self.samples.as_ref().unwrap_or(&self.sums.profile);
        let shows_shaped = self.shaped.is_some() && self.metric.kinds == [ChargeKind::Sample];
        let shaped = shows_shaped.then_some(&self.sums.profile);
        let (health, health_warnings) =
            self.health.finish(recording, samples, shaped, &heap, damage);
        warnings.extend(health_warnings);
        let expects_samples = recording.info.sample_period.is_some()
            && !recording.info.counts_calls
            && self.selection.is_everything()
            && damage.is_empty();
        if expects_samples && health.samples.all == 0 {
            warnings.push(Diagnostic::new(
                "there are no samples",
                "the program used too little CPU time; give it more work, or raise -F",
            ));
        }
        if let Some(counter) = self.metric.counter()
            && self.sums.profile.sum().count == 0
            && self.selection.is_everything()
        {
            warnings.push(Diagnostic::new(
                format!("there are no samples of {}", recording.info.counter_name(counter)),
                "it happened too seldom; `-c 1` samples it each time",
            ));
        }
        if recording.info.has_heap && heap.stacks.is_empty() && self.selection.is_everything() {
            let advice = match recording.info.heap_interval {
                Some(_) => {
                    "the program allocated too little meanwhile; record for longer, or lower --heap-every"
                }
                None => "the program called no allocator that the agent has hooked",
            };
            warnings.push(Diagnostic::new("no allocation was recorded", advice));
        }
        Summary {
            heap,
            path,
            metric: self.metric,
            profile: self.sums.profile,
            by_comm: self.sums.by_comm.unwrap_or_default(),
            without_stack: self.sums.without_stack,
            events: self.events,
            counts: self.counts,
            health,
            warnings,
            timed: Profile::default(),
            calls: self.calls,
        }
    }
}

/// Whether the stack has frames, but not its outermost ones.
fn is_cut(recording: &Recording, stack: StackId) -> bool {
    stack.has_frames() && recording.definitions.stacks.end(stack) != StackEnd::Complete
}

/// Whether the record says when it happened. Sums over a long time do not.
fn has_time(record: &Record) -> bool {
    !matches!(record.body, Body::Calls { .. } | Body::StateInterval { state: State::Unsampled, .. })
}

/// The part of a wait or a sleep that lies between two times. `None` if there is no such part.
fn clip<'a>(record: &Record<'a>, since: u64, until: u64) -> Option<Record<'a>> {
    let mut part = Record { time: record.time.min(until), ..*record };
    let (Body::Wait(Wait { duration, .. }) | Body::StateInterval { duration, .. }) = &mut part.body
    else {
        return None;
    };
    *duration = part.time.checked_sub(record.time.saturating_sub(*duration).max(since))?;
    Some(part)
}

#[cfg(test)]
mod tests;
