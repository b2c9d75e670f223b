//! Printing events, beside babeltrace2.

use super::emitter::{Emitter, Kind};
use super::interleave::{Candidate, WALL, run_interleaved};
use super::lttng::{self, Lttng};
use super::measure::Run;
use super::verdict::{Target, Verdict};
use super::{Bench, Benchmark};
use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;
use std::process::Command;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "print",
    about: "time to print events, beside babeltrace2, and memory on 100 million",
    packages: lttng::PACKAGES,
    run,
};

pub const KIND: Kind = Kind::Integers;

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    let ours = Emitter::with_our_header(bench)?;
    Ok(vec![speed(bench, &ours)?, memory(bench, &ours)?])
}

fn speed(bench: &Bench, ours: &Emitter) -> Result<Verdict> {
    const EVENTS: u64 = 3_000_000;
    let lttng = Lttng::start(bench);
    let file = bench.dir.join("print.twr");
    let trace = lttng.record(bench, Emitter::with_lttng(bench)?.firing(KIND, EVENTS))?;
    ours.firing(KIND, EVENTS).record(bench, &file)?;
    print_and_count(bench, &file, EVENTS)?;

    let candidates = [
        discarding_output("tracewright print", bench.tracewright("print").arg(&file)),
        discarding_output("babeltrace2", Command::new("babeltrace2").arg(trace)),
    ];
    let [ours, babeltrace] = run_interleaved(bench, &format!("{EVENTS} events"), 2, candidates)?;
    fs::remove_file(file)?;
    let ratio = babeltrace.ratio_to(&ours, WALL)?;
    Ok(Verdict::new("print: babeltrace2's time / ours", ratio, Target::AtLeast(20.0)))
}

fn memory(bench: &Bench, ours: &Emitter) -> Result<Verdict> {
    const EVENTS: u64 = 100_000_000;
    let file = bench.dir.join("print.twr");
    ours.firing(KIND, EVENTS).record(bench, &file)?;
    let megabytes = print_and_count(bench, &file, EVENTS)?.peak_rss_bytes / 1e6;
    fs::remove_file(file)?;
    let what = format!("print: peak memory on {EVENTS} events");
    Ok(Verdict::new(what, megabytes, Target::Below(200.0)).in_unit("MB"))
}

/// The run's peak memory is that of the pipeline's largest process.
pub fn print_and_count(bench: &Bench, file: &Path, expected: u64) -> Result<Run> {
    let script = format!("printf 'events: '; \"$@\" | LC_ALL=C grep -cF {}", KIND.event());
    let run = Run::of(&mut in_shell(&script, bench.tracewright("print").arg(file)), &bench.dir)?;
    let printed = run.number_after("events:")?;
    ensure!(printed == expected as f64, "`print` showed {printed} events of {expected}");
    Ok(run)
}

/// Nothing is left to inspect, so the caller counts the events beforehand.
pub fn discarding_output(name: &'static str, command: &Command) -> Candidate<'static> {
    Candidate::new(name, in_shell("exec \"$@\" >/dev/null", command), |_| Ok(vec![]))
}

fn in_shell(script: &str, command: &Command) -> Command {
    let mut shell = Command::new("bash");
    shell.args(["-o", "pipefail", "-c", script, "bash"]);
    shell.arg(command.get_program()).args(command.get_args());
    shell
}
