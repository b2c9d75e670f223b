//! How `report` grows with the number of samples.

use super::cpython::{self, Recording, Workload};
use super::interleave::{PEAK_RSS, WALL, run_interleaved};
use super::measure::Run;
use super::verdict::{Target, Verdict};
use super::{Bench, Benchmark};
use anyhow::Result;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "scale",
    about: "time and memory to report on ten times the samples (keeps 4 GB in target/bench)",
    packages: cpython::PACKAGES,
    run,
};

const SMALL: Workload = Workload::STANDARD;
const LARGE: Workload = Workload { cpu_seconds: 10 * SMALL.cpu_seconds, ..SMALL };

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    let perfs =
        growth(bench, "perf.data", SMALL.cached_perf_data(bench)?, LARGE.cached_perf_data(bench)?)?;
    let ours = growth(bench, "our recording", record(bench, SMALL)?, record(bench, LARGE)?)?;
    Ok(perfs.into_iter().chain(ours).collect())
}

/// Never cached, since what the recorder writes may have changed.
fn record(bench: &Bench, workload: Workload) -> Result<Recording> {
    let path = bench.dir.join(format!("scale-{}s.twr", workload.cpu_seconds));
    eprintln!("  Recording {} s of CPython into {}", workload.cpu_seconds, path.display());
    Run::of(&mut workload.under_tracewright(bench, &path), &bench.dir)?;
    workload.check_our_recording(bench, &path)
}

fn growth(bench: &Bench, kind: &str, small: Recording, large: Recording) -> Result<[Verdict; 2]> {
    let candidates = [small.our_report(bench, "small")?, large.our_report(bench, "large")?];
    let [small, large] = run_interleaved(bench, &format!("Reporting on {kind}"), 5, candidates)?;
    let verdict = |what, metric, limit| {
        let what = format!("scale: {what} for ten times the samples, {kind}");
        anyhow::Ok(Verdict::new(what, large.ratio_to(&small, metric)?, Target::AtMost(limit)))
    };
    Ok([verdict("time", WALL, 11.0)?, verdict("memory", PEAK_RSS, 2.0)?])
}
