//! What wakers cost a server, and how the critical path grows with the number of wake-ups.

use super::calls::shell;
use super::interleave::{Candidate, Metric, WALL, run_interleaved};
use super::measure::Run;
use super::verdict::Target::{AtLeast, AtMost};
use super::verdict::Verdict;
use super::{Bench, Benchmark};
use crate::process::{run, stdout_of};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::process::Command;
use tracewright_testkit::program;

pub const WAKERS: Benchmark = Benchmark {
    name: "wakers",
    about: "requests that redis answers when --off-cpu records wakers, against when it does not",
    packages: &["redis-server", "redis-tools", "iproute2"],
    run: |bench| {
        let setups = [Recorded::Server, Recorded::Both].map(|it| [(50, it), (1, it)]);
        setups.into_iter().flatten().map(|(clients, it)| server(bench, clients, it)).collect()
    },
};

pub const PATH: Benchmark = Benchmark {
    name: "critical",
    about: "time to find the path through a million wake-ups, and through ten million",
    packages: &["gcc", "libc6-dev"],
    run: path,
};

const REQUESTS: Metric = Metric { heading: "requests/s", unit: 1.0 };

fn health_of(bench: &Bench, file: &str) -> Result<Value> {
    let mut report = bench.tracewright("report");
    report.args(["--view", "health", "--json"]).arg(bench.dir.join(file));
    let health = serde_json::from_str::<Value>(&stdout_of(&mut report)?)?["health"].take();
    // With both CPUs busy, the recorder may miss the first few stacks.
    let count = |key| health[key].as_u64().context("the report has no such count");
    ensure!(count("lost")? <= count("sleeps")? / 100, "{health}");
    Ok(health)
}

/// Which side of the connections is recorded.
#[derive(Clone, Copy, PartialEq)]
enum Recorded {
    Server,
    Both,
}

/// The server and its clients have a loopback of their own.
fn server(bench: &Bench, clients: u32, recorded: Recorded) -> Result<Verdict> {
    let script = format!(
        "\"$@\" redis-server --bind 127.0.0.1 --save '' >/dev/null &
         until redis-cli ping >/dev/null 2>&1; do sleep 0.01; done
         redis-benchmark -c {clients} -n 100000 -t get --csv | tr -d '\"' | tr , ' '
         redis-cli shutdown nosave; wait"
    );
    std::fs::write(bench.dir.join("redis.sh"), script)?;
    let under = |launcher: &str| {
        let line = match recorded {
            Recorded::Server => format!("sh redis.sh {launcher}"),
            Recorded::Both => format!("{launcher} sh redis.sh"),
        };
        shell(bench, &format!("exec unshare --net sh -c 'ip link set lo up; exec {line}'"))
    };
    let record = "\"$TW\" record -q -o wakers.twr --off-cpu --";
    let rate = |run: &Run| Ok(vec![(REQUESTS, run.number_after("GET ")?)]);
    let checked = |has_wakers: bool| {
        move |run: &Run| {
            ensure!(health_of(bench, "wakers.twr")?["has_wakers"] == has_wakers, "it takes root");
            rate(run)
        }
    };
    let without = under(&format!("env TRACEWRIGHT_NO_WAKERS=1 {record}"));
    let candidates = [
        Candidate::new("--off-cpu", under(record), checked(true)),
        Candidate::new("--off-cpu without wakers", without, checked(false)),
        Candidate::new("not recorded", under(""), rate),
    ];
    let sides = if recorded == Recorded::Both { "it and the server" } else { "the server" };
    let title = format!("redis-benchmark -c {clients}, recording {sides}");
    let [with, without, _] = run_interleaved(bench, &title, 9, candidates)?;
    let what = format!("wakers: requests with them / without, {title}");
    Ok(Verdict::new(what, with.ratio_to(&without, REQUESTS)?, AtLeast(0.95)))
}

fn path(bench: &Bench) -> Result<Vec<Verdict>> {
    let mut compiler = Command::new("gcc");
    compiler.args(["-O2", "-pthread"]).arg(program("critical/rally.c"));
    run(compiler.arg("-o").arg(bench.dir.join("rally")))?;
    let candidate = |name, wake_ups: u64| {
        let file = format!("critical-{wake_ups}.twr");
        // A turn has two, and a few find their thread still awake.
        let turns = wake_ups / 2 + wake_ups / 200;
        let record = format!("exec \"$TW\" record -q -o {file} --cpu --off-cpu -- ./rally {turns}");
        Run::of(&mut shell(bench, &record), &bench.dir)?;
        let sleeps = health_of(bench, &file)?["sleeps"].as_u64().context("it has no sleeps")?;
        ensure!(sleeps >= wake_ups, "only {sleeps} sleeps were recorded");
        let report = shell(bench, &format!("exec \"$TW\" report --view critical {file}"));
        Ok(Candidate::new(name, report, |run| run.text_after(" answer").map(|_| Vec::new())))
    };
    let candidates = [candidate("a million", 1_000_000)?, candidate("ten million", 10_000_000)?];
    let [small, large] = run_interleaved(bench, "report --view critical", 5, candidates)?;
    Ok(vec![
        Verdict::new("critical: a million wake-ups", small.median(WALL)?, AtMost(2.0)).in_unit("s"),
        Verdict::new(
            "critical: time for ten times as many",
            large.ratio_to(&small, WALL)?,
            AtMost(12.0),
        ),
    ])
}
