//! The flags that say how stacks are added up: `--weight`, and those that shape them.

use crate::failure::{Failure, USAGE};
use crate::selectors::Selectors;
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use std::ffi::OsStr;
use tracewright_analysis::{METRICS, Metric, Selection, Shaping, Target};
use tracewright_recording::Info;

#[derive(clap::Args)]
pub struct Weighting {
    /// What stacks are weighted by: one of these, or a sampled event's name [default: the first of cpu, sleep, wait, peak and those events that was recorded]
    #[arg(long, value_parser = WeightName)]
    weight: Option<String>,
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

/// Lists the fixed weights, but takes any name, since only the recording knows its counters.
#[derive(Clone)]
pub struct WeightName;

impl TypedValueParser for WeightName {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue>>> {
        Some(Box::new(METRICS.iter().map(|it| PossibleValue::new(it.name).help(it.help))))
    }
}

/// Finds the metric that `--weight` names in a recording.
pub fn find_metric(name: &str, info: &Info) -> Result<&'static Metric, Failure> {
    Metric::named_in(name, info).ok_or_else(|| {
        let all = METRICS.iter().chain(Metric::of_counters(info));
        let names: Vec<_> = all.map(|metric| metric.name).collect();
        let advice = format!(
            "use one of {}; for one of perf's events, record with `--sample-on {name}`",
            names.join(", ")
        );
        Failure::new(format!("the recording has no weight `{name}`"))
            .advise(advice)
            .with_status(USAGE)
    })
}

impl Weighting {
    /// Joins these flags and the selectors into one selection of the recording that `info` describes.
    pub fn with(self, selectors: Selectors, info: &Info) -> Result<Selection, Failure> {
        let ShapingFlags { own_code, hide, fold, root } = self.shaping;
        let shaping = Shaping { root, fold, hide, own_code, ..Shaping::default() };
        let metric = self.weight.map(|name| find_metric(&name, info)).transpose()?;
        Ok(Selection { metric, shaping, ..selectors.into() })
    }
}
