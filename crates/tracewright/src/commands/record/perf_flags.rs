//! The flags that choose what is sampled and how often, as perf spells them.

use crate::failure::Failure;
use tracewright_capture::{CounterRequest, PerfEvent, Rate, highest_sample_rate};
use tracewright_recording::MAX_COUNTERS;

pub const DEFAULT_FREQUENCY: u32 = 999;
const MAX_FREQUENCY: u32 = 100_000;

#[derive(clap::Args)]
pub struct PerfFlags {
    /// Sample stacks on one of perf's events, such as cycles:u, cache-misses, page-faults or r01c4
    #[arg(long, value_name = "EVENT")]
    sample_on: Vec<String>,
    /// Samples for each second of a thread's CPU time [default: 999, or 499 in `top`]
    #[arg(short = 'F', long = "freq", value_name = "HZ")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_FREQUENCY.into()))]
    frequency: Option<u32>,
    /// Take a sample for every N of those events, in place of -F
    #[arg(short = 'c', value_name = "N", conflicts_with = "frequency")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..1 << 63))]
    period: Option<u64>,
    #[arg(short = 'g', hide = true)]
    with_stacks: bool,
    #[arg(long, hide = true)]
    call_graph: Option<String>,
}

/// What is to be sampled.
pub struct Sampling {
    /// Whether the flags ask for samples of CPU time.
    pub has_cpu: bool,
    /// The rate of those, whoever asks for them.
    pub cpu_frequency: u32,
    pub counters: Vec<CounterRequest>,
}

impl PerfFlags {
    /// `others` are the names of perf's events that were given with `-e`.
    pub fn into_sampling(
        self,
        others: Vec<String>,
        usual_frequency: u32,
    ) -> Result<Sampling, Failure> {
        let frequency =
            self.frequency.unwrap_or_else(|| usual_frequency.min(highest_sample_rate()));
        let usual_rate = self.period.map_or(Rate::Frequency(frequency), Rate::Period);
        let names: Vec<_> = self
            .sample_on
            .iter()
            .flat_map(|list| PerfEvent::split_list(list))
            .chain(others)
            .collect();
        if names.is_empty() && self.period.is_some() {
            let advice = "name one, as in `--sample-on page-faults -c 1`; `-F HZ` sets the rate for CPU time";
            return Err(Failure::new("`-c` has no event to count").advise(advice));
        }
        let has_cpu = names.is_empty() && self.frequency.is_some();
        let mut sampling = Sampling { has_cpu, cpu_frequency: frequency, counters: Vec::new() };
        for name in names {
            let event = PerfEvent::parse(&name)?;
            let rate = event.rate.unwrap_or(usual_rate);
            if event.is_clock() && event.is_unmodified() {
                sampling.has_cpu = true;
                sampling.cpu_frequency = match rate {
                    Rate::Frequency(frequency) => frequency.min(MAX_FREQUENCY),
                    Rate::Period(period) => {
                        (1_000_000_000 / period).clamp(1, MAX_FREQUENCY.into()) as u32
                    }
                };
            } else if sampling.counters.iter().any(|earlier| earlier.event.name == event.name) {
                let advice = "to sample it twice, name one, as in `page-faults/name=again/`";
                return Err(Failure::new(format!("`{}` is given twice", event.name)).advise(advice));
            } else if sampling.counters.len() == MAX_COUNTERS {
                return Err(Failure::new(format!(
                    "at most {MAX_COUNTERS} events can be sampled at once"
                )));
            } else {
                sampling.counters.push(CounterRequest { event, rate });
            }
        }
        Ok(sampling)
    }
}

/// Refuses a pattern for `-e` that can match no `provider:event`.
pub fn check_event_pattern(pattern: &str) -> Result<(), Failure> {
    if pattern.contains([':', '*', '?']) {
        return Ok(());
    }
    let mut advice = format!(
        "for all of a provider's, type `-e '{pattern}:*'`; for a function, type \
         `--count {pattern}` or `--calls {pattern}`"
    );
    if let [near, ..] = &PerfEvent::near_names(pattern)[..] {
        advice = format!("perf has the event `{near}`; {advice}");
    }
    let message = format!("`-e` takes tracepoints as `provider:event`, and `{pattern}` is none");
    Err(Failure::new(message).advise(advice))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pattern_that_can_match_a_tracepoint_is_accepted() {
        for pattern in ["shop:order", "shop:*", "*"] {
            assert!(
                check_event_pattern(pattern).is_ok() && !PerfEvent::is_meant(pattern),
                "{pattern}"
            );
        }
        assert!(check_event_pattern("shop").is_err());
        assert!(
            ["cycles", "cycles:u", "r1c4", "cpu/event=1/"].into_iter().all(PerfEvent::is_meant)
        );
        assert!(!["cycles:start", "faults:*"].into_iter().any(PerfEvent::is_meant));
    }
}
