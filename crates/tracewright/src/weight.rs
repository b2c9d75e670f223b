//! `--weight`, which chooses the metric that stack views and flame graphs measure.

use crate::selectors::Selectors;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use tracewright_analysis::{METRICS, Metric, Selection};

#[derive(clap::Args)]
pub struct Weighting {
    /// What stacks are weighted by [default: the first of cpu, sleep and wait that was recorded]
    #[arg(long, value_parser = metric_parser())]
    weight: Option<&'static Metric>,
}

fn metric_parser() -> impl TypedValueParser<Value = &'static Metric> {
    let values = METRICS.iter().map(|metric| PossibleValue::new(metric.name).help(metric.help));
    PossibleValuesParser::new(values).try_map(|name| Metric::named(&name).ok_or("no such weight"))
}

impl Weighting {
    /// Joins this flag and the selectors into one selection.
    pub fn with(self, selectors: Selectors) -> Selection {
        Selection { metric: self.weight, ..selectors.into() }
    }
}
