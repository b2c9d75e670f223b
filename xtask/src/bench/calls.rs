//! What hooks cost, beside LD_PROFILE and uftrace.

use super::emitter::{self, COST, SIZE};
use super::interleave::{Candidate, Metric, WALL, run_interleaved};
use super::measure::Run;
use super::verdict::Target::{AtLeast, AtMost};
use super::verdict::Verdict;
use super::{Bench, Benchmark};
use crate::process;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;
use std::process::Command;
use tracewright_testkit::workspace_root;

pub const COUNT: Benchmark = Benchmark {
    name: "count",
    about: "time a counted call, beside LD_PROFILE, and what hooking all of libc adds",
    packages: &["gcc", "libc6-dev", "libc6-dbg", "make"],
    run: |bench| Ok([counting(bench)?, all_of_libc(bench)?].into_iter().flatten().collect()),
};

pub const CALLS: Benchmark = Benchmark {
    name: "calls",
    about: "time and bytes a timed call, and time to report, beside uftrace",
    packages: &["gcc", "libc6-dev", "uftrace"],
    run: timing,
};

const FILE_SIZE: Metric = Metric { heading: "file kB", unit: 1e3 };

pub fn shell(bench: &Bench, script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(&bench.dir).env("TW", &bench.executable);
    command.env("SOURCES", workspace_root().join("tests/programs/bench"));
    command
}

pub fn build(bench: &Bench) -> Result<()> {
    process::run(&mut shell(
        bench,
        "gcc -O2 -shared -fPIC -Wl,-soname,libcallee.so $SOURCES/callee.c -o libcallee.so
         gcc -O2 -pthread $SOURCES/caller.c -L. -lcallee -Wl,-z,lazy,-rpath,$PWD -o caller",
    ))
}

/// Fails if anything was lost.
pub fn calls_of(bench: &Bench, file: &Path, function: &str) -> Result<u64> {
    let output = bench.tracewright("report").arg("--json").arg(file).output()?;
    let report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    ensure!(report["health"]["lost"] == 0, "{}", report["health"]);
    let row =
        report["rows"].as_array().into_iter().flatten().find(|row| row["function"] == function);
    row.and_then(|row| row["calls"].as_u64()).with_context(|| format!("no calls of {function}"))
}

pub fn ours<'a>(
    bench: &'a Bench,
    name: &'static str,
    mode: &str,
    calls: u64,
    threads: u64,
) -> Candidate<'a> {
    let script = format!(
        "exec \"$TW\" record -q -o calls.twr {mode} libcallee.so ./caller {calls} {threads}"
    );
    Candidate::new(name, shell(bench, &script), move |run| {
        let file = bench.dir.join("calls.twr");
        let found = calls_of(bench, &file, "callee")?;
        let size = file.metadata()?.len() as f64;
        ensure!(found == calls * threads, "{found} calls were recorded");
        let cpu = emitter::cpu_each(run, found);
        Ok([emitter::cost(run)?, vec![cpu, (FILE_SIZE, size), (SIZE, size / found as f64)]]
            .concat())
    })
}

fn counting(bench: &Bench) -> Result<Vec<Verdict>> {
    const CALLS: u64 = 300_000_000;
    build(bench)?;
    let profile = bench.dir.join("libcallee.so.profile");
    let script =
        format!("LD_PROFILE=libcallee.so LD_PROFILE_OUTPUT=. exec ./caller {} 1", CALLS / 5);
    let theirs = Candidate::new("LD_PROFILE", shell(bench, &script), |run| {
        let found = calls_of(bench, &profile, "callee")?;
        fs::remove_file(&profile)?;
        ensure!(found == CALLS / 5, "{found} calls were counted");
        emitter::cost(run)
    });
    let alone = |name, threads| {
        Candidate::new(
            name,
            shell(bench, &format!("exec ./caller {CALLS} {threads}")),
            emitter::cost,
        )
    };
    let candidates = [
        ours(bench, "tracewright --count", "--count", CALLS, 1),
        ours(bench, "the same, two threads", "--count", CALLS, 2),
        theirs,
        alone("not recorded", 1),
        alone("the same, two threads", 2),
    ];
    let [one, two, theirs, ..] = run_interleaved(bench, "A call through the PLT", 5, candidates)?;
    Ok(vec![
        Verdict::new("count: LD_PROFILE's cost / ours", theirs.ratio_to(&one, COST)?, AtLeast(4.0)),
        Verdict::new(
            "count: cost with two threads / with one",
            two.ratio_to(&one, COST)?,
            AtMost(1.1),
        ),
    ])
}

fn all_of_libc(bench: &Bench) -> Result<Vec<Verdict>> {
    let candidates_for = |command: &str| {
        let recorded = shell(
            bench,
            &format!("exec \"$TW\" record -q -o libc.twr --count libc.so -- {command}"),
        );
        let check =
            |_: &Run| calls_of(bench, &bench.dir.join("libc.twr"), "exit").map(|_| Vec::new());
        let alone =
            Candidate::new("not recorded", shell(bench, &format!("exec {command}")), |_| {
                Ok(Vec::new())
            });
        [alone, Candidate::new("tracewright --count libc.so", recorded, check)]
    };
    let [alone, recorded] = run_interleaved(
        bench,
        "One short process, to its recording's end",
        7,
        candidates_for("/bin/true"),
    )?;
    let added = recorded.excess_over(&alone, WALL)? * 1e3;

    // Each file takes gcc, cc1 and as.
    process::run(&mut shell(
        bench,
        "mkdir -p build; cd build; for n in $(seq 67); do cp $SOURCES/caller.c file$n.c; done; cp $SOURCES/*.h .
         echo 'all: $(patsubst %.c,%.o,$(wildcard *.c))' >Makefile",
    ))?;
    let [alone, recorded] = run_interleaved(
        bench,
        "A build of 202 processes",
        5,
        candidates_for("make -sB -j2 -C build"),
    )?;
    Ok(vec![
        Verdict::new("count: added by hooking all of libc", added, AtMost(300.0)).in_unit("ms"),
        Verdict::new(
            "count: a build's time with that / without",
            recorded.ratio_to(&alone, WALL)?,
            AtMost(1.25),
        ),
    ])
}

fn timing(bench: &Bench) -> Result<Vec<Verdict>> {
    const CALLS: u64 = 5_000_000;
    build(bench)?;
    let script = format!("exec uftrace record --force -d uftrace.data ./caller {CALLS} 1");
    let theirs = Candidate::new("uftrace record --force", shell(bench, &script), |run| {
        let files =
            fs::read_dir(bench.dir.join("uftrace.data"))?.flatten().map(|entry| entry.path());
        let records = files.filter(|path| path.extension().is_some_and(|it| it == "dat"));
        let size: u64 = records.flat_map(|path| path.metadata()).map(|file| file.len()).sum();
        Ok([emitter::cost(run)?, vec![(SIZE, size as f64 / CALLS as f64)]].concat())
    });
    let candidates = [ours(bench, "tracewright --calls", "--calls", CALLS, 1), theirs];
    let [ours, theirs] = run_interleaved(bench, "A timed call", 7, candidates)?;

    let reports = [
        ("tracewright report", "exec \"$TW\" report calls.twr", "5,000,000"),
        ("uftrace report", "exec uftrace report -d uftrace.data", " 5000000 "),
    ];
    let reports = reports.map(|(name, script, count)| {
        Candidate::new(name, shell(bench, script), |run| run.text_after(count).map(|_| Vec::new()))
    });
    let [our_report, their_report] =
        run_interleaved(bench, "A report on 5 million calls", 5, reports)?;
    process::run(&mut shell(bench, "rm -r uftrace.data* calls.twr*"))?;
    Ok(vec![
        Verdict::new("calls: uftrace's cost / ours", theirs.ratio_to(&ours, COST)?, AtLeast(5.0)),
        Verdict::new("calls: our bytes / uftrace's", ours.ratio_to(&theirs, SIZE)?, AtMost(0.25)),
        Verdict::new(
            "calls: uftrace's time to report / ours",
            their_report.ratio_to(&our_report, WALL)?,
            AtLeast(5.0),
        ),
    ])
}
