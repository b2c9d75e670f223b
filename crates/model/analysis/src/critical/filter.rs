//! Applies the selectors and the shaping to a path's pieces. They choose among those, and never move the path.

use super::history::{History, Piece};
use crate::cgroups::ThreadCgroups;
use crate::during::Stint;
use crate::selection::Selection;
use crate::stack_filter::StackFilter;
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;
use tracewright_recording::{Recording, ThreadNames};

pub struct PieceFilter<'a> {
    recording: &'a Recording,
    selection: &'a Selection,
    stacks: StackFilter,
}

impl<'a> PieceFilter<'a> {
    pub fn new(recording: &'a Recording, selection: &'a Selection) -> Self {
        Self { recording, selection, stacks: StackFilter::new(recording, selection) }
    }

    /// Gives the selected pieces of the stints' paths, with their stacks shaped. Threads go by the names
    /// and the cgroups that they had last.
    pub fn pieces(
        &self,
        history: &History,
        (names, cgroups): (&ThreadNames, Option<&ThreadCgroups>),
        stints: Vec<Stint>,
        window: RangeInclusive<u64>,
        mut emit: impl FnMut(Piece),
    ) {
        let Self { recording, selection, .. } = *self;
        let mut verdicts = FxHashMap::default();
        let keeps = |&Piece { thread, task, .. }: &Piece| {
            let matches = || {
                selection.matches_thread(thread, names.of(thread).map(|comm| &**comm))
                    && cgroups.is_none_or(|it| selection.matches_cgroup(it.of(thread)))
            };
            (!selection.selects_threads() || *verdicts.entry(thread).or_insert_with(matches))
                && selection.matches_task(recording, task)
        };
        history.pieces(stints, window, keeps, |piece| {
            if let Some(kept) = self.stacks.apply(piece.stack) {
                let stack = selection.shaping.stacks.as_ref().map_or(kept, |it| it.get(kept));
                emit(Piece { stack, ..piece });
            }
        });
    }
}
