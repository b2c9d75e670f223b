//! Runs the commands to compare in turn, round after round, so that drift in the machine's speed
//! affects them all alike.

use super::measure::Run;
use super::{Bench, table};
use anyhow::{Context, Result};
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    /// A column's heading, with the unit that is shown.
    pub heading: &'static str,
    /// What a measurement is divided by, to be shown in that unit.
    pub unit: f64,
}

pub const WALL: Metric = Metric { heading: "wall s", unit: 1.0 };
pub const PEAK_RSS: Metric = Metric { heading: "peak MB", unit: 1e6 };

pub type Measurements = Vec<(Metric, f64)>;
type Inspect<'a> = dyn Fn(&Run) -> Result<Measurements> + 'a;

/// One of the commands to compare.
pub struct Candidate<'a> {
    name: &'static str,
    command: Command,
    prepare: Box<dyn Fn() -> Result<()> + 'a>,
    inspect: Box<Inspect<'a>>,
}

impl<'a> Candidate<'a> {
    /// `inspect` is called after each run, and is not timed. It fails unless the work was really
    /// done, and returns any measurements beyond [`WALL`] and [`PEAK_RSS`].
    pub fn new(
        name: &'static str,
        command: Command,
        inspect: impl Fn(&Run) -> Result<Measurements> + 'a,
    ) -> Self {
        Self { name, command, prepare: Box::new(|| Ok(())), inspect: Box::new(inspect) }
    }

    /// `prepare` is called just before each run, and is not timed.
    pub fn prepared_by(self, prepare: impl Fn() -> Result<()> + 'a) -> Self {
        Self { prepare: Box::new(prepare), ..self }
    }

    /// Measures it alone, after a run that is not counted.
    pub fn series(mut self, bench: &Bench, rounds: usize) -> Result<Series> {
        let runs = (0..=rounds).map(|_| self.measure(bench).context(self.name));
        Ok(Series(runs.collect::<Result<Vec<_>>>()?.split_off(1)))
    }

    fn measure(&mut self, bench: &Bench) -> Result<Measurements> {
        // Otherwise the previous candidate's dirty pages would be written during this one's run.
        crate::process::run(Command::new("sync").arg("--file-system").arg(&bench.dir))?;
        (self.prepare)()?;
        let run = Run::of(&mut self.command, &bench.dir)?;
        let mut measurements = vec![(WALL, run.wall_seconds), (PEAK_RSS, run.peak_rss_bytes)];
        measurements.extend((self.inspect)(&run)?);
        Ok(measurements)
    }
}

/// One candidate's measurements, round by round.
#[derive(Default)]
pub struct Series(Vec<Measurements>);

impl Series {
    /// The median of each round's ratio, which cancels more drift than a ratio of medians.
    pub fn ratio_to(&self, other: &Self, metric: Metric) -> Result<f64> {
        self.compare(other, metric, |a, b| a / b)
    }

    pub fn median(&self, metric: Metric) -> Result<f64> {
        self.compare(self, metric, |a, _| a)
    }

    /// The median of each round's difference.
    pub fn excess_over(&self, other: &Self, metric: Metric) -> Result<f64> {
        self.compare(other, metric, |a, b| a - b)
    }

    fn compare(&self, other: &Self, metric: Metric, by: fn(f64, f64) -> f64) -> Result<f64> {
        median(self.values(metric).zip(other.values(metric)).map(|(a, b)| by(a, b)))
            .with_context(|| format!("a contender has no `{}`", metric.heading))
    }

    fn values(&self, metric: Metric) -> impl Iterator<Item = f64> {
        self.0.iter().flatten().filter(move |value| value.0 == metric).map(|value| value.1)
    }
}

/// Prints the medians, and returns each candidate's series. An uncounted round warms the caches.
pub fn run_interleaved<const N: usize>(
    bench: &Bench,
    title: &str,
    rounds: usize,
    mut candidates: [Candidate; N],
) -> Result<[Series; N]> {
    println!("\n  {title}, medians of {rounds} rounds");
    let mut all = [(); N].map(|()| Series::default());
    for round in 0..=rounds {
        // Each round starts with another candidate, so that none always follows the same one.
        for index in (0..N).map(|turn| (round + turn) % N) {
            let candidate = &mut candidates[index];
            let measurements = candidate.measure(bench).context(candidate.name)?;
            all[index].0.extend((round > 0).then_some(measurements));
        }
    }
    println!("{}", medians_table(&candidates.map(|candidate| candidate.name), &all));
    Ok(all)
}

fn medians_table(names: &[&str], all: &[Series]) -> String {
    let mut metrics = Vec::new();
    for (metric, _) in all.iter().flat_map(|series| series.0.iter().flatten()) {
        if !metrics.contains(metric) {
            metrics.push(*metric);
        }
    }
    let headings = [""].into_iter().chain(metrics.iter().map(|metric| metric.heading));
    let mut rows = vec![headings.map(String::from).collect()];
    for (name, series) in names.iter().zip(all) {
        let cells = metrics.iter().map(|&metric| {
            median(series.values(metric)).map_or("-".into(), |m| table::number(m / metric.unit))
        });
        rows.push([name.to_string()].into_iter().chain(cells).collect());
    }
    table::align(rows, 1)
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some(values[last / 2].midpoint(values[last.div_ceil(2)]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracewright_testkit::Scratch;

    #[test]
    fn medians_of_odd_even_and_no_values() {
        assert_eq!(median([9.0, 1.0, 2.0].into_iter()), Some(2.0));
        assert_eq!(median([9.0, 1.0, 2.0, 4.0].into_iter()), Some(3.0));
        assert_eq!(median([].into_iter()), None);
    }

    #[test]
    fn candidates_alternate_and_the_first_round_is_not_counted() {
        const TURN: Metric = Metric { heading: "turn", unit: 1.0 };
        let scratch = Scratch::new();
        let bench = Bench { executable: "unused".into(), dir: scratch.dir().into() };
        let candidate = |name| {
            let mut command = scratch.command("sh");
            command.args(["-c", "echo >> turns; echo turn: $(wc -l < turns)"]);
            Candidate::new(name, command, |run| Ok(vec![(TURN, run.number_after("turn:")?)]))
        };
        let [a, b] = run_interleaved(&bench, "turns", 3, [candidate("a"), candidate("b")]).unwrap();
        assert_eq!(a.values(TURN).collect::<Vec<_>>(), [4.0, 5.0, 8.0]);
        assert_eq!(b.values(TURN).collect::<Vec<_>>(), [3.0, 6.0, 7.0]);
        assert_eq!(a.ratio_to(&b, TURN).unwrap(), 8.0 / 7.0);
        assert_eq!(a.excess_over(&b, TURN).unwrap(), 1.0);
    }
}
