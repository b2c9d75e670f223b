//! What `--tasks` adds to a poll, beside tokio's console-subscriber.

use super::calls::shell;
use super::interleave::{Candidate, Metric, run_interleaved};
use super::measure::Run;
use super::verdict::Target::AtMost;
use super::verdict::Verdict;
use super::{Bench, Benchmark};
use crate::process::stdout_of;
use anyhow::{Result, ensure};
use serde_json::Value;
use tracewright_testkit::Errands;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "tasks",
    about: "time that --tasks adds to a poll and its wake, beside console-subscriber",
    packages: &[],
    run: |bench| Ok([on(bench, "current")?, on(bench, "multi")?].into_iter().flatten().collect()),
};

const POLL: Metric = Metric { heading: "ns a poll", unit: 1.0 };
const POLLS: u64 = 5_000_000;
const WITH_CONSOLE: Errands = Errands {
    name: "console",
    features: "console-subscriber",
    flags: "--cfg tokio_unstable",
    ..Errands::RELEASE
};

fn on(bench: &Bench, runtime: &str) -> Result<[Verdict; 2]> {
    let program = |build: Errands| format!("'{}' polls {runtime} {POLLS}", build.build().display());
    let plain = program(Errands::RELEASE);
    let cost = |run: &Run| Ok(vec![(POLL, run.number_after("ns_per_poll")?)]);
    let ours = shell(bench, &format!("exec \"$TW\" record -q -o tasks.twr --tasks -- {plain}"));
    let candidates = [
        Candidate::new("tracewright --tasks", ours, |run| {
            let mut report = bench.tracewright("report");
            report.args(["--view", "health", "--json"]).arg(bench.dir.join("tasks.twr"));
            let health = &serde_json::from_str::<Value>(&stdout_of(&mut report)?)?["health"];
            ensure!(health["polls"] == POLLS + 100 && health["lost"] == 0, "{health}");
            cost(run)
        }),
        Candidate::new("console-subscriber", shell(bench, &program(WITH_CONSOLE)), cost),
        Candidate::new("not recorded", shell(bench, &plain), cost),
    ];
    let title = format!("100 tasks that yield, on the runtime `{runtime}`");
    let [ours, theirs, alone] = run_interleaved(bench, &title, 7, candidates)?;
    let added = ours.excess_over(&alone, POLL)?;
    let share = added / theirs.excess_over(&alone, POLL)?;
    Ok([
        Verdict::new(format!("tasks: added to a poll, {runtime}"), added, AtMost(100.0))
            .in_unit("ns"),
        Verdict::new(
            format!("tasks: that / what console-subscriber adds, {runtime}"),
            share,
            AtMost(0.5),
        ),
    ])
}
