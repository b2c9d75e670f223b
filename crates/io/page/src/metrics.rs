//! The metrics that the page offers, as `web/profile.mjs` reads them.

use crate::collect::SLICES;
use crate::survey::Survey;
use serde::Serialize;
use tracewright_analysis::{Aggregation, METRICS, Metric, Unit};
use tracewright_recording::Info;

/// An entry in the page's menu of weights.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageMetric {
    name: &'static str,
    title: &'static str,
    noun: &'static str,
    unit: &'static str,
    /// The tables whose rows it adds up.
    tables: Vec<String>,
    /// Whether a row's weight includes that of the rows below it in the tree.
    is_inclusive: bool,
    /// Whether it is the time on a critical path.
    is_of_path: bool,
    /// Whether it is in the menu.
    is_offered: bool,
    /// Why the baseline cannot be compared by it. `None` if it can, or if there is no baseline.
    mismatch: Option<String>,
    /// How many of its occurrences have no stack, and so are in no table.
    without_stack: u64,
    baseline_without_stack: u64,
    /// The flags of `record` that give it.
    flags: &'static str,
}

/// Describes each metric, and then the page's own, which is made from the timeline's slices.
/// `has_rows` says whether the table of a name has any.
pub fn describe(
    survey: &Survey,
    baseline: Option<&Survey>,
    has_rows: impl Fn(&str) -> bool,
) -> Vec<PageMetric> {
    let mismatch = |describe_sources: &dyn Fn(&Info) -> String| {
        let older = describe_sources(&baseline?.recording.info);
        let newer = describe_sources(&survey.recording.info);
        (older != newer).then(|| format!("the baseline has {older}, and the recording has {newer}"))
    };
    let info = &survey.recording.info;
    let of_charges = |metric: &Metric| PageMetric {
        name: metric.name,
        title: metric.title,
        noun: metric.noun,
        unit: metric.unit.name(),
        tables: metric.kinds.iter().map(|kind| kind.name(info)).collect(),
        is_inclusive: false,
        is_of_path: metric.is_critical(),
        is_offered: metric.name == initial(survey)
            || (metric.is_in(info) && metric.kinds.iter().any(|it| has_rows(&it.name(info)))),
        mismatch: mismatch(&|info| metric.describe_sources(info)),
        without_stack: survey.without_stack(metric),
        baseline_without_stack: baseline.map_or(0, |it| it.without_stack(metric)),
        flags: metric.sources[0].flags,
    };
    let of_slices = PageMetric {
        name: SLICES,
        title: "Spans and calls",
        noun: "spans and timed calls",
        unit: Unit::Nanoseconds.name(),
        tables: vec![SLICES.into()],
        is_inclusive: true,
        is_of_path: false,
        is_offered: SLICES == initial(survey) || has_rows(SLICES),
        mismatch: mismatch(&|info| sources_of_slices(info).into()),
        without_stack: 0,
        baseline_without_stack: 0,
        flags: "-e or --calls",
    };
    METRICS.iter().chain(Metric::of_counters(info)).map(of_charges).chain([of_slices]).collect()
}

fn sources_of_slices(info: &Info) -> &'static str {
    match (info.has_tracepoints, info.times_calls) {
        (true, true) => "tracepoints and timed calls",
        (true, false) => "tracepoints",
        (false, true) => "timed calls",
        (false, false) => "neither tracepoints nor timed calls",
    }
}

/// The name of the metric that the page opens with.
pub fn initial(survey: &Survey) -> &'static str {
    let metric = survey.summary.metric;
    let is_wanted = survey.selection.metric.is_some() || metric.is_in(&survey.recording.info);
    if is_wanted && metric.aggregation == Aggregation::Sum { metric.name } else { SLICES }
}
