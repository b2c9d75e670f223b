//! The earlier recording that `report`, `view` and `export` compare with.

use crate::failure::Failure;
use crate::input::Input;
use std::path::{Path, PathBuf};
use tracewright_analysis::{Health, Measure, Selection};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::Recording;

#[derive(clap::Args)]
pub struct Flag {
    /// Show what has changed since this recording
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

pub struct Baseline {
    pub path: PathBuf,
    pub recording: Recording,
    /// The user's, with the measure that the newer recording is shown by.
    pub selection: Selection,
}

impl Flag {
    pub fn path(&self) -> Option<&Path> {
        self.baseline.as_deref()
    }

    pub fn open(
        self,
        input: &Input,
        newer: &Recording,
        selection: &Selection,
    ) -> Result<Option<Baseline>, Failure> {
        let Some(path) = self.baseline else { return Ok(None) };
        let recording = input.open_another(&path)?;
        let measure = selection.measure.unwrap_or(Measure::fitting(&newer.info));
        let sources = [&recording, newer].map(|it| source(it, measure));
        if sources[0] != sources[1] {
            let [older, newer] = sources;
            return Err(Failure::cannot(
                "compare with",
                &path,
                format!("it has {older}, and the recording has {newer}"),
            )
            .advise("record both with the same sources, or choose a --weight that both have"));
        }
        let selection = Selection { measure: Some(measure), ..selection.clone() };
        Ok(Some(Baseline { path, recording, selection }))
    }
}

/// Where a recording's times come from.
fn source(Recording { info, .. }: &Recording, measure: Measure) -> &'static str {
    match measure {
        Measure::Cpu if info.sample_period.is_some() => "samples",
        Measure::Cpu if info.times_calls => "timed calls but no samples",
        Measure::Cpu => "no samples",
        Measure::Wall if info.has_off_cpu && info.sample_period.is_some() => "samples and sleeps",
        Measure::Sleep | Measure::Wall if info.has_off_cpu => "sleeps",
        Measure::Sleep | Measure::Wall => "no sleeps",
        Measure::Wait | Measure::Blame if info.has_locks => "locks",
        Measure::Wait | Measure::Blame => "no locks",
    }
}

/// The baseline's, marked as such, but for those that the recording has too.
pub fn warnings(baseline: &Health, newer: &Health) -> Vec<Diagnostic> {
    let own = baseline.warnings.iter().filter(|warning| !newer.warnings.contains(warning));
    own.map(|it| Diagnostic { message: format!("in the baseline, {}", it.message), ..it.clone() })
        .collect()
}
