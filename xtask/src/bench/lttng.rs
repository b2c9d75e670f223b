//! Recording an [`EventLoad`] with LTTng, and counting what it kept.

use super::Bench;
use super::emitter::{self, EventLoad};
use super::interleave::Candidate;
use super::measure::Run;
use crate::process::stdout_of;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tracewright_testkit::LttngDaemon;

pub const PACKAGES: &[&str] = &[
    "babeltrace2",
    "g++",
    "gcc",
    "libc6-dev",
    "liblttng-ust-dev",
    "lttng-tools",
    "mount",
    "util-linux",
];

pub struct Lttng {
    daemon: LttngDaemon,
    /// The newest session's folder.
    trace: PathBuf,
}

impl Lttng {
    pub fn start(bench: &Bench) -> Self {
        Self { daemon: LttngDaemon::start(), trace: bench.dir.join("lttng-trace") }
    }

    /// Makes a checked trace, for a benchmark to read. It lasts until the next session.
    pub fn record(&self, bench: &Bench, load: EventLoad) -> Result<&Path> {
        self.start_session(load.glob())?;
        Run::of(&mut self.command(load), &bench.dir)?;
        self.end_session(load)?;
        Ok(&self.trace)
    }

    pub fn in_session<'a>(&'a self, load: EventLoad<'a>, name: &'static str) -> Candidate<'a> {
        let candidate = Candidate::new(name, self.command(load), move |run| {
            self.end_session(load)?;
            load.measurements(run, size_of_tree(&self.trace)?)
        });
        candidate.prepared_by(move || self.start_session(load.glob()))
    }

    /// The program still runs with our daemon, since elsewhere it might find one that is recording.
    pub fn without_session(&self, load: EventLoad, name: &'static str) -> Candidate<'static> {
        Candidate::new(name, self.command(load), emitter::cost)
    }

    pub fn plain_command(&self, program: &str) -> Command {
        self.daemon.command(program)
    }

    fn command(&self, load: EventLoad) -> Command {
        let program = load.command();
        let mut command = self.daemon.command(program.get_program());
        command.args(program.get_args());
        command
    }

    pub fn start_session(&self, glob: &str) -> Result<()> {
        if self.trace.exists() {
            fs::remove_dir_all(&self.trace)?;
        }
        self.daemon.start_session(glob, &self.trace);
        Ok(())
    }

    pub fn end_and_count(&self) -> Result<u64> {
        self.daemon.end_session();
        count_events(&self.trace)
    }

    fn end_session(&self, load: EventLoad) -> Result<()> {
        let found = self.end_and_count()?;
        let expected = load.expected().values().sum::<u64>();
        ensure!(found == expected, "LTTng kept {found} events of {expected}");
        Ok(())
    }
}

fn count_events(trace: &Path) -> Result<u64> {
    let counter = ["--component=sink.utils.counter", "--params=step=+0"];
    let totals = stdout_of(Command::new("babeltrace2").arg(trace).args(counter))?;
    let count =
        totals.lines().find_map(|line| line.split_once("Event message")?.0.trim().parse().ok());
    count.with_context(|| format!("babeltrace2 gave no count of events:\n{totals}"))
}

fn size_of_tree(path: &Path) -> Result<u64> {
    if !path.is_dir() {
        return Ok(fs::metadata(path)?.len());
    }
    fs::read_dir(path)?.map(|entry| size_of_tree(&entry?.path())).sum()
}
