//! What watching locks costs, beside LTTng's pthread wrapper.

use super::calls::shell;
use super::emitter::{self, COST};
use super::interleave::{Candidate, Metric, PEAK_RSS, run_interleaved};
use super::lttng::Lttng;
use super::verdict::Target::{AtLeast, AtMost};
use super::verdict::Verdict;
use super::{Bench, Benchmark};
use crate::process;
use anyhow::{Result, ensure};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "locks",
    about: "time an uncontended lock, beside LTTng's wrapper, and memcached's throughput",
    packages: &[
        "babeltrace2",
        "gcc",
        "libc6-dev",
        "liblttng-ust-dev",
        "lttng-tools",
        "memcached",
        "mount",
        "util-linux",
    ],
    run: |bench| {
        let build = "for name in locker ../locks/client ../locks/cases; do gcc -O2 -pthread $SOURCES/$name.c -o ${name##*/}; done";
        process::run(&mut shell(bench, build))?;
        Ok(pairs(bench)?.into_iter().chain([memcached(bench)?, memory(bench)?]).collect())
    },
};

const RECORD: &str = "\"$TW\" record -q --locks -o locks.twr --";
const THROUGHPUT: Metric = Metric { heading: "thousand requests a second", unit: 1e3 };

/// Fails unless nothing was lost, and at least so many acquisitions were counted.
fn check_acquired(bench: &Bench, min: u64) -> Result<()> {
    let report = process::stdout_of(
        bench.tracewright("report").arg("--json").arg(bench.dir.join("locks.twr")),
    )?;
    let report: serde_json::Value = serde_json::from_str(&report)?;
    let acquired: u64 = report["rows"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|row| row["acquired"].as_u64())
        .sum();
    ensure!(
        report["health"]["lost"] == 0 && acquired >= min,
        "{acquired} of {min}: {}",
        report["health"]
    );
    Ok(())
}

fn pairs(bench: &Bench) -> Result<[Verdict; 2]> {
    const PAIRS: u64 = 30_000_000;
    const LTTNG_PAIRS: u64 = PAIRS / 30;
    let lttng = Lttng::start(bench);
    let mut wrapped = lttng.plain_command("env");
    wrapped
        .arg("LD_PRELOAD=liblttng-ust-pthread-wrapper.so.1")
        .arg(bench.dir.join("locker"))
        .arg(LTTNG_PAIRS.to_string());
    let candidates = [
        Candidate::new(
            "tracewright",
            shell(bench, &format!("exec {RECORD} ./locker {PAIRS}")),
            |run| check_acquired(bench, PAIRS).and_then(|()| emitter::cost(run)),
        ),
        Candidate::new(
            "not traced",
            shell(bench, &format!("exec ./locker {PAIRS}")),
            emitter::cost,
        ),
        Candidate::new("LTTng's wrapper", wrapped, |run| {
            let events = lttng.end_and_count()?;
            ensure!(events >= 3 * LTTNG_PAIRS, "LTTng kept only {events} events");
            emitter::cost(run)
        })
        .prepared_by(|| lttng.start_session("lttng_ust_pthread:*")),
    ];
    let [ours, alone, theirs] = run_interleaved(bench, "A lock and its unlock", 7, candidates)?;
    Ok([
        Verdict::new("locks: our cost / untraced", ours.ratio_to(&alone, COST)?, AtMost(2.0)),
        Verdict::new("locks: LTTng's cost / ours", theirs.ratio_to(&ours, COST)?, AtLeast(10.0)),
    ])
}

fn memcached(bench: &Bench) -> Result<Verdict> {
    const ROUNDS: u64 = 20_000;
    let serve = |name, recorder: &'static str| {
        let command =
            shell(bench, &format!("exec sh $SOURCES/../locks/serve.sh {ROUNDS} {recorder}"));
        Candidate::new(name, command, move |run| {
            if !recorder.is_empty() {
                check_acquired(bench, 16 * ROUNDS)?;
            }
            Ok(vec![(THROUGHPUT, run.number_after("requests a second:")?)])
        })
    };
    let [ours, alone] = run_interleaved(
        bench,
        "memcached, with 8 connections",
        9,
        [serve("tracewright", RECORD), serve("not traced", "")],
    )?;
    Ok(Verdict::new(
        "locks: memcached's throughput / untraced",
        ours.ratio_to(&alone, THROUGHPUT)?,
        AtLeast(0.9),
    ))
}

fn memory(bench: &Bench) -> Result<Verdict> {
    let make = |name, count: u64| {
        let command = shell(bench, &format!("COUNT={count} exec {RECORD} ./cases many"));
        Candidate::new(name, command, move |_| check_acquired(bench, count).map(|()| Vec::new()))
    };
    let [few, many] = run_interleaved(
        bench,
        "Locks at distinct addresses",
        3,
        [make("1 million", 1_000_000), make("4 million", 4_000_000)],
    )?;
    Ok(Verdict::new(
        "locks: memory for 4 million / for 1 million",
        many.ratio_to(&few, PEAK_RSS)?,
        AtMost(1.2),
    ))
}
