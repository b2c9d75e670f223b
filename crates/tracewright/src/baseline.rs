//! The earlier recording that `report`, `view` and `export` compare with.

use crate::failure::Failure;
use crate::input::Input;
use std::path::{Path, PathBuf};
use tracewright_analysis::{Detail, Selection, Summary, VisitedRecord};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::Recording;

#[derive(clap::Args)]
pub struct BaselineFlag {
    /// Show what has changed since this recording
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

/// An opened baseline.
pub struct Baseline {
    pub path: PathBuf,
    pub recording: Recording,
    /// The user's selectors, with the metric that the newer recording is shown by.
    pub selection: Selection,
}

impl BaselineFlag {
    pub fn path(&self) -> Option<&Path> {
        self.baseline.as_deref()
    }

    /// Opens the baseline, if one was named.
    pub fn open(
        self,
        input: &Input,
        newer: &Recording,
        selection: &Selection,
    ) -> Result<Option<Baseline>, Failure> {
        self.baseline.map(|path| Baseline::open(path, input, newer, selection)).transpose()
    }
}

impl Baseline {
    /// Opens it. It has to have the same sources for the metric as `newer`.
    pub fn open(
        path: PathBuf,
        input: &Input,
        newer: &Recording,
        selection: &Selection,
    ) -> Result<Self, Failure> {
        let recording = input.open_another(&path)?;
        let metric = selection.metric_or_default(&newer.info);
        let describe = |info| metric.resolve(info).describe_sources(info);
        let older = describe(&recording.info);
        let newer = describe(&newer.info);
        if older != newer {
            return Err(Failure::cannot(
                "compare with",
                &path,
                format!("it has {older}, and the recording has {newer}"),
            )
            .advise("record both with the same sources, or choose a --weight that both have"));
        }
        let selection = Selection { metric: Some(metric), ..selection.clone() };
        Ok(Self { path, recording, selection })
    }

    /// Gives the baseline's summary, and then the newer recording's, which has the warnings of both.
    pub fn summarize_with(
        &mut self,
        newer: &mut Recording,
        selection: &Selection,
    ) -> (Summary, Summary) {
        self.visit_with(newer, selection, |_, _, _| {})
    }

    /// Like [`Self::summarize_with`], and shows each record to a visitor, after the index of its
    /// recording. The baseline's is 0.
    pub fn visit_with(
        &mut self,
        newer: &mut Recording,
        selection: &Selection,
        mut visitor: impl FnMut(usize, &Recording, &VisitedRecord),
    ) -> (Summary, Summary) {
        let mut summarize = |side, selection: &Selection, recording| {
            selection.summarize(recording, Detail::Totals, |it, seen| visitor(side, it, seen))
        };
        let before = summarize(0, &self.selection, &mut self.recording);
        let mut after = summarize(1, selection, newer);
        after.warnings.extend(warnings(&before, &after));
        (before, after)
    }
}

/// The baseline's warnings, marked as such, without those that the newer recording has too.
pub fn warnings(baseline: &Summary, newer: &Summary) -> Vec<Diagnostic> {
    let own = baseline.warnings.iter().filter(|warning| !newer.warnings.contains(warning));
    own.map(|it| it.clone().prefixed("in the baseline, ")).collect()
}
