//! How the counts and the durations of calls, spans and system calls differ between two sets of runs.

use crate::events::{Durations, EventTotals, Percentile};
use std::collections::BTreeMap;
use tracewright_schema::{EventKind, EventType};

/// More calls than chance explains are past a limit if they are this many standard deviations more.
const DEVIATIONS: f64 = 2.5;
/// A few calls are enough if they take this many times the limit, and there are at least [`FEW`].
const FAR: f64 = 2.0;
const FEW: u64 = 4;
/// A burst of interrupts can add this many nanoseconds in all to the calls of any run.
const HICCUP: u64 = 1_000_000;

/// One name's totals in each run of one side. A run that lacks the name has empty ones.
#[derive(Clone, Default)]
pub struct Runs(Vec<EventTotals>);

impl Runs {
    /// The median of a figure among the runs that have it. Of two in the middle, it is their mean.
    pub fn median(&self, figure: impl Fn(&EventTotals) -> Option<u64>) -> Option<u64> {
        let mut all: Vec<_> = self.0.iter().filter_map(figure).collect();
        all.sort_unstable();
        Some(all.get(all.len() / 2)?.midpoint(all[(all.len() - 1) / 2]))
    }

    /// The median of the runs' percentiles.
    pub fn percentile(&self, percentile: Percentile) -> Option<u64> {
        self.median(|run| run.durations.at(percentile))
    }

    /// The lowest and the highest of the runs' percentiles.
    fn extremes(&self, percentile: Percentile) -> Option<[u64; 2]> {
        let all = self.0.iter().filter_map(|run| run.durations.at(percentile));
        Some([all.clone().min()?, all.max()?])
    }

    /// How far apart the runs' percentiles are. `None` for a single run.
    pub fn spread(&self, percentile: Percentile) -> Option<u64> {
        self.extremes(percentile).filter(|_| self.0.len() > 1).map(|[low, high]| high - low)
    }

    fn durations(&self) -> impl Iterator<Item = &Durations> {
        self.0.iter().map(|run| &run.durations)
    }

    fn count(&self) -> u64 {
        self.durations().map(|it| it.count).sum()
    }

    fn count_above(&self, limit: f64) -> u64 {
        self.durations().map(|it| it.count_above(limit as u64)).sum()
    }
}

/// One name, in the baseline's runs and in the new ones.
pub struct Latency {
    /// The call, span, event or system call.
    pub name: String,
    /// Which of those it is.
    pub kind: EventKind,
    /// The baseline's runs.
    pub before: Runs,
    /// The new runs.
    pub after: Runs,
}

/// What a limit on a percentile's growth makes of a [`Latency`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    /// It has not grown by more.
    Within,
    /// It has, but so few calls or so uneven runs may do that by chance.
    Noise,
    /// It has, beyond that.
    Above,
}

impl Latency {
    /// Joins each side's runs by name. Each run has its event types with their totals.
    pub fn of_runs(sides: [Vec<Vec<(&EventType, EventTotals)>>; 2]) -> Vec<Self> {
        let empty = sides.each_ref().map(|runs| Runs(vec![EventTotals::default(); runs.len()]));
        let mut named = BTreeMap::<_, (EventKind, [Runs; 2])>::new();
        for (side, runs) in sides.into_iter().enumerate() {
            for (run, rows) in runs.into_iter().enumerate() {
                for (event, totals) in rows {
                    let key = (event.name.clone(), event.kind as u8);
                    named.entry(key).or_insert((event.kind, empty.clone())).1[side].0[run] = totals;
                }
            }
        }
        let named = named.into_iter();
        named
            .map(|((name, _), (kind, [before, after]))| Self { name, kind, before, after })
            .collect()
    }

    /// Judges a percentile against a limit on its growth, in percent. `None` if a side has no durations.
    pub fn judge(&self, percentile: Percentile, limit: f64) -> Option<Growth> {
        let Self { before, after, .. } = self;
        let old = before.percentile(percentile)?;
        let new = after.percentile(percentile)?;
        let allowed = old as f64 * (1.0 + limit / 100.0);
        if new as f64 <= allowed {
            return Some(Growth::Within);
        }
        let are_apart = after.extremes(percentile)?[0] > before.extremes(percentile)?[1]
            && new - old > before.spread(percentile).unwrap_or(0);
        // If nothing had changed, about this share of either side's calls would be past the percentile.
        let usual = (1.0 - percentile.share()).max(1.0 / before.count() as f64);
        let found = after.count_above(allowed) as f64 / after.count() as f64;
        let variance =
            usual * (1.0 - usual) * (1.0 / before.count() as f64 + 1.0 / after.count() as f64);
        let are_many = found - usual > DEVIATIONS * variance.sqrt();
        let far = allowed * FAR;
        let usually_far = before.count_above(far) * after.count() / before.count();
        let are_far = new as f64 > far && after.count_above(far) >= FEW + 2 * usually_far;
        let has_many_runs = before.0.len().min(after.0.len()) as u64 >= FEW;
        let is_hiccup = after.count_above(allowed).saturating_mul(new - old) < HICCUP;
        let is_real = are_apart && (has_many_runs || (!is_hiccup && (are_many || are_far)));
        Some(if is_real { Growth::Above } else { Growth::Noise })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A run with so many calls of 1,000 µs, and so many of another number of µs.
    fn run(quick: u64, (count, duration): (u64, u64)) -> EventTotals {
        let mut totals = EventTotals::default();
        (0..quick).for_each(|_| totals.durations.add(1_000_000));
        (0..count).for_each(|_| totals.durations.add(duration * 1000));
        totals
    }

    fn judge(before: Vec<EventTotals>, after: Vec<EventTotals>) -> Option<Growth> {
        let name = String::new();
        let latency =
            Latency { name, kind: EventKind::Span, before: Runs(before), after: Runs(after) };
        latency.judge(Percentile::P99, 20.0)
    }

    #[test]
    fn a_tail_fails_if_it_is_too_thick_or_too_long_for_chance() {
        let against_flat = |after| judge(vec![run(200, (0, 0))], vec![after]);
        assert_eq!(against_flat(run(190, (10, 1100))), Some(Growth::Within));
        assert_eq!(against_flat(run(197, (3, 9000))), Some(Growth::Noise));
        assert_eq!(against_flat(run(196, (4, 1500))), Some(Growth::Noise));
        assert_eq!(against_flat(run(196, (4, 9000))), Some(Growth::Above));
        assert_eq!(against_flat(run(190, (10, 1500))), Some(Growth::Above));
        assert_eq!(against_flat(run(0, (0, 0))), None);
    }

    #[test]
    fn a_brief_burst_among_very_short_calls_is_noise() {
        let short = |slow: u64| {
            let mut totals = EventTotals::default();
            (0..400).for_each(|call| totals.durations.add(if call < slow { 40_000 } else { 5000 }));
            vec![totals]
        };
        assert_eq!(judge(short(0), short(12)), Some(Growth::Noise));
        assert_eq!(judge(short(0), short(40)), Some(Growth::Above));
    }

    #[test]
    fn growth_within_the_spread_of_the_runs_is_noise() {
        let runs = |tails: [u64; 3]| tails.map(|tail| run(900, (100, tail))).to_vec();
        let before = runs([2000, 2100, 4000]);
        assert_eq!(judge(before.clone(), runs([3000, 3100, 3200])), Some(Growth::Noise));
        assert_eq!(judge(before.clone(), runs([2000, 9000, 9000])), Some(Growth::Noise));
        assert_eq!(judge(before, runs([8000, 9000, 9000])), Some(Growth::Above));
    }
}
