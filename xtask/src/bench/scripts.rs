//! What a script's probes cost, beside bpftrace's.

use super::calls::shell;
use super::emitter::{self, COST};
use super::interleave::{Candidate, WALL, run_interleaved};
use super::measure::Run;
use super::verdict::Target::{AtLeast, AtMost};
use super::verdict::Verdict;
use super::{Bench, Benchmark};
use crate::process;
use anyhow::{Result, ensure};

pub const SCRIPTS: Benchmark = Benchmark {
    name: "scripts",
    about: "time a call that feeds a latency histogram, beside bpftrace, which needs root",
    packages: &["gcc", "libc6-dev", "bpftrace", "mount", "util-linux"],
    run,
};

fn check_calls(run: &Run, expected: u64) -> Result<()> {
    let found = run.number_after("@calls:")?;
    ensure!(found == expected as f64, "the script saw {found} of {expected} calls");
    Ok(())
}

/// Runs `NAME.stp`. The cost is taken from the whole run's time, so that a backlog of unhandled hits
/// counts.
pub fn ours<'a>(bench: &'a Bench, name: &str, calls: u64, threads: u64) -> Candidate<'a> {
    let script = format!("exec \"$TW\" run $SOURCES/{name}.stp -- ./caller {calls} {threads}");
    Candidate::new("tracewright run", shell(bench, &script), move |run| {
        check_calls(run, calls * threads)?;
        let cost = (COST, run.wall_seconds * 1e9 / calls as f64);
        Ok(if calls > 1 { vec![cost, emitter::cpu_each(run, calls * threads)] } else { Vec::new() })
    })
}

/// Returns how many times as much a call costs under `NAME.bt` as under `NAME.stp`.
fn compare(bench: &Bench, title: &str, name: &str) -> Result<f64> {
    const CALLS: u64 = 500_000;
    let script = format!(
        "exec unshare -m sh -ec 'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
         exec bpftrace $SOURCES/{name}.bt -c \"./caller {CALLS} 1\"'"
    );
    let theirs = Candidate::new("bpftrace", shell(bench, &script), |run| {
        check_calls(run, CALLS).and_then(|()| emitter::cost(run))
    });
    let [ours, theirs] =
        run_interleaved(bench, title, 5, [ours(bench, name, 40 * CALLS, 1), theirs])?;
    theirs.ratio_to(&ours, COST)
}

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    // Unoptimised, it starts with a push, which the kernel emulates in place of a second trap.
    process::run(&mut shell(
        bench,
        "gcc -O0 -fcf-protection=none -shared -fPIC $SOURCES/callee.c -o libcallee.so
         gcc -O2 -pthread $SOURCES/caller.c -L. -lcallee -Wl,-rpath,$PWD -o caller",
    ))?;
    let with_entry = compare(bench, "A call's latency, by @entry", "latency")?;
    let by_thread = compare(bench, "A call's latency, by s[tid()]", "by_thread")?;
    let alone = Candidate::new("not probed", shell(bench, "exec ./caller 1 1"), |_| Ok(Vec::new()));
    let [short, alone] = run_interleaved(
        bench,
        "A program that makes one call",
        9,
        [ours(bench, "latency", 1, 1), alone],
    )?;
    Ok(vec![
        Verdict::new("scripts: bpftrace's cost / ours, by @entry", with_entry, AtLeast(20.0)),
        Verdict::new("scripts: bpftrace's cost / ours, by s[tid()]", by_thread, AtLeast(25.0)),
        Verdict::new(
            "scripts: added to a short program",
            short.excess_over(&alone, WALL)? * 1e3,
            AtMost(50.0),
        )
        .in_unit("ms"),
    ])
}
