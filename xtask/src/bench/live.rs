//! What a live service pays: for being entered, for the agent's timers, and over a long run.

use super::calls::shell;
use super::interleave::{Candidate, Metric, run_interleaved};
use super::verdict::Target::{AtMost, Below};
use super::verdict::Verdict;
use super::{Bench, Benchmark};
use crate::process;
use anyhow::{Context, Result, ensure};

pub const LIVE: Benchmark = Benchmark {
    name: "live",
    about: "time the pauses that attaching causes, and sampling by the agent's timers",
    packages: &["gcc", "libc6-dev", "python3"],
    run: |bench| Ok(vec![pauses(bench)?, timers(bench)?]),
};

pub const ENDURANCE: Benchmark = Benchmark {
    name: "endurance",
    about: "record a service with every source for ten minutes, and watch both processes' memory",
    packages: &["gcc", "libc6-dev", "procps", "systemtap-sdt-dev"],
    run: endurance,
};

const PAUSE: Metric = Metric { heading: "longest pause, ms", unit: 1e6 };
const WORK: Metric = Metric { heading: "work, ms", unit: 1e6 };

fn health(bench: &Bench, file: &str) -> Result<serde_json::Value> {
    let report =
        process::stdout_of(bench.tracewright("report").arg("--json").arg(bench.dir.join(file)))?;
    let health = serde_json::from_str::<serde_json::Value>(&report)?["health"].take();
    ensure!(health["lost"] == 0, "{health}");
    Ok(health)
}

fn pauses(bench: &Bench) -> Result<Verdict> {
    process::run(&mut shell(bench, "gcc -O2 -pthread $SOURCES/pauses.c -o pauses"))?;
    let beside = |name, command: &str, hooked: u64| {
        Candidate::new(name, shell(bench, &format!("exec ./pauses '{command}'")), move |run| {
            ensure!(
                hooked == 0
                    || health(bench, "pauses.twr")?["functions"]["hooked"].as_u64() >= Some(hooked)
            );
            Ok(vec![(PAUSE, run.number_after("longest pause:")?)])
        })
    };
    let record = "\"$TW\" record -q -o pauses.twr -p $PPID --duration 50ms --engine agent --cpu --locks --calls pauses:nanoseconds";
    let candidates = [
        beside("all of libc hooked", &format!("{record} --count libc.so"), 1000),
        beside("one function hooked", record, 1),
        beside("not attached to", "sleep 0.3", 0),
    ];
    let [worst, ..] =
        run_interleaved(bench, "Attaching to eight threads, and leaving", 15, candidates)?;
    Ok(Verdict::new(
        "live: longest pause of any thread, ms",
        worst.median(PAUSE)? / 1e6,
        Below(10.0),
    ))
}

fn timers(bench: &Bench) -> Result<Verdict> {
    const PROGRAM: &str = "/usr/bin/python3 -c 'import json, time
start = time.monotonic_ns()
for _ in range(400): json.loads(json.dumps(sorted({str(n): n for n in range(5000)}.items())))
print(\"work:\", time.monotonic_ns() - start)'";
    let work = |name, recorder: &'static str| {
        Candidate::new(name, shell(bench, &format!("exec {recorder} {PROGRAM}")), move |run| {
            ensure!(
                recorder.is_empty() || health(bench, "timers.twr")?["samples"].as_u64() > Some(50)
            );
            Ok(vec![(WORK, run.number_after("work:")?)])
        })
    };
    let candidates = [
        work("timers", "\"$TW\" record -q --engine agent -o timers.twr --"),
        work("not sampled", ""),
    ];
    let [ours, alone] = run_interleaved(bench, "CPython", 21, candidates)?;
    Ok(Verdict::new(
        "live: time under the timers / alone",
        ours.ratio_to(&alone, WORK)?,
        Below(1.03),
    ))
}

fn endurance(bench: &Bench) -> Result<Vec<Verdict>> {
    const SCRIPT: &str = r#"
        "$TW" header >tracewright.h; gcc -O2 -g -I. -pthread $SOURCES/../live/service.c -o service
        rm -f endurance*.twr* requests; mkfifo requests
        GENTLE=1 "$TW" record -q -o endurance.twr --rotate 1m --keep 3 --engine agent --cpu --off-cpu --locks \
            -e 'service:*' --count service:grind --calls service:request \
            -- ./service plugins threads forks <requests >/dev/null &
        recorder=$!
        exec 3>requests
        for minute in $(seq 10); do
            for second in $(seq 60); do echo 20000 >&3; sleep 1; done
            echo $(ps -o rss= -p $recorder) $(ps -o rss= --ppid $recorder)
        done
        exec 3>&-; wait $recorder"#;
    let printed = process::stdout_of(&mut shell(bench, SCRIPT))?;
    println!("Resident KiB of the recorder and of the service, after each minute:\n{printed}");
    let sizes = printed.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    health(bench, "endurance.twr")?;
    let growth = |name, column: usize| {
        let (early, late) =
            sizes.get(4 + column).zip(sizes.get(18 + column)).context("a process ended")?;
        Ok(Verdict::new(name, late / early, AtMost(1.1)))
    };
    [
        growth("endurance: the recorder's memory, minute 10 / minute 3", 0),
        growth("endurance: the service's", 1),
    ]
    .into_iter()
    .collect()
}
