//! What it costs to start a recording, and to follow each further process.

use super::emitter::{self, COST};
use super::interleave::{Candidate, Measurements, Metric, run_interleaved};
use super::measure::Run;
use super::verdict::{Target, Verdict};
use super::{Bench, Benchmark};
use crate::tracepoints;
use anyhow::Result;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "start",
    about: "time added by starting a recording, and to each further process",
    packages: &["gcc", "libc6-dev"],
    run,
};

const WALL_MS: Metric = Metric { heading: "wall ms", unit: 1e-3 };

/// The kernel turns its perf hooks off a second after the last event closes. The next to open one
/// then waits for an RCU grace period.
const IDLE: Duration = Duration::from_millis(1500);

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    let tiny = tracepoints::build(&bench.executable, "tiny", &bench.dir)?;
    Ok(vec![
        first_process(bench, &tiny, "back to back", Duration::ZERO, 31)?,
        first_process(bench, &tiny, "after idling", IDLE, 5)?,
        further_processes(bench, &tiny)?,
    ])
}

fn first_process(
    bench: &Bench,
    tiny: &Path,
    when: &str,
    pause: Duration,
    rounds: usize,
) -> Result<Verdict> {
    let wall = |run: &Run| Ok(vec![(WALL_MS, run.wall_seconds)]);
    let candidates = alone_and_recorded(bench, Command::new(tiny), 1, wall).map(|candidate| {
        candidate.prepared_by(move || {
            std::thread::sleep(pause);
            Ok(())
        })
    });
    let [alone, recorded] =
        run_interleaved(bench, &format!("One process, {when}"), rounds, candidates)?;
    let added = recorded.excess_over(&alone, WALL_MS)? / WALL_MS.unit;
    let what = format!("start: added by a recording, {when}");
    Ok(Verdict::new(what, added, Target::AtMost(15.0)).in_unit("ms"))
}

fn further_processes(bench: &Bench, tiny: &Path) -> Result<Verdict> {
    const PROCESSES: u64 = 500;
    let mut launcher = Command::new(tracepoints::build(&bench.executable, "launcher", &bench.dir)?);
    launcher.arg(PROCESSES.to_string()).arg(tiny);
    let candidates = alone_and_recorded(bench, launcher, PROCESSES, emitter::cost);
    let [alone, recorded] =
        run_interleaved(bench, &format!("{PROCESSES} processes"), 5, candidates)?;
    let added = recorded.excess_over(&alone, COST)? / 1e6;
    Ok(Verdict::new("start: added to each further process", added, Target::AtMost(1.0))
        .in_unit("ms"))
}

fn alone_and_recorded(
    bench: &Bench,
    program: Command,
    events: u64,
    measurements: fn(&Run) -> Result<Measurements>,
) -> [Candidate<'_>; 2] {
    let file = bench.dir.join("start.twr");
    let record = tracepoints::record(&bench.executable, &["-e", "x:*"], &file, &program);
    let recorded = Candidate::new("tracewright record", record, move |run| {
        tracepoints::check_counts(&bench.executable, &file, &[("x:ran".into(), events)].into())?;
        fs::remove_file(&file)?;
        measurements(run)
    });
    [Candidate::new("not recorded", program, measurements), recorded]
}
