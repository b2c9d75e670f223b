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

/// Each workload, with the size of the perf.data that it gives.
const SIZES: [(&str, Workload); 3] = [
    ("100 MB", Workload { hertz: 3999, cpu_seconds: 3 }),
    ("380 MB", Workload::STANDARD),
    ("1 GB", Workload { cpu_seconds: 24, ..Workload::STANDARD }),
];

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    let verdicts = SIZES.into_iter().map(|(size, workload)| compare(bench, size, workload));
    Ok(verdicts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn compare(bench: &Bench, size: &str, workload: Workload) -> Result<Vec<Verdict>> {
    let mut samply = Command::new(cargo::ensure_tool("samply")?);
    let recording = workload.cached_perf_data(bench)?;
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
    let [ours, perf, samply] =
        run_interleaved(bench, &format!("A perf.data of {size}"), 5, candidates)?;
    Ok(vec![
        Verdict::new(
            format!("report: perf's time / ours, {size}"),
            perf.ratio_to(&ours, WALL)?,
            Target::AtLeast(12.0),
        ),
        Verdict::new(
            format!("report: samply's time / ours, {size}"),
            samply.ratio_to(&ours, WALL)?,
            Target::Above(1.0),
        ),
    ])
}
