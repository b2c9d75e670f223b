//! `events.c`: the program that fires tracepoints, and our recordings of it.

use super::Bench;
use super::interleave::{Candidate, Measurements, Metric};
use super::measure::Run;
use crate::tracepoints::{self, Counts};
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Timed by the program, so a recorder's start and finish are left out.
pub const COST: Metric = Metric { heading: "ns each", unit: 1.0 };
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
    ends_spans_with_an_event: bool,
}

impl Emitter {
    pub fn with_our_header(bench: &Bench) -> Result<Self> {
        let path = tracepoints::build(&bench.executable, "events", &bench.dir)?;
        Ok(Self { path, ends_spans_with_an_event: false })
    }

    pub fn with_lttng(bench: &Bench) -> Result<Self> {
        let path = bench.dir.join("events-lttng");
        let flags = ["-DWITH_LTTNG", "-llttng-ust", "-ldl"];
        crate::process::run(tracepoints::compiler("events.c", &path).args(flags))?;
        Ok(Self { path, ends_spans_with_an_event: true })
    }

    pub fn firing(&self, kind: Kind, count: u64) -> EventLoad<'_> {
        EventLoad { emitter: self, kind, count, is_enabled: true }
    }
}

/// One run's work, and how much of it a recorder is to keep.
#[derive(Clone, Copy)]
pub struct EventLoad<'a> {
    emitter: &'a Emitter,
    kind: Kind,
    count: u64,
    is_enabled: bool,
}

impl<'a> EventLoad<'a> {
    /// A recorder then enables only an event outside the timed loop.
    pub fn disabled(self) -> Self {
        Self { is_enabled: false, ..self }
    }

    pub fn glob(self) -> &'static str {
        if self.is_enabled { "bench:*" } else { READY }
    }

    pub fn command(self) -> Command {
        let mut command = Command::new(&self.emitter.path);
        command.args([self.kind.argument(), &self.count.to_string()]);
        command
    }

    pub fn expected(self) -> Counts {
        let mut counts = Counts::from([(READY.into(), 1)]);
        if self.is_enabled {
            counts.insert(self.kind.event(), self.count);
            if self.kind == Kind::Span && self.emitter.ends_spans_with_an_event {
                counts.insert("bench:end".into(), self.count);
            }
        }
        counts
    }

    pub fn measurements(self, run: &Run, bytes_on_disk: u64) -> Result<Measurements> {
        let mut measurements = cost(run)?;
        measurements
            .extend(self.is_enabled.then(|| (SIZE, bytes_on_disk as f64 / self.count as f64)));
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
            self.measurements(run, size)
        })
    }

    fn recorder(self, bench: &Bench, file: &Path) -> Command {
        tracepoints::record(&bench.executable, self.glob(), file, &self.command())
    }
}

pub fn cost(run: &Run) -> Result<Measurements> {
    Ok(vec![(COST, run.number_after("ns each:")?)])
}
