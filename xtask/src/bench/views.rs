//! How long each view and each export takes, on a small recording of a real program and on a large one.

use super::calls::shell;
use super::interleave::{Candidate, PEAK_RSS, WALL};
use super::verdict::Verdict;
use super::{Bench, Benchmark, cpython, table};
use crate::process;
use anyhow::Result;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "views",
    about: "time and memory of each view and each export, on a small recording and a large one",
    packages: cpython::PACKAGES,
    run,
};

const VIEWS: &str = "flat tree callers graph pairs slowest locks lines annotate processes threads \
                     modules events health";
const FORMATS: &str = "folded svg pprof firefox perfetto ctf parquet";
/// Each recording's name, and the seconds of CPU time that it covers.
const RECORDINGS: [(&str, f64); 2] = [("small", 0.1), ("large", 4.0)];

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    for (name, seconds) in RECORDINGS {
        let sources = "--cpu -F 9999 --off-cpu --locks --calls libc.so:malloc --stacks";
        let program = format!("/usr/bin/python3 $SOURCES/workload.py {seconds}");
        let record = format!("\"$TW\" record -q -o {name}.twr {sources} -- {program} >/dev/null");
        process::run(&mut shell(bench, &record))?;
    }
    let views = VIEWS.split_whitespace().map(|view| format!("report --view {view}"));
    let exports =
        FORMATS.split_whitespace().map(|format| format!("export --format {format} -o out"));
    let others =
        ["view -o out", "print", "print --json", "print --json --frames"].map(String::from);
    let mut rows = vec![["", "small s", "MB", "large s", "MB"].map(String::from).to_vec()];
    for command in views.chain(exports).chain(others) {
        let mut row = vec![command.replace(" -o out", "")];
        for (name, _) in RECORDINGS {
            let script = format!("exec \"$TW\" {command} {name}.twr >/dev/null");
            let candidate = Candidate::new(name, shell(bench, &script), |_| Ok(Vec::new()));
            let candidate = candidate.prepared_by(|| process::run(&mut shell(bench, "rm -rf out")));
            let series = candidate.series(bench, 1)?;
            let figures = [series.median(WALL)?, series.median(PEAK_RSS)? / PEAK_RSS.unit];
            row.extend(figures.map(table::number));
        }
        rows.push(row);
    }
    process::run(&mut shell(bench, "rm -rf out"))?;
    println!("\n{}", table::align(rows, 1));
    Ok(Vec::new())
}
