//! The one pass over a recording, which applies the selectors and the shaping, and adds up the metric.

mod blocks;
mod selectors;
mod sums;
mod warnings;

use crate::call_tree::CallTally;
use crate::charge::{Charge, ChargeKind, ChargeKinds, RecordedFunctions, charge_record};
use crate::critical::{CriticalPaths, HistoryBuilder, PathTable};
use crate::events::EventTally;
use crate::health::HealthCheck;
use crate::heap::{HeapSummary, HeapTally};
use crate::metric::Metric;
use crate::polls::OpenPolls;
use crate::profile::{Profile, ProfilesByComm};
use crate::seen::VisitedRecord;
use crate::selection::Selection;
use crate::shaper::ShapedStacks;
use crate::summary::{RecordCounts, Summary};
use crate::timed_stacks::add_timed_calls;
use blocks::level_sink;
use rustc_hash::FxHashMap;
use selectors::{CurrentThread, Selectors};
use std::convert::Infallible;
use sums::MetricSums;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{
    Body, LockKind, PlainCalls, Pool, Record, Recording, StackEnd, StackId, State, Step,
    SyscallEnd, TaskKind, TaskStep, Wait,
};
use tracewright_syscalls::error_of;

/// How much a caller needs from a pass. Less is quicker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Less than [`Self::Totals`]: of the heap, the summary has only what its warnings need.
    Warnings,
    /// The summary. The visitor may miss allocations, frees, and the entries and returns of timed calls.
    Totals,
    /// The same, with [`Summary::by_comm`] filled in.
    ThreadNames,
    /// [`Self::Totals`], with [`Summary::paths`] filled in.
    Paths,
    /// The visitor sees every record.
    Records,
    /// The visitor sees every record, with its charges. Pieces of the critical path are not among them.
    Charges,
    /// The same, with [`Summary::paths`] filled in.
    ChargesAndPaths,
}

impl Detail {
    fn has_records(self) -> bool {
        self == Self::Records || self.has_charges()
    }

    fn has_charges(self) -> bool {
        matches!(self, Self::Charges | Self::ChargesAndPaths)
    }

    fn has_paths(self) -> bool {
        matches!(self, Self::Paths | Self::ChargesAndPaths)
    }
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
            heap.finish(&mut level_sink(
                &mut pass.sums,
                &pass.selectors.names,
                detail,
                &mut visitor,
            ))
        });
        Ok(pass.finish(heap.unwrap_or_default(), &damage))
    }
}

struct Pass<'a> {
    recording: &'a Recording,
    selection: &'a Selection,
    detail: Detail,
    metric: &'static Metric,

    selectors: Selectors<'a>,
    /// `None` unless shaping is used.
    shaped: Option<&'a ShapedStacks>,
    wanted_charges: ChargeKinds,
    recorded_functions: RecordedFunctions<'a>,
    /// Whether timed calls may go straight into their tally, without becoming records.
    takes_plain_calls: bool,

    // What the records so far have said.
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
        let wanted = if detail.has_charges() { &all_kinds } else { metric.kinds };
        let needs_every_call = detail.has_records() || wanted.contains(&ChargeKind::Call);
        let needs_path = detail.has_paths() || (metric.is_critical() && recording.info.has_off_cpu);
        let shaped = selection.shaping.stacks.as_deref();
        assert_eq!(shaped.is_some(), selection.shaping.is_used(), "`shape_stacks` comes first");
        Self {
            recording,
            selection,
            detail,
            metric,
            selectors: Selectors::new(recording, selection),
            shaped,
            wanted_charges: ChargeKinds::of(wanted),
            recorded_functions: RecordedFunctions::of(recording),
            takes_plain_calls: !needs_every_call
                && !selection.selects_times()
                && !selection.selects_stacks(),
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
            && let Some(CurrentThread { thread, comm, is_selected: true }) = &self.selectors.current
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
        if self.selectors.selects_times
            && let Some(part) = self.selectors.clip(original)
        {
            clipped = part;
            record = &clipped;
        }
        let mut is_eligible = self.selectors.follow_thread(record);
        let poll = self.polls.as_mut().and_then(|polls| polls.follow(original));
        if let Some(history) = &mut self.history {
            history.add(original, poll, self.polls.as_ref());
        }
        if self.selectors.selects_times {
            is_eligible &= self.selectors.is_in_selected_operation(record, poll.as_ref());
        }
        let mut is_selected = is_eligible && self.selectors.is_in_window(record.time);
        let mut wait_kind = None;
        match &record.body {
            Body::Wait(wait) => wait_kind = Some(self.kind_of_wait(wait)),
            Body::Acquired { .. } => is_selected &= self.selectors.counts_locks,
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
            heap.follow(
                record,
                &mut level_sink(&mut self.sums, &self.selectors.names, self.detail, visitor),
            );
        }
        if is_eligible && self.recording.has_hooks() {
            let comm = self.selectors.comm();
            self.calls.add(record, comm, is_selected);
        }
        let mut trimmed;
        if self.selectors.selects_stacks {
            trimmed = *record;
            is_eligible &= self.selectors.trim_stack(&mut trimmed.body);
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
            comm: self.selectors.comm(),
            poll: poll.as_ref(),
            is_selected,
            is_eligible,
        })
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
                    let Some(kept) = self.selectors.stacks.apply(*stack) else {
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
                    charge.start = charge.start.max(self.selectors.since);
                    charge.value = charge.end - charge.start;
                }
                self.sums.add(&charge, &self.selectors.names);
                if self.detail.has_charges() {
                    self.charges.push(charge);
                }
            },
        );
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

    /// Walks the path of the whole run or of the selected calls, and charges its pieces.
    fn add_path(&mut self, paths: &CriticalPaths) -> PathTable {
        let mut table = PathTable::default();
        table.calls = paths.calls.as_ref().map(Vec::len);
        let mut samples = Profile::default();
        paths.selected_pieces(self.recording, |piece, unshaped| {
            table.add(&piece);
            self.sums.add(&piece.charge(), &paths.names);
            if piece.is_sample() {
                samples.add(unshaped, piece.time);
            }
        });
        // A call's path leads to other threads, so the health has to be about their samples too.
        if paths.calls.is_some() {
            self.samples = Some(samples);
        }
        table.name_threads(&paths.names);
        table
    }

    fn finish(mut self, heap: HeapSummary, damage: &[Diagnostic]) -> Summary {
        let recording = self.recording;
        self.calls.finish(recording.duration());
        let paths = self.history.take().map(|it| self.selectors.move_into_paths(it.finish()));
        let is_weighed =
            |_: &&CriticalPaths| self.metric.is_critical() && recording.info.has_off_cpu;
        let path = paths.as_ref().filter(is_weighed).map(|paths| self.add_path(paths));
        let mut warnings = self.selection_warnings();
        warnings.extend(path.iter().flat_map(|path| path.warnings(recording)));
        let samples = self.samples.as_ref().unwrap_or(&self.sums.profile);
        let shows_shaped = self.shaped.is_some() && self.metric.kinds == [ChargeKind::Sample];
        let shaped = shows_shaped.then_some(&self.sums.profile);
        let (health, health_warnings) =
            std::mem::take(&mut self.health).finish(recording, samples, shaped, &heap, damage);
        warnings.extend(health_warnings);
        warnings.extend(self.emptiness_warnings(&health, &heap, damage));
        Summary {
            heap,
            path: path.unwrap_or_default(),
            paths: paths.filter(|_| self.detail.has_paths()),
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

#[cfg(test)]
mod tests;
