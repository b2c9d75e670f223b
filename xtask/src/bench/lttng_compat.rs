//! Replacing LTTng: recording a binary that was built for it, and reading a trace that it wrote.

use super::emitter::{COST, Emitter};
use super::interleave::{WALL, run_interleaved};
use super::lttng::{self, Lttng};
use super::print::{KIND, discarding_output, print_and_count};
use super::verdict::Target::AtLeast;
use super::verdict::Verdict;
use super::{Bench, Benchmark};
use anyhow::Result;
use std::process::Command;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "lttng",
    about: "one LTTng binary under us and under LTTng, and LTTng's trace beside babeltrace2",
    packages: lttng::PACKAGES,
    run,
};

/// LTTng is given this many times fewer events, so that at the target both run equally long.
const SPEEDUP: u32 = 5;

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    let lttng = Lttng::start(bench);
    let program = Emitter::with_lttng(bench)?;
    Ok(vec![recording(bench, &lttng, &program)?, reading(bench, &lttng, &program)?])
}

/// Each run is checked to have kept every event.
fn recording(bench: &Bench, lttng: &Lttng, program: &Emitter) -> Result<Verdict> {
    const EVENTS: u64 = 8_000_000;
    let candidates = [
        program.firing(KIND, EVENTS).under_tracewright(bench, "tracewright"),
        lttng.in_session(program.firing(KIND, EVENTS / u64::from(SPEEDUP)), "LTTng"),
    ];
    let [ours, theirs] = run_interleaved(bench, "Two integers", 5, candidates)?;
    let ratio = theirs.ratio_to(&ours, COST)?;
    Ok(Verdict::new("lttng: LTTng's cost / ours, on one binary", ratio, AtLeast(SPEEDUP.into())))
}

fn reading(bench: &Bench, lttng: &Lttng, program: &Emitter) -> Result<Verdict> {
    const EVENTS: u64 = 1_500_000;
    let trace = lttng.record(bench, program.firing(KIND, EVENTS))?;
    print_and_count(bench, trace, EVENTS)?;
    let candidates = [
        discarding_output("tracewright print", bench.tracewright("print").arg(trace)),
        discarding_output("babeltrace2", Command::new("babeltrace2").arg(trace)),
    ];
    let title = format!("LTTng's trace of {EVENTS} events");
    let [ours, babeltrace] = run_interleaved(bench, &title, 3, candidates)?;
    let ratio = babeltrace.ratio_to(&ours, WALL)?;
    Ok(Verdict::new("lttng: babeltrace2's time / ours, on LTTng's trace", ratio, AtLeast(5.0)))
}
