//! The critical paths of a recording's run and of any of its calls, as a selection shows them.

use super::history::{History, Piece};
use super::walk::Walker;
use crate::cgroups::ThreadCgroups;
use crate::during::Operation;
use crate::selection::Selection;
use crate::stack_filter::StackFilter;
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;
use tracewright_recording::{Recording, StackId, ThreadNames};

/// What a pass has gathered for paths. Its selectors choose among a path's pieces, and never move the path.
pub struct CriticalPaths {
    pub(crate) history: History,
    pub(crate) selection: Selection,
    /// The calls and spans that the selection picks. `None` if it picks none, and so is of the whole run.
    pub(crate) calls: Option<Vec<Operation>>,
    pub(crate) stacks: StackFilter,
    /// Threads go by the names and the cgroups that they had last.
    pub(crate) names: ThreadNames,
    pub(crate) cgroups: Option<ThreadCgroups>,
}

impl CriticalPaths {
    /// The launched program from its start to its exit, or the first process that was attached to. It is
    /// `None` if the selection is of calls.
    pub fn whole_run(&self) -> Option<Operation> {
        self.history.run.filter(|_| self.calls.is_none())
    }

    /// Gives all the stretches of an operation's path, the latest first. Running ones have no stacks.
    pub fn stretches(&self, operation: Operation, mut emit: impl FnMut(Piece)) {
        Walker::new(&self.history, |_, piece| emit(piece)).walk(operation);
    }

    /// Gives the selected pieces of the selected calls' paths, or of the whole run's. Each comes with its stack
    /// as it was before shaping.
    pub fn selected_pieces(&self, recording: &Recording, emit: impl FnMut(Piece, StackId)) {
        let operations = self.calls.iter().flatten().copied().chain(self.whole_run());
        self.pieces_within(recording, operations.collect(), self.selection.window(), emit);
    }

    /// Gives the pieces of the operations' paths that pass the selectors of threads, tasks and stacks.
    pub fn pieces(
        &self,
        recording: &Recording,
        operations: Vec<Operation>,
        mut emit: impl FnMut(Piece),
    ) {
        self.pieces_within(recording, operations, 0..=u64::MAX, |piece, _| emit(piece));
    }

    fn pieces_within(
        &self,
        recording: &Recording,
        operations: Vec<Operation>,
        window: RangeInclusive<u64>,
        mut emit: impl FnMut(Piece, StackId),
    ) {
        let Self { selection, names, cgroups, .. } = self;
        let mut verdicts = FxHashMap::default();
        let keeps = |&Piece { thread, task, .. }: &Piece| {
            let matches = || {
                selection.matches_thread(thread, names.of(thread).map(|comm| &**comm))
                    && cgroups.as_ref().is_none_or(|it| selection.matches_cgroup(it.of(thread)))
            };
            (!selection.selects_threads() || *verdicts.entry(thread).or_insert_with(matches))
                && selection.matches_task(recording, task)
        };
        self.history.pieces(operations, window, keeps, |piece| {
            if let Some(kept) = self.stacks.apply(piece.stack) {
                let stack = selection.shaping.stacks.as_ref().map_or(kept, |it| it.get(kept));
                emit(Piece { stack, ..piece }, kept);
            }
        });
    }
}
