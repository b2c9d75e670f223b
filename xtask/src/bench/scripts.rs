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

/// The cost is taken from the whole run's time, so that a backlog of unhandled hits counts.
fn ours(bench: &Bench, calls: u64) -> Candidate<'_> {
    let script = format!("exec \"$TW\" run $SOURCES/latency.stp -- ./caller {calls} 1");
    Candidate::new("tracewright run", shell(bench, &script), move |run| {
        let cost = (calls > 1).then(|| (COST, run.wall_seconds * 1e9 / calls as f64));
        check_calls(run, calls).map(|()| Vec::from_iter(cost))
    })
}

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    const CALLS: u64 = 500_000;
    // Unoptimised, it starts with a push, which the kernel emulates in place of a second trap.
    process::run(&mut shell(
        bench,
        "gcc -O0 -fcf-protection=none -shared -fPIC $SOURCES/callee.c -o libcallee.so
         gcc -O2 -pthread $SOURCES/caller.c -L. -lcallee -Wl,-rpath,$PWD -o caller",
    ))?;
    let script = format!(
        "exec unshare -m sh -ec 'mount -t tracefs none /sys/kernel/tracing
         exec bpftrace $SOURCES/latency.bt -c \"./caller {CALLS} 1\"'"
    );
    let theirs = Candidate::new("bpftrace", shell(bench, &script), |run| {
        check_calls(run, CALLS).and_then(|()| emitter::cost(run))
    });
    let [sustained, theirs] =
        run_interleaved(bench, "A call's entry and return", 5, [ours(bench, 40 * CALLS), theirs])?;
    let alone = Candidate::new("not probed", shell(bench, "exec ./caller 1 1"), |_| Ok(Vec::new()));
    let [short, alone] =
        run_interleaved(bench, "A program that makes one call", 9, [ours(bench, 1), alone])?;
    Ok(vec![
        Verdict::new(
            "scripts: bpftrace's cost / ours",
            theirs.ratio_to(&sustained, COST)?,
            AtLeast(20.0),
        ),
        Verdict::new(
            "scripts: added to a short program",
            short.excess_over(&alone, WALL)? * 1e3,
            AtMost(50.0),
        )
        .in_unit("ms"),
    ])
}
