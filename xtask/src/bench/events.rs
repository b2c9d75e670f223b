//! What a tracepoint costs the program and the disk, beside LTTng-UST.

use super::emitter::{self, COST, Emitter, Kind, SIZE};
use super::interleave::{Candidate, Series, run_interleaved};
use super::lttng::{self, Lttng};
use super::verdict::Target::{AtLeast, AtMost};
use super::verdict::Verdict;
use super::{Bench, Benchmark};
use anyhow::Result;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "events",
    about: "time and bytes a tracepoint, enabled and disabled, beside LTTng-UST",
    packages: lttng::PACKAGES,
    run,
};

/// LTTng is given this many times fewer events, so that at the target both run equally long.
const SPEEDUP: u32 = 8;

struct Tracers<'a> {
    bench: &'a Bench,
    lttng: Lttng,
    ours: Emitter,
    theirs: Emitter,
}

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    let ours = Emitter::with_our_header(bench)?;
    let theirs = Emitter::with_lttng(bench)?;
    let tracers = Tracers { bench, lttng: Lttng::start(bench), ours, theirs };

    let [ours, lttng] = tracers.enabled("Two integers", Kind::Integers, 20_000_000, 5)?;
    let cost = lttng.ratio_to(&ours, COST)?;
    let size = ours.ratio_to(&lttng, SIZE)?;
    let mut verdicts = vec![
        Verdict::new("events: LTTng's cost / ours", cost, AtLeast(SPEEDUP.into())),
        Verdict::new("events: our bytes / LTTng's", size, AtMost(0.5)),
    ];
    verdicts.extend(tracers.disabled()?);
    tracers.enabled("An integer and a string", Kind::String, 4_000_000, 3)?;
    tracers.enabled("A span, which for LTTng is two events", Kind::Span, 2_000_000, 3)?;
    Ok(verdicts)
}

impl Tracers<'_> {
    fn enabled(&self, title: &str, kind: Kind, count: u64, rounds: usize) -> Result<[Series; 2]> {
        let theirs = self.theirs.firing(kind, count / u64::from(SPEEDUP));
        let candidates = [
            self.ours.firing(kind, count).under_tracewright(self.bench, "tracewright"),
            self.lttng.in_session(theirs, "LTTng"),
        ];
        run_interleaved(self.bench, title, rounds, candidates)
    }

    fn disabled(&self) -> Result<[Verdict; 2]> {
        let [ours, theirs] = [&self.ours, &self.theirs]
            .map(|emitter| emitter.firing(Kind::Integers, 100_000_000).disabled());
        let candidates = [
            Candidate::new("tracewright, no recorder", ours.command(), emitter::cost),
            self.lttng.without_session(theirs, "LTTng, no session"),
            ours.under_tracewright(self.bench, "tracewright, recording another event"),
            self.lttng.in_session(theirs, "LTTng, recording another event"),
        ];
        let [ours_idle, lttng_idle, ours, lttng] =
            run_interleaved(self.bench, "Disabled", 11, candidates)?;
        let verdict = |when, ratio| {
            Verdict::new(format!("events: our disabled cost / LTTng's, {when}"), ratio, AtMost(1.1))
        };
        Ok([
            verdict("no recorder", ours_idle.ratio_to(&lttng_idle, COST)?),
            verdict("recording another event", ours.ratio_to(&lttng, COST)?),
        ])
    }
}
