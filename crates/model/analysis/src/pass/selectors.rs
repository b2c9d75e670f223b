//! A selection in the form that is quickest to apply to each record, with what it has to remember of them.

use crate::cgroups::ThreadCgroups;
use crate::critical::{CriticalPaths, History};
use crate::during::DuringRanges;
use crate::polls::Poll;
use crate::selection::Selection;
use crate::stack_filter::StackFilter;
use crate::task_filter::TaskFilter;
use crate::unmatched::{unmatched_cgroups, unmatched_selectors};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{
    Body, EventTypeId, Record, Recording, State, Thread, ThreadNames, Wait,
};

/// The thread of the latest record. Records come in runs from one thread, so this saves look-ups.
pub struct CurrentThread {
    pub thread: Thread,
    pub comm: Option<Arc<str>>,
    pub is_selected: bool,
}

pub struct Selectors<'a> {
    recording: &'a Recording,
    selection: &'a Selection,
    pub since: u64,
    until: u64,
    pub selects_times: bool,
    pub selects_stacks: bool,
    pub counts_locks: bool,
    during: Option<DuringRanges>,
    /// `None` unless `--task` is given.
    tasks: Option<TaskFilter<'a>>,
    pub stacks: StackFilter,
    callees: FxHashSet<EventTypeId>,

    // What the records so far have said.
    pub names: ThreadNames,
    pub current: Option<CurrentThread>,
    /// Every thread under each of its names. It is filled only if a selector may need it.
    threads: BTreeSet<(Thread, Option<Arc<str>>)>,
    /// `None` unless a selector needs them.
    cgroups: Option<ThreadCgroups>,
    cgroup_paths: BTreeSet<Arc<str>>,
}

impl<'a> Selectors<'a> {
    pub fn new(recording: &'a Recording, selection: &'a Selection) -> Self {
        Self {
            recording,
            selection,
            since: *selection.window().start(),
            until: *selection.window().end(),
            selects_times: selection.selects_times(),
            selects_stacks: selection.selects_stacks(),
            counts_locks: selection.counts_locks(),
            during: selection.selects_during().then(|| DuringRanges::find(recording, selection)),
            tasks: (!selection.tasks.is_empty()).then(|| TaskFilter::new(recording, selection)),
            stacks: StackFilter::new(recording, selection),
            callees: selection.selected_callees(recording),
            names: ThreadNames::default(),
            current: None,
            threads: BTreeSet::new(),
            cgroups: (!selection.cgroups.is_empty()).then(ThreadCgroups::default),
            cgroup_paths: BTreeSet::new(),
        }
    }

    /// The name of the latest record's thread.
    #[inline(always)]
    pub fn comm(&self) -> Option<&Arc<str>> {
        self.current.as_ref()?.comm.as_ref()
    }

    /// Whether the time passes `--since` and `--until`.
    #[inline(always)]
    pub fn is_in_window(&self, time: u64) -> bool {
        (self.since..=self.until).contains(&time)
    }

    /// The part of a wait or a sleep that passes those two. `None` if there is no such part.
    pub fn clip<'r>(&self, record: &Record<'r>) -> Option<Record<'r>> {
        let mut part = Record { time: record.time.min(self.until), ..*record };
        let (Body::Wait(Wait { duration, .. }) | Body::StateInterval { duration, .. }) =
            &mut part.body
        else {
            return None;
        };
        *duration = part.time.checked_sub(record.time.saturating_sub(*duration).max(self.since))?;
        Some(part)
    }

    /// Whether the record passes `--during`, `--min-duration` and `--task`.
    #[inline]
    pub fn is_in_selected_operation(&mut self, record: &Record, poll: Option<&Poll>) -> bool {
        self.tasks.as_mut().is_none_or(|tasks| tasks.keeps(record, poll))
            && has_time(record)
            && self.during.as_ref().is_none_or(|during| during.contains(record, poll))
    }

    /// Keeps `current` up to date, and says whether the record's thread is selected.
    #[inline(always)]
    pub fn follow_thread(&mut self, record: &Record) -> bool {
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

    /// Cuts the record's stack back to what is selected, and says whether the record passes.
    pub fn trim_stack(&self, body: &mut Body) -> bool {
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

    /// A warning for each selector that has matched nothing.
    pub fn unmatched(&self) -> Vec<Diagnostic> {
        let mut warnings = unmatched_selectors(self.selection, self.recording, &self.threads);
        warnings.extend(unmatched_cgroups(self.selection, &self.cgroup_paths));
        warnings.extend(self.tasks.iter().flat_map(TaskFilter::warnings));
        warnings
    }

    /// After the last record, hands over what it takes to select among the pieces of paths.
    pub fn move_into_paths(&mut self, history: History) -> CriticalPaths {
        CriticalPaths {
            history,
            selection: self.selection.clone(),
            calls: self.during.take().map(|during| during.operations()),
            stacks: take(&mut self.stacks),
            names: take(&mut self.names),
            cgroups: self.cgroups.take(),
        }
    }
}

/// Whether the record says when it happened. Sums over a long time do not.
fn has_time(record: &Record) -> bool {
    !matches!(record.body, Body::Calls { .. } | Body::StateInterval { state: State::Unsampled, .. })
}
