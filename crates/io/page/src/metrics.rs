//! The metrics that the page offers, as `web/profile.mjs` reads them.

use crate::collect::SLICES;
use crate::survey::Survey;
use serde::Serialize;
use tracewright_analysis::{Aggregation, METRICS, Metric, Unit};

/// An entry in the page's menu of weights.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageMetric {
    name: &'static str,
    title: &'static str,
    noun: &'static str,
    unit: &'static str,
    /// The tables whose rows it adds up.
    tables: Vec<&'static str>,
    /// Whether a row's weight includes that of the rows below it in the tree.
    is_inclusive: bool,
    is_recorded: bool,
    /// How many of its occurrences have no stack, and so are in no table.
    without_stack: u64,
    baseline_without_stack: u64,
    /// The flags of `record` that give it.
    flags: &'static str,
}

/// Describes each metric, and then the page's own, which is made from the timeline's slices.
pub fn describe(survey: &Survey, baseline: Option<&Survey>) -> Vec<PageMetric> {
    let of_charges = |metric: &Metric| PageMetric {
        name: metric.name,
        title: metric.title,
        noun: metric.noun,
        unit: metric.unit.name(),
        tables: metric.kinds.iter().map(|kind| kind.name()).collect(),
        is_inclusive: false,
        is_recorded: metric.is_in(&survey.recording.info),
        without_stack: survey.without_stack(metric),
        baseline_without_stack: baseline.map_or(0, |it| it.without_stack(metric)),
        flags: metric.sources[0].flags,
    };
    let of_slices = PageMetric {
        name: SLICES,
        title: "Spans and calls",
        noun: "spans and timed calls",
        unit: Unit::Nanoseconds.name(),
        tables: vec![SLICES],
        is_inclusive: true,
        is_recorded: true,
        without_stack: 0,
        baseline_without_stack: 0,
        flags: "-e or --calls",
    };
    METRICS.iter().map(of_charges).chain([of_slices]).collect()
}

/// The name of the metric that the page opens with.
pub fn initial(survey: &Survey) -> &'static str {
    let metric = survey.summary.metric;
    let is_wanted = survey.selection.metric.is_some() || metric.is_in(&survey.recording.info);
    if is_wanted && metric.aggregation == Aggregation::Sum { metric.name } else { SLICES }
}
