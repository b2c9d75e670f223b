//! `--sample-on`: samples of stacks on any perf event.

use super::source::{Needs, Resources, Source};
use crate::clock;
use crate::item::Item;
use crate::perf::{CounterRequest, OpenEvents, Rate};
use crate::stage::{Stage, Summary};
use std::rc::Rc;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Converter, InputRecord, Kind};
use tracewright_kernel::perf::Counts;
use tracewright_recording::{Counter, CounterId, Info};

/// The least time between two readings of a counter, in nanoseconds.
const READING_INTERVAL: u64 = 100_000_000;
/// A counter that lacks less than this share of the time was only read while it ran.
const NEGLIGIBLE: f64 = 0.01;

/// Takes a stack each time that one of these events has happened so many times.
pub struct CounterSource(pub Vec<CounterRequest>);

impl Source for CounterSource {
    fn request(&mut self, needs: &mut Needs, info: &mut Info) {
        let describe = |it: &CounterRequest| Counter {
            name: it.event.name.clone(),
            is_time: it.event.is_clock(),
        };
        info.counters = self.0.iter().map(describe).collect();
        needs.counters = self.0.clone();
        needs.requires_perf = true;
    }

    fn start(self: Box<Self>, resources: &Resources) -> Option<Box<dyn Stage>> {
        let tally =
            |request| Tally { request, scale: 1.0, next_reading: 0, sampled: 0, samples: 0 };
        let tallies = self.0.into_iter().map(tally).collect();
        Some(Box::new(CounterSampling { totals: resources.totals.clone()?, tallies }))
    }
}

struct Tally {
    request: CounterRequest,
    /// What each count is multiplied by, since the counter had to take turns with others.
    scale: f64,
    next_reading: u64,
    /// The sum of the samples' counts, before they were scaled.
    sampled: u64,
    samples: u64,
}

/// Scales the counts of multiplexed counters, and accounts for what has no sample.
struct CounterSampling {
    totals: Rc<OpenEvents>,
    tallies: Vec<Tally>,
}

fn scale(Counts { enabled, running, .. }: Counts) -> f64 {
    let scale = enabled as f64 / running as f64;
    if scale.is_finite() && scale > 1.0 + NEGLIGIBLE { scale } else { 1.0 }
}

impl Stage for CounterSampling {
    fn take(&mut self, item: &mut Item, _: &mut Converter) {
        let Item::Record(InputRecord { time, kind: Kind::Sample(sample), .. }) = item else {
            return;
        };
        let Some(counted) = &mut sample.counted else { return };
        let tally = &mut self.tallies[usize::from(counted.counter.0)];
        if *time >= tally.next_reading && tally.request.can_be_multiplexed() {
            tally.scale = scale(self.totals.totals(Some(counted.counter)));
            tally.next_reading = clock::now() + READING_INTERVAL;
        }
        tally.sampled = tally.sampled.saturating_add(counted.count);
        tally.samples += 1;
        if tally.scale > 1.0 {
            counted.count = (counted.count as f64 * tally.scale).round() as u64;
        }
    }

    fn finish(self: Box<Self>, _: u64, _: &mut Summary, converter: &mut Converter) {
        for (tally, counter) in self.tallies.iter().zip((0..).map(CounterId)) {
            let warnings =
                tally.warnings(self.totals.totals(Some(counter)), self.totals.sees_kernel);
            warnings.into_iter().for_each(|warning| converter.writer().warn(warning));
        }
    }
}

impl Tally {
    fn warnings(&self, totals: Counts, sees_kernel: bool) -> Vec<Diagnostic> {
        let name = &self.request.event.name;
        let mut warnings = Vec::new();
        if !sees_kernel && self.request.would_see_kernel() {
            warnings.push(Diagnostic::new(
                format!(
                    "`{name}` was counted only in user mode, as this user may not sample the kernel"
                ),
                "run as root, or run `sudo sysctl kernel.perf_event_paranoid=1`",
            ));
        }
        let fewer = "the CPU has only a few counters; sample fewer events at once";
        if self.request.can_be_multiplexed() && totals.running == 0 && totals.enabled > 0 {
            warnings.push(Diagnostic::new(format!("`{name}` never had a counter"), fewer));
        } else if self.request.can_be_multiplexed() && scale(totals) > 1.0 {
            let scale = scale(totals);
            let message = format!(
                "`{name}` had a counter for {:.0}% of the time, so its counts are scaled by about {scale:.2}",
                100.0 / scale
            );
            warnings.push(Diagnostic::new(message, fewer));
        }
        // Each thread counts on after its last sample, and a frequency is only steered towards.
        let tolerated = if self.request.rate == Rate::Period(1) { 0 } else { totals.value / 10 };
        if self.samples > 0 && totals.value.abs_diff(self.sampled) > tolerated {
            warnings.push(Diagnostic::new(
                format!(
                    "`{name}` was counted {} times, and its samples stand for {}",
                    totals.value, self.sampled
                ),
                if totals.lost > 0 {
                    "raise -c, so that none are lost"
                } else {
                    "take more samples, with a small -c"
                },
            ));
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::perf::PerfEvent;

    #[test]
    fn a_counter_that_took_turns_is_scaled_and_said_to_be() {
        let request =
            CounterRequest { event: PerfEvent::parse("cycles").unwrap(), rate: Rate::Period(100) };
        let tally = Tally { request, scale: 1.0, next_reading: 0, sampled: 1000, samples: 10 };
        let totals = |running| Counts { value: 1050, lost: 0, enabled: 1000, running };
        assert_eq!([0, 250, 999].map(|running| scale(totals(running))), [1.0, 4.0, 1.0]);
        let said = |running| {
            Vec::from_iter(tally.warnings(totals(running), true).into_iter().map(|it| it.message))
        };
        assert_eq!(
            said(250),
            ["`cycles` had a counter for 25% of the time, so its counts are scaled by about 4.00"]
        );
        assert_eq!(said(0), ["`cycles` never had a counter"]);
        assert!(said(999).is_empty());
    }
}
