//! `events.c`: the program that fires tracepoints, and our recordings of it.

use super::Bench;
use super::interleave::{Candidate, Measurements, Metric};
use super::measure::Run;
use crate::tracepoints::{self, Counts};
use crate::{cargo, conda, process};
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tracewright_testkit::tools_dir;

/// Timed by the program, so a recorder's start and finish are left out.
pub const COST: Metric = Metric { heading: "ns each", unit: 1.0 };
/// The whole run's CPU time, which has the recorder's too.
pub const CPU: Metric = Metric { heading: "CPU ns each", unit: 1.0 };
pub const SIZE: Metric = Metric { heading: "bytes each", unit: 1.0 };

/// Fires once in every run, which shows that a recording of nothing else was really on.
const READY: &str = "bench:ready";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Integers,
    String,
    Span,
}

impl Kind {
    fn argument(self) -> &'static str {
        match self {
            Self::Integers => "integers",
            Self::String => "string",
            Self::Span => "span",
        }
    }

    pub fn event(self) -> String {
        format!("bench:{}", self.argument())
    }
}

/// One build of the program.
pub struct Emitter {
    path: PathBuf,
    /// The arguments that come before the kind.
    arguments: &'static [&'static str],
    ends_spans_with_an_event: bool,
}

impl Emitter {
    fn at(path: PathBuf) -> Self {
        Self { path, arguments: &[], ends_spans_with_an_event: false }
    }

    pub fn with_our_header(bench: &Bench) -> Result<Self> {
        tracepoints::build(&bench.executable, "events", &bench.dir).map(Self::at)
    }

    /// It uses the header that [`Self::with_our_header`] has written.
    pub fn in_cxx(bench: &Bench) -> Result<Self> {
        let path = bench.dir.join("events-cxx");
        process::run(tracepoints::cxx_compiler("events.c", &path).arg("-I").arg(&bench.dir))?;
        Ok(Self::at(path))
    }

    /// Returns the program with our macros, and the same with the `tracing` layer.
    pub fn in_rust() -> Result<[Self; 2]> {
        let path = cargo::build_example("tracewright-events", "bench")?;
        Ok([&["macros"], &["layer"]].map(|arguments| Self { arguments, ..Self::at(path.clone()) }))
    }

    pub fn with_lttng(bench: &Bench) -> Result<Self> {
        let path = bench.dir.join("events-lttng");
        let flags = ["-DWITH_LTTNG", "-llttng-ust", "-ldl"];
        process::run(tracepoints::compiler("events.c", &path).args(flags))?;
        Ok(Self { ends_spans_with_an_event: true, ..Self::at(path) })
    }

    /// It has only spans.
    pub fn with_tracy(bench: &Bench) -> Result<Self> {
        let prefix = tools_dir().join("tracy");
        if !prefix.join("include").exists() {
            conda::install("tracy-profiler-client", &prefix)?;
        }
        let path = bench.dir.join("events-tracy");
        let mut compiler = tracepoints::cxx_compiler("events.c", &path);
        compiler.args(["-DWITH_TRACY", "-DTRACY_ENABLE", "-I"]).arg(prefix.join("include/tracy"));
        compiler.arg("-L").arg(prefix.join("lib")).arg("-lTracyClient");
        process::run(compiler.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(prefix.join("lib")))?;
        Ok(Self::at(path))
    }

    pub fn firing(&self, kind: Kind, count: u64) -> EventLoad<'_> {
        EventLoad { emitter: self, kind, count, threads: 1, flags: &[], is_enabled: true }
    }
}

/// One run's work, and how much of it a recorder is to keep.
#[derive(Clone, Copy)]
pub struct EventLoad<'a> {
    emitter: &'a Emitter,
    kind: Kind,
    /// On each thread.
    count: u64,
    threads: u64,
    /// More options for our recorder, none of which may leave an event out.
    flags: &'static [&'static str],
    is_enabled: bool,
}

impl<'a> EventLoad<'a> {
    /// A recorder then enables only an event outside the timed loop.
    pub fn disabled(self) -> Self {
        Self { is_enabled: false, ..self }
    }

    pub fn on_threads(self, threads: u64) -> Self {
        Self { threads, ..self }
    }

    pub fn recorded_with(self, flags: &'static [&'static str]) -> Self {
        Self { flags, ..self }
    }

    /// How many events or spans all threads have.
    pub fn total(self) -> u64 {
        self.count * self.threads
    }

    pub fn glob(self) -> &'static str {
        if self.is_enabled { "bench:*" } else { READY }
    }

    pub fn command(self) -> Command {
        let mut command = Command::new(&self.emitter.path);
        command.args(self.emitter.arguments).arg(self.kind.argument());
        command.args([self.count, self.threads].map(|number| number.to_string()));
        command
    }

    pub fn expected(self) -> Counts {
        let mut counts = Counts::from([(READY.into(), 1)]);
        if self.is_enabled {
            counts.insert(self.kind.event(), self.total());
            if self.kind == Kind::Span && self.emitter.ends_spans_with_an_event {
                counts.insert("bench:end".into(), self.total());
            }
        }
        counts
    }

    pub fn measurements(self, run: &Run, bytes_on_disk: u64) -> Result<Measurements> {
        let mut measurements = cost(run)?;
        measurements
            .extend(self.is_enabled.then(|| (SIZE, bytes_on_disk as f64 / self.total() as f64)));
        Ok(measurements)
    }

    /// Makes a checked recording, for a benchmark to read.
    pub fn record(self, bench: &Bench, file: &Path) -> Result<()> {
        Run::of(&mut self.recorder(bench, file), &bench.dir)?;
        tracepoints::check_counts(&bench.executable, file, &self.expected())
    }

    pub fn under_tracewright(self, bench: &'a Bench, name: &'static str) -> Candidate<'a> {
        let file = bench.dir.join("events.twr");
        Candidate::new(name, self.recorder(bench, &file), move |run| {
            tracepoints::check_counts(&bench.executable, &file, &self.expected())?;
            let size = fs::metadata(&file)?.len();
            // Otherwise the next round would be timed while it moves this file aside.
            fs::remove_file(&file)?;
            Ok([self.measurements(run, size)?, vec![cpu_each(run, self.total())]].concat())
        })
    }

    fn recorder(self, bench: &Bench, file: &Path) -> Command {
        let flags = [&["-e", self.glob()], self.flags].concat();
        tracepoints::record(&bench.executable, &flags, file, &self.command())
    }
}

pub fn cost(run: &Run) -> Result<Measurements> {
    Ok(vec![(COST, run.number_after("ns each:")?)])
}

pub fn cpu_each(run: &Run, count: u64) -> (Metric, f64) {
    (CPU, run.cpu_seconds * 1e9 / count as f64)
}
