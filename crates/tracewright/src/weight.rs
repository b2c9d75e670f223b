//! The flags that say how stacks are added up: `--weight`, and those that shape them.

use crate::selectors::Selectors;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use tracewright_analysis::{METRICS, Metric, Selection, Shaping, Target};

#[derive(clap::Args)]
pub struct Weighting {
    /// What stacks are weighted by [default: the first of cpu, sleep and wait that was recorded]
    #[arg(long, value_parser = metric_parser())]
    weight: Option<&'static Metric>,
    #[command(flatten)]
    shaping: ShapingFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Shaping stacks")]
struct ShapingFlags {
    /// Charge the standard library, the runtime and the kernel to the code that called them
    #[arg(long)]
    own_code: bool,
    /// Drop such frames, and give their own weight to the caller; also MODULE:FUNCTION
    #[arg(long, value_name = "GLOB")]
    hide: Vec<Target>,
    /// Drop what such frames call, and give them its weight
    #[arg(long, value_name = "GLOB")]
    fold: Vec<Target>,
    /// Keep the stacks that go through such a frame, and start them there
    #[arg(long, value_name = "GLOB")]
    root: Vec<Target>,
}

fn metric_parser() -> impl TypedValueParser<Value = &'static Metric> {
    let values = METRICS.iter().map(|metric| PossibleValue::new(metric.name).help(metric.help));
    PossibleValuesParser::new(values).try_map(|name| Metric::named(&name).ok_or("no such weight"))
}

impl Weighting {
    /// Joins these flags and the selectors into one selection.
    pub fn with(self, selectors: Selectors) -> Selection {
        let ShapingFlags { own_code, hide, fold, root } = self.shaping;
        let shaping = Shaping { root, fold, hide, own_code, ..Shaping::default() };
        Selection { metric: self.weight, shaping, ..selectors.into() }
    }
}
