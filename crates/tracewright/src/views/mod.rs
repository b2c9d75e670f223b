//! The views of `report`. Each is a [`Sheet`], so its text and its JSON cannot disagree.

mod annotate;
mod events;
mod functions;
pub mod health;
mod lives;
mod sheet;
mod sheet_json;
mod sheet_text;
pub mod trees;

pub use sheet::Sheet;

use std::convert::Infallible;
use tracewright_analysis::{Health, Lives, Selection};
use tracewright_recording::{Info, Recording};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum View {
    /// Functions, by their own time
    Flat,
    /// The call tree, from the outermost function in
    Tree,
    /// Who calls the hottest functions, or those that --function names
    Callers,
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
        let Info { has_tracepoints, sample_period, .. } = recording.info;
        if has_tracepoints && sample_period.is_none() { Self::Events } else { Self::Flat }
    }

    pub fn build<'a>(self, recording: &'a Recording, selection: &Selection) -> (Sheet<'a>, Health) {
        let mut lives = Lives::default();
        let needs_lives = matches!(self, Self::Processes | Self::Threads);
        let Ok(mut health) = selection.visit(recording, |seen| {
            if needs_lives {
                lives.add(seen);
            }
            Ok::<_, Infallible>(())
        });
        let profile = &health.profile;
        let sheet = match self {
            Self::Flat => functions::flat(recording, profile),
            Self::Tree => trees::tree(recording, profile),
            Self::Callers => trees::callers(recording, profile, selection),
            Self::Lines => functions::lines(recording, profile),
            Self::Annotate => {
                annotate::annotate(recording, profile, selection, &mut health.warnings)
            }
            Self::Processes => lives::processes(recording, lives),
            Self::Threads => lives::threads(recording, lives),
            Self::Modules => functions::modules(recording, profile),
            Self::Events => events::events(recording, &health.events),
            Self::Health => Sheet::new(Vec::new(), std::iter::empty()),
        };
        (sheet, health)
    }
}
