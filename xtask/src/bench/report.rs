//! Reporting on a perf.data, beside perf and samply.

use super::cpython::{self, INTERPRETER_LOOP, Workload};
use super::interleave::{Candidate, WALL, run_interleaved};
use super::verdict::{Target, Verdict};
use super::{Bench, Benchmark};
use crate::cargo;
use anyhow::{Result, ensure};
use std::fs;
use std::process::Command;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "report",
    about: "time to report on a perf.data of CPython, beside perf and samply",
    packages: cpython::PACKAGES,
    run,
};

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    let mut samply = Command::new(cargo::ensure_tool("samply")?);
    let recording = Workload::STANDARD.cached_perf_data(bench)?;
    let profile = bench.dir.join("samply.json.gz");
    samply.args(["import", "-s", "-o"]).arg(&profile).arg(&recording.path);
    let mut perf = Command::new("perf");
    perf.args(["report", "--stdio", "--no-inline", "-i"]).arg(&recording.path);

    let candidates = [
        recording.our_report(bench, "tracewright report")?,
        Candidate::new("perf report --stdio --no-inline", perf, |run| {
            run.text_after(INTERPRETER_LOOP).map(|_| vec![])
        }),
        Candidate::new("samply import -s", samply, |_| {
            ensure!(fs::metadata(&profile)?.len() > 0, "{} is empty", profile.display());
            fs::remove_file(&profile)?;
            Ok(vec![])
        }),
    ];
    let [ours, perf, samply] = run_interleaved(bench, "One perf.data", 5, candidates)?;
    Ok(vec![
        Verdict::new(
            "report: perf's time / ours",
            perf.ratio_to(&ours, WALL)?,
            Target::AtLeast(12.0),
        ),
        Verdict::new(
            "report: samply's time / ours",
            samply.ratio_to(&ours, WALL)?,
            Target::Above(1.0),
        ),
    ])
}
