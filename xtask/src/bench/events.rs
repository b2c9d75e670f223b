//! What a tracepoint costs the program and the disk, beside LTTng-UST and Tracy.

use super::emitter::{self, COST, Emitter, Kind, SIZE};
use super::interleave::{Candidate, Series, run_interleaved};
use super::lttng::{self, Lttng};
use super::verdict::Target::{AtLeast, AtMost};
use super::verdict::Verdict;
use super::{Bench, Benchmark};
use anyhow::Result;
use std::process::Command;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "events",
    about: "time and bytes a tracepoint, enabled and disabled, beside LTTng-UST and Tracy",
    packages: lttng::PACKAGES,
    run,
};

/// LTTng is given this many times fewer events, so that at the target both run equally long.
const SPEEDUP: u32 = 10;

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
    verdicts.extend([tracers.strings()?, tracers.spans()?]);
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

    fn strings(&self) -> Result<Verdict> {
        const EVENTS: u64 = 10_000_000;
        let ours = |kind, name| self.ours.firing(kind, EVENTS).under_tracewright(self.bench, name);
        let candidates = [
            ours(Kind::String, "tracewright"),
            ours(Kind::Integers, "the same with two integers"),
            self.lttng.in_session(self.theirs.firing(Kind::String, EVENTS / 10), "LTTng"),
        ];
        let [string, plain, _] =
            run_interleaved(self.bench, "An integer and a string", 5, candidates)?;
        let ratio = string.ratio_to(&plain, COST)?;
        Ok(Verdict::new("events: cost with a string / with two integers", ratio, AtMost(2.0)))
    }

    fn spans(&self) -> Result<Verdict> {
        const SPANS: u64 = 8_000_000;
        // Tracy listens and broadcasts. With no network it only queues its zones, which is its best case.
        let zones = Emitter::with_tracy(self.bench)?.firing(Kind::Span, SPANS).command();
        let mut tracy = Command::new("unshare");
        tracy.arg("--net").arg(zones.get_program()).args(zones.get_args());
        let settings = ["TRACY_NO_SYS_TRACE", "TRACY_ONLY_LOCALHOST", "TRACY_NO_INVARIANT_CHECK"];
        tracy.envs(settings.map(|name| (name, "1")));
        let candidates = [
            self.ours.firing(Kind::Span, SPANS).under_tracewright(self.bench, "tracewright"),
            Candidate::new("Tracy", tracy, emitter::cost),
            self.lttng
                .in_session(self.theirs.firing(Kind::Span, SPANS / 10), "LTTng, as two events"),
        ];
        let [ours, tracy, _] = run_interleaved(self.bench, "A span", 5, candidates)?;
        let ratio = tracy.ratio_to(&ours, COST)?;
        Ok(Verdict::new("events: Tracy's cost of a span / ours", ratio, AtLeast(1.0)))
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
