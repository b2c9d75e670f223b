//! The critical paths of any of a recording's calls, for those who need more than a pass gives.

use super::builder::HistoryBuilder;
use super::filter::PieceFilter;
use super::history::{History, Piece};
use super::walk::Walker;
use crate::cgroups::ThreadCgroups;
use crate::during::Stint;
use crate::selection::Selection;
use std::convert::Infallible;
use tracewright_recording::{Recording, ThreadNames};

/// A recording that has been read for its paths.
pub struct PathReader<'a> {
    history: History,
    filter: PieceFilter<'a>,
    pub(super) names: ThreadNames,
    cgroups: Option<ThreadCgroups>,
}

impl<'a> PathReader<'a> {
    /// Reads the recording, whose damage another pass has to report. If shaping is used, the selection has to
    /// be the one that [`Selection::shape_stacks`] gave.
    pub fn new(recording: &'a Recording, selection: &'a Selection) -> Self {
        let mut builder = HistoryBuilder::new(recording);
        let mut names = ThreadNames::default();
        let mut cgroups = (!selection.cgroups.is_empty()).then(ThreadCgroups::default);
        let Ok(_) = recording.visit(|record| {
            names.update(record);
            cgroups.iter_mut().for_each(|cgroups| _ = cgroups.update(record));
            builder.add(record);
            Ok::<_, Infallible>(())
        });
        let filter = PieceFilter::new(recording, selection);
        Self { history: builder.finish(), filter, names, cgroups }
    }

    /// The launched program from its start to its exit, or the first process that was attached to.
    pub fn whole_run(&self) -> Option<Stint> {
        self.history.run
    }

    /// Gives all the stretches of a stint's path, the latest first. Running ones have no stacks.
    pub fn stretches(&self, stint: Stint, mut emit: impl FnMut(Piece)) {
        Walker::new(&self.history, |_, piece| emit(piece)).walk(stint);
    }

    /// Gives the pieces of the stints' paths that pass the selectors of threads, tasks and stacks.
    pub fn pieces(&self, stints: Vec<Stint>, emit: impl FnMut(Piece)) {
        let threads = (&self.names, self.cgroups.as_ref());
        self.filter.pieces(&self.history, threads, stints, 0..=u64::MAX, emit);
    }
}
