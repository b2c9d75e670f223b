//! Looking at running programs: `stacks` beside gdb, `top`, and a cgroup beside perf.

use super::calls::shell;
use super::interleave::{Candidate, WALL, run_interleaved};
use super::verdict::Target::{AtLeast, AtMost, Below};
use super::verdict::Verdict;
use super::{Bench, Benchmark};
use crate::process;
use anyhow::{Context, Result};
use std::io::Read;
use std::process::{Child, Stdio};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "watching",
    about: "`stacks` beside gdb, the cost of `top`, and a cgroup's recording beside perf's",
    packages: &["gcc", "libc6-dev", "gdb", "linux-perf", "python3"],
    run: |bench| Ok([stacks(bench)?, top(bench)?, cgroup(bench)?].into_iter().flatten().collect()),
};

pub const TOP_MEMORY: Benchmark = Benchmark {
    name: "top-memory",
    about: "the memory of `top` after one minute and after ten",
    packages: &["python3"],
    run: top_memory,
};

/// A program of 100 threads, one of them busy. It ends when this is dropped.
struct Stuck(Child);

impl Stuck {
    fn start(bench: &Bench) -> Result<Self> {
        let script = "gcc -O2 -g -pthread $SOURCES/../cpu/stuck.c -o stuck; exec ./stuck 95";
        let mut child =
            shell(bench, script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        child.stdout.as_mut().context("it has no output")?.read_exact(&mut [0])?;
        Ok(Self(child))
    }
}

impl Drop for Stuck {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.0.wait();
    }
}

/// The numbers that a script prints.
pub fn numbers<const N: usize>(bench: &Bench, script: &str) -> Result<[f64; N]> {
    let output = process::stdout_of(&mut shell(bench, script))?;
    let numbers: Vec<f64> = output.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    numbers.try_into().ok().with_context(|| format!("`{output}` is not {N} numbers"))
}

fn stacks(bench: &Bench) -> Result<Vec<Verdict>> {
    let program = Stuck::start(bench)?;
    let pid = program.0.id();
    let ours = format!("\"$TW\" stacks {pid} 2>/dev/null");
    let theirs = format!("gdb -q -batch -p {pid} -ex 'thread apply all bt' 2>/dev/null");
    let candidate = |name, script: &str| {
        Candidate::new(
            name,
            shell(bench, &format!("{script} | grep -c listen_for_nothing")),
            |_| Ok(Vec::new()),
        )
    };
    let candidates = [candidate("tracewright stacks", &ours), candidate("gdb", &theirs)];
    let [ours_timed, gdb] = run_interleaved(bench, "The stacks of 100 threads", 5, candidates)?;
    // The busy thread sleeps only while it is held.
    let [longest] = numbers(
        bench,
        &format!(
            r#""$TW" record -q -o held.twr --off-cpu -p {pid} 2>/dev/null & sleep 1
        for _ in $(seq 20); do {ours} >/dev/null; done; kill $!; wait
        "$TW" print --json held.twr --comm spin | grep '"kind":"sleep"' |
            grep -o '"duration":[0-9]*' | cut -d: -f2 | sort -n | tail -1"#
        ),
    )?;
    Ok(vec![
        Verdict::new(
            "watching: gdb's time / that of `stacks`",
            gdb.ratio_to(&ours_timed, WALL)?,
            AtLeast(10.0),
        ),
        Verdict::new("watching: the longest that a thread is held", longest / 1e6, AtMost(5.0))
            .in_unit("ms"),
    ])
}

fn top(bench: &Bench) -> Result<Vec<Verdict>> {
    const SECONDS: f64 = 20.0;
    let [before, after] = numbers(
        bench,
        &format!(
            r#"/usr/bin/python3 $SOURCES/workload.py 600 >/dev/null & program=$!
        "$TW" top -p $program --window 5s >/dev/null 2>&1 & top=$!
        used() {{ awk -v hertz=$(getconf CLK_TCK) '{{ print ($14 + $15) / hertz }}' /proc/$top/stat; }}
        sleep 3; used; sleep {SECONDS}; used; kill $program; wait"#
        ),
    )?;
    let share = 100.0 * (after - before) / SECONDS;
    Ok(vec![Verdict::new("watching: the CPU that `top` takes", share, Below(3.0)).in_unit("%")])
}

fn top_memory(bench: &Bench) -> Result<Vec<Verdict>> {
    let [early, late] = numbers(
        bench,
        r#"/usr/bin/python3 $SOURCES/workload.py 6000 >/dev/null & program=$!
        "$TW" top -p $program >/dev/null 2>&1 & top=$!
        resident() { awk '/^VmRSS/ { print $2 }' /proc/$top/status; }
        sleep 60; resident; sleep 540; resident; kill $program; wait"#,
    )?;
    println!("{early} KiB, and then {late} KiB");
    Ok(vec![Verdict::new("top-memory: after ten minutes / after one", late / early, AtMost(1.1))])
}

fn cgroup(bench: &Bench) -> Result<Vec<Verdict>> {
    let script = r#"mkdir -p cgroups; mount -t cgroup2 none cgroups
        group=$(mktemp -d $PWD/cgroups/tracewright-XXXXXX); trap "rmdir $group" EXIT
        work="echo 0 >$group/cgroup.procs; exec /usr/bin/python3 $SOURCES/workload.py $1 >/dev/null"
        "$TW" record -q -o cgroup.twr --cgroup $group -- sh -c "$work"
        # perf's -G needs -a, which would add every other process's mappings to its file.
        perf record -q -N -e cpu-clock -F 999 --call-graph dwarf -o cgroup.data -- sh -c "$work"
        stat -c %s cgroup.twr cgroup.data"#;
    std::fs::write(bench.dir.join("cgroup.sh"), script)?;
    let verdict = |seconds: u32, name| {
        let [ours, perfs] = numbers(bench, &format!("unshare --mount sh -e cgroup.sh {seconds}"))?;
        println!("A cgroup for {seconds} s: {ours} bytes, and perf's {perfs}");
        Ok(Verdict::new(name, perfs / ours, AtLeast(200.0)))
    };
    [
        verdict(3, "watching: the size of perf's recording of a cgroup / ours, for 3 s"),
        verdict(15, "watching: the same, for 15 s"),
    ]
    .into_iter()
    .collect()
}
