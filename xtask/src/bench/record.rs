//! What recording costs the program and the disk, beside perf.

use super::cpython::{self, PASS_TIME, Recording, SAMPLES, Workload, pass_time};
use super::interleave::{Candidate, Measurements, Metric, Series, run_interleaved};
use super::verdict::{Target, Verdict};
use super::{Bench, Benchmark};
use anyhow::Result;
use std::fs;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "record",
    about: "file size and slowdown when sampling CPython, beside perf",
    packages: cpython::PACKAGES,
    run,
};

const FILE_SIZE: Metric = Metric { heading: "file MB", unit: 1e6 };

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    let slowdown = |workload: Workload, ours: &Series, perf: &Series| {
        let what = format!("record: program's time under us / under perf, {} Hz", workload.hertz);
        anyhow::Ok(Verdict::new(what, ours.ratio_to(perf, PASS_TIME)?, Target::AtMost(1.0)))
    };
    let [ours, perf] = compare(bench, Workload::STANDARD, 5)?;
    let size = perf.ratio_to(&ours, FILE_SIZE)?;
    let mut verdicts = vec![
        Verdict::new("record: perf's file size / ours", size, Target::AtLeast(200.0)),
        slowdown(Workload::STANDARD, &ours, &perf)?,
    ];

    // The differences are small at this rate, and many short rounds see through noise best.
    let default_rate = Workload { hertz: 999, cpu_seconds: 2 };
    let [ours, perf] = compare(bench, default_rate, 15)?;
    verdicts.push(slowdown(default_rate, &ours, &perf)?);
    Ok(verdicts)
}

fn compare(bench: &Bench, workload: Workload, rounds: usize) -> Result<[Series; 2]> {
    let our_file = bench.dir.join("record.twr");
    let perf_file = bench.dir.join("record.perf.data");
    let candidates = [
        Candidate::new("not recorded", workload.alone(), |run| Ok(vec![pass_time(run)?])),
        Candidate::new("tracewright record", workload.under_tracewright(bench, &our_file), |run| {
            measurements(pass_time(run)?, workload.check_our_recording(bench, &our_file)?)
        }),
        Candidate::new("perf record --call-graph dwarf", workload.under_perf(&perf_file), |run| {
            measurements(pass_time(run)?, workload.check_perf_data(bench, &perf_file)?)
        }),
    ];
    let title = format!("{} s at {} Hz", workload.cpu_seconds, workload.hertz);
    let [_, ours, perf] = run_interleaved(bench, &title, rounds, candidates)?;
    Ok([ours, perf])
}

/// Removes the file, so that the next round has none to set aside.
fn measurements(pass_time: (Metric, f64), recording: Recording) -> Result<Measurements> {
    let size = fs::metadata(&recording.path)?.len() as f64;
    fs::remove_file(&recording.path)?;
    Ok(vec![pass_time, (FILE_SIZE, size), (SAMPLES, recording.samples)])
}
