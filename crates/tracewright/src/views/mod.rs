//! The views of `report`. Each is a [`Sheet`], so its text and its JSON cannot disagree.

mod annotate;
mod calls;
pub mod changes;
mod events;
mod functions;
pub mod health;
mod locks;
mod processes;
mod sheet;
mod sheet_json;
mod sheet_text;
mod slowest;
mod trees;

pub use sheet::Sheet;
pub use sheet_text::RANKED_ROWS;

use std::convert::Infallible;
use tracewright_analysis::{FunctionTable, Health, Lives, LockTable, Measure, Selection, Slowest};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Info, Recording};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum View {
    /// Functions, by their own time
    Flat,
    /// The call tree, from the outermost function in
    Tree,
    /// Who calls the hottest functions, or those that --function names
    Callers,
    /// Each function with its callers and its callees
    Graph,
    /// How often each function called each hooked one
    Pairs,
    /// The longest calls and spans, and what held each up
    Slowest,
    /// Locks, with those who waited for them and those who held them
    Locks,
    /// Source lines
    Lines,
    /// The source or the instructions of the hottest function, or of those that --function names
    Annotate,
    /// Processes and their command lines
    Processes,
    /// Threads
    Threads,
    /// Programs and libraries
    Modules,
    /// How often each tracepoint fired, and how long spans took
    Events,
    /// What is missing from the recording, and the cure
    Health,
}

impl View {
    /// What a recording has most to say about.
    pub fn fitting(recording: &Recording) -> Self {
        let Info { has_tracepoints, sample_period, has_locks, has_off_cpu, .. } = recording.info;
        if has_locks {
            Self::Locks
        } else if has_tracepoints
            && sample_period.is_none()
            && !has_off_cpu
            && !recording.has_hooks()
        {
            Self::Events
        } else {
            Self::Flat
        }
    }

    /// A view may keep only `most_rows`. The recording comes back, with the timed calls' stacks.
    pub fn build<'a>(
        self,
        recording: &'a mut Recording,
        selection: &Selection,
        most_rows: usize,
    ) -> (Sheet<'a>, Health, &'a Recording) {
        let (mut lives, mut locks) = (Lives::default(), LockTable::default());
        let by_waits = Selection { measure: Some(Measure::Wait), ..selection.clone() };
        let selection = if self == Self::Locks { &by_waits } else { selection };
        let mut slowest = Slowest::new(recording, selection, most_rows);
        let needs_lives = matches!(self, Self::Processes | Self::Threads);
        let Ok(mut health) =
            selection.visit_some(recording, needs_lives || self == Self::Slowest, |seen| {
                if needs_lives {
                    lives.add(seen);
                } else if self == Self::Slowest {
                    slowest.add(recording, seen);
                } else if self == Self::Locks {
                    locks.add(recording, seen);
                }
                Ok::<_, Infallible>(())
            });
        selection.add_timed_calls(recording, &mut health);
        health.warnings.extend(self.lacks_source(recording));
        let (recording, profile) = (&*recording, &health.profile);
        let table = |health| FunctionTable::new(recording, health, selection);
        let sheet = match self {
            Self::Flat => calls::flat(recording, &health, table(&health)),
            Self::Graph => calls::graph(recording, &health, table(&health)),
            Self::Pairs => calls::pairs(recording, table(&health)),
            Self::Slowest => slowest::slowest(recording, slowest),
            Self::Locks => {
                let mut rows = locks.into_rows(recording);
                rows.iter_mut().for_each(|row| row.is_counted &= selection.counts_locks());
                locks::locks(recording, rows)
            }
            Self::Tree => trees::tree(recording, &health),
            Self::Callers => trees::callers(recording, &health, selection),
            Self::Lines => functions::lines(recording, profile),
            Self::Annotate => {
                annotate::annotate(recording, profile, selection, &mut health.warnings)
            }
            Self::Processes => processes::processes(recording, lives),
            Self::Threads => processes::threads(recording, lives),
            Self::Modules => functions::modules(recording, profile),
            Self::Events => events::events(recording, &health.events),
            Self::Health => Sheet::new(Vec::new(), std::iter::empty()),
        };
        (sheet, health, recording)
    }

    fn lacks_source(self, recording: &Recording) -> Option<Diagnostic> {
        let Info { has_tracepoints, times_calls, .. } = recording.info;
        let (what, flags) = match self {
            Self::Pairs if !recording.has_hooks() => ("counts of calls", "--count or --calls"),
            Self::Slowest if !times_calls && !has_tracepoints => {
                ("timed calls or spans", "--calls or -e")
            }
            _ => return None,
        };
        Some(Diagnostic::new(
            format!("the recording has no {what}"),
            format!("record with {flags}"),
        ))
    }
}
