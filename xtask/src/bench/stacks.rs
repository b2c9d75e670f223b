//! What a stack costs: on each `malloc`, beside heaptrack, and at each context switch.

use super::calls::{calls_of, shell};
use super::emitter::{self, COST};
use super::interleave::{Candidate, Series, run_interleaved};
use super::verdict::Target::{AtLeast, AtMost};
use super::verdict::Verdict;
use super::{Bench, Benchmark};
use crate::{process, tracepoints};
use anyhow::{Result, ensure};
use serde_json::Value;

pub const STACKS: Benchmark = Benchmark {
    name: "stacks",
    about: "time that a stack adds to each malloc, beside heaptrack",
    packages: &["gcc", "libc6-dev", "heaptrack"],
    run: |bench| {
        build_allocator(bench)?;
        let same = allocations(bench, "A malloc and a free, 20 frames deep", "")?;
        let varied = allocations(bench, "The same, with four frames at random", "varied")?;
        Ok(vec![
            Verdict::new("stacks: what heaptrack adds / what we add", same, AtLeast(3.0)),
            Verdict::new("stacks: the same, on varied stacks", varied, AtLeast(3.0)),
        ])
    },
};

pub const OFF_CPU: Benchmark = Benchmark {
    name: "off-cpu",
    about: "time of a round trip over pipes on one CPU, against the untraced program",
    packages: &["gcc", "libc6-dev"],
    run: round_trips,
};

fn build_allocator(bench: &Bench) -> Result<()> {
    process::run(&mut tracepoints::compiler("allocator.c", &bench.dir.join("allocator")))
}

/// Returns how many times as much heaptrack adds as we do.
fn allocations(bench: &Bench, title: &str, mode: &str) -> Result<f64> {
    const CALLS: u64 = 8_000_000;
    let program = |calls| format!("./allocator {calls} 1 {mode}");
    let record = "exec \"$TW\" record -q -o stacks.twr --calls libc.so:malloc --stacks --";
    let ours = shell(bench, &format!("{record} {}", program(CALLS)));
    let theirs = shell(bench, &format!("exec heaptrack -o heap {} 2>&1", program(CALLS / 5)));
    let candidates = [
        Candidate::new("tracewright --calls malloc --stacks", ours, |run| {
            let found = calls_of(bench, &bench.dir.join("stacks.twr"), "malloc")?;
            ensure!(found >= CALLS, "{found} calls were recorded");
            Ok([emitter::cost(run)?, vec![emitter::cpu_each(run, CALLS)]].concat())
        }),
        Candidate::new("heaptrack", theirs, |run| {
            let found = run.number_after("\tallocations:")?;
            ensure!(found >= (CALLS / 5) as f64, "{found} allocations were recorded");
            emitter::cost(run)
        }),
        Candidate::new("not recorded", shell(bench, &program(CALLS)), emitter::cost),
    ];
    let [ours, theirs, alone] = run_interleaved(bench, title, 5, candidates)?;
    let added = |series: &Series| series.excess_over(&alone, COST);
    Ok(added(&theirs)? / added(&ours)?)
}

fn round_trips(bench: &Bench) -> Result<Vec<Verdict>> {
    const PROGRAM: &str = "./pingpong 200000";
    process::run(&mut tracepoints::compiler("pingpong.c", &bench.dir.join("pingpong")))?;
    let ours =
        shell(bench, &format!("exec \"$TW\" record -q -o off-cpu.twr --off-cpu -- {PROGRAM}"));
    let candidates = [
        Candidate::new("tracewright --off-cpu", ours, |run| {
            let mut report = bench.tracewright("report");
            report.args(["--view", "health", "--json"]).arg(bench.dir.join("off-cpu.twr"));
            let report: Value = serde_json::from_str(&process::stdout_of(&mut report)?)?;
            ensure!(report["health"]["lost"] == 0, "{}", report["health"]);
            emitter::cost(run)
        }),
        Candidate::new("not recorded", shell(bench, PROGRAM), emitter::cost),
    ];
    let [ours, alone] = run_interleaved(bench, "A round trip", 5, candidates)?;
    let ratio = ours.ratio_to(&alone, COST)?;
    Ok(vec![Verdict::new("off-cpu: a round trip's time with it / without", ratio, AtMost(2.0))])
}
