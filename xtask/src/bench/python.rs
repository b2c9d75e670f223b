//! What Python's frames cost the program, beside py-spy.

use super::cpython::{self, PASS_TIME, Workload, pass_time};
use super::interleave::{Candidate, run_interleaved};
use super::verdict::{Target, Verdict};
use super::{Bench, Benchmark};
use crate::process::stdout_of;
use crate::runtimes;
use anyhow::{Result, ensure};
use std::fs;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "python",
    about: "slowdown when sampling Python's frames with the native ones, beside py-spy",
    packages: cpython::PACKAGES,
    run,
};

/// Every true profile of the workload names its file.
const SCRIPT: &str = "workload.py";

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    runtimes::ensure_py_spy()?;
    let workload = Workload { hertz: 999, cpu_seconds: 1 };
    let our_file = bench.dir.join("python.twr");
    let their_file = bench.dir.join("python.folded");
    let candidates = [
        Candidate::new("not recorded", workload.alone(), |run| Ok(vec![pass_time(run)?])),
        Candidate::new("tracewright record", workload.under_tracewright(bench, &our_file), |run| {
            workload.check_our_recording(bench, &our_file)?;
            let report = stdout_of(bench.tracewright("report").arg(&our_file))?;
            ensure!(report.contains(SCRIPT), "our report has no Python frames");
            fs::remove_file(&our_file)?;
            Ok(vec![pass_time(run)?])
        }),
        Candidate::new("py-spy record --native", workload.under_py_spy(&their_file), |run| {
            ensure!(
                fs::read_to_string(&their_file)?.contains(SCRIPT),
                "py-spy has no Python frames"
            );
            Ok(vec![pass_time(run)?])
        }),
    ];
    let [alone, ours, theirs] = run_interleaved(bench, "1 s at 999 Hz", 15, candidates)?;
    let slowdown = ours.ratio_to(&alone, PASS_TIME)?;
    let added = (slowdown - 1.0) / (theirs.ratio_to(&alone, PASS_TIME)? - 1.0);
    Ok(vec![
        Verdict::new("python: program's time under us / alone", slowdown, Target::AtMost(1.08)),
        Verdict::new("python: time that we add / that py-spy adds", added, Target::AtMost(0.1)),
    ])
}
