//! `cargo xtask bench`. A benchmark is a file that defines a [`Benchmark`], listed in [`ALL`].

mod calls;
mod cpython;
mod critical;
mod emitter;
mod events;
mod heap;
mod interleave;
mod live;
mod locks;
mod lttng;
mod lttng_compat;
mod matrix;
mod measure;
mod page;
mod print;
mod python;
mod record;
mod report;
mod scale;
mod scripts;
mod stacks;
mod start;
mod syscalls;
mod table;
mod tasks;
mod verdict;
mod views;
mod watching;

use crate::{cargo, packages};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use tracewright_testkit::workspace_root;
use verdict::Verdict;

const ALL: &[Benchmark] = &[
    report::BENCHMARK,
    record::BENCHMARK,
    python::BENCHMARK,
    scale::BENCHMARK,
    events::BENCHMARK,
    print::BENCHMARK,
    start::BENCHMARK,
    lttng_compat::BENCHMARK,
    calls::COUNT,
    calls::CALLS,
    stacks::STACKS,
    stacks::OFF_CPU,
    critical::WAKERS,
    critical::PATH,
    tasks::BENCHMARK,
    scripts::SCRIPTS,
    locks::BENCHMARK,
    page::BENCHMARK,
    matrix::BENCHMARK,
    views::BENCHMARK,
    syscalls::BENCHMARK,
    heap::BENCHMARK,
    watching::BENCHMARK,
    watching::TOP_MEMORY,
    live::LIVE,
    live::ENDURANCE,
];

struct Benchmark {
    name: &'static str,
    about: &'static str,
    /// The Debian packages that it needs.
    packages: &'static [&'static str],
    run: fn(&Bench) -> Result<Vec<Verdict>>,
}

/// What every benchmark is given.
struct Bench {
    executable: PathBuf,
    /// Outlives the run, so that inputs which are slow to make can be kept.
    dir: PathBuf,
}

impl Bench {
    fn tracewright(&self, subcommand: &str) -> Command {
        let mut command = Command::new(&self.executable);
        command.arg(subcommand);
        command
    }
}

pub fn exists(name: &str) -> bool {
    ALL.iter().any(|benchmark| benchmark.name == name)
}

pub fn catalogue() -> String {
    table::align(ALL.iter().map(|b| vec![b.name.into(), b.about.into()]), 2)
}

/// Runs the named benchmarks, or all of them. A missed target is a failure.
pub fn run(names: &[&str]) -> Result<()> {
    let chosen = || ALL.iter().filter(|b| names.is_empty() || names.contains(&b.name));
    let mut wanted: Vec<_> = chosen().flat_map(|b| b.packages).copied().collect();
    wanted.sort_unstable();
    wanted.dedup();
    packages::ensure(&wanted)?;
    let dir = workspace_root().join("target/bench");
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let bench = Bench { executable: executable()?, dir };

    let mut verdicts = Vec::new();
    for Benchmark { name, about, run, .. } in chosen() {
        println!("\n{name}: {about}");
        verdicts.extend(run(&bench).with_context(|| format!("benchmark `{name}`"))?);
    }
    println!("\nMedians on {}", describe_machine()?);
    if !verdicts.is_empty() {
        println!("{}", verdict::table(&verdicts));
    }
    let missed = verdicts.iter().filter(|verdict| !verdict.is_met()).count();
    ensure!(missed == 0, "{missed} of {} targets missed", verdicts.len());
    Ok(())
}

fn executable() -> Result<PathBuf> {
    match std::env::var_os("TRACEWRIGHT_BENCH_EXECUTABLE") {
        Some(path) => Ok(std::path::absolute(path)?),
        None => cargo::build_release(),
    }
}

fn describe_machine() -> Result<String> {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'))
        .map_or(std::env::consts::ARCH, |(_, model)| model.trim());
    let cpus = std::thread::available_parallelism()?;
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    Ok(format!("{model}, {cpus} CPUs, Linux {}", kernel.trim()))
}
