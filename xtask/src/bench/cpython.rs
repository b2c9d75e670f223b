//! The profile that the sampling benchmarks share: Debian's CPython, running plain Python.

use super::Bench;
use super::interleave::{Candidate, Metric};
use super::measure::Run;
use crate::process::stdout_of;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use tracewright_testkit::{program, py_spy};

/// The debug packages bring the inlined frames.
pub const PACKAGES: &[&str] = &["libc6-dbg", "linux-perf", "python3", "python3-dbg"];
pub const SAMPLES: Metric = Metric { heading: "samples", unit: 1.0 };
/// Timed by the program, so a recorder's start and finish are left out.
pub const PASS_TIME: Metric = Metric { heading: "ms a pass", unit: 1e6 };
/// Every true report on the workload names it.
pub const INTERPRETER_LOOP: &str = "_PyEval_EvalFrameDefault";

const PYTHON: &str = "/usr/bin/python3";
const SCRIPT: &str = "bench/workload.py";

pub fn pass_time(run: &Run) -> Result<(Metric, f64)> {
    Ok((PASS_TIME, run.number_after("ns per pass:")?))
}

#[derive(Clone, Copy, Hash)]
pub struct Workload {
    pub hertz: u32,
    pub cpu_seconds: u32,
}

impl Workload {
    /// About 45,000 samples.
    pub const STANDARD: Self = Self { hertz: 4999, cpu_seconds: 9 };

    pub fn alone(self) -> Command {
        let mut python = Command::new(PYTHON);
        python.arg(program(SCRIPT)).arg(self.cpu_seconds.to_string()).env("PYTHONHASHSEED", "0");
        python
    }

    pub fn under_perf(self, output: &Path) -> Command {
        let mut perf = Command::new("perf");
        perf.args(["record", "-e", "cpu-clock", "--call-graph", "dwarf", "--no-buildid-cache"]);
        self.under(perf, output)
    }

    pub fn under_tracewright(self, bench: &Bench, output: &Path) -> Command {
        self.under(bench.tracewright("record"), output)
    }

    /// With `--native`, it has both kinds of frame, as we do.
    pub fn under_py_spy(self, output: &Path) -> Command {
        let mut py_spy = Command::new(py_spy());
        py_spy.args(["record", "--native", "--format", "raw", "--rate", &self.hertz.to_string()]);
        self.launched_by(py_spy, output)
    }

    fn under(self, mut recorder: Command, output: &Path) -> Command {
        recorder.args(["-q", "-F", &self.hertz.to_string()]);
        self.launched_by(recorder, output)
    }

    fn launched_by(self, mut recorder: Command, output: &Path) -> Command {
        let python = self.alone();
        recorder.arg("-o").arg(output).arg("--");
        recorder.arg(python.get_program()).args(python.get_args());
        recorder.envs(python.get_envs().filter_map(|(name, value)| Some((name, value?))));
        recorder
    }

    /// Records with perf, unless an earlier run did so with this script and this interpreter.
    pub fn cached_perf_data(self, bench: &Bench) -> Result<Recording> {
        let mut key = DefaultHasher::new();
        (self, fs::read(program(SCRIPT))?, fs::metadata(PYTHON)?.modified()?).hash(&mut key);
        let path = bench.dir.join(format!("cpython-{:016x}.perf.data", key.finish()));
        if path.exists() {
            return self.check_perf_data(bench, &path);
        }
        eprintln!("  Recording {} s of CPython into {}", self.cpu_seconds, path.display());
        let unchecked = bench.dir.join("unchecked.perf.data");
        Run::of(&mut self.under_perf(&unchecked), &bench.dir)?;
        let Recording { samples, .. } = self.check_perf_data(bench, &unchecked)?;
        fs::rename(unchecked, &path)?;
        Ok(Recording { path, samples })
    }

    /// Takes perf's own count of the samples.
    pub fn check_perf_data(self, bench: &Bench, path: &Path) -> Result<Recording> {
        let stats =
            Run::of(Command::new("perf").args(["report", "--stats", "-i"]).arg(path), &bench.dir)?;
        self.check_count(path, stats.number_after("SAMPLE events:")?)
    }

    pub fn check_our_recording(self, bench: &Bench, path: &Path) -> Result<Recording> {
        let Health { samples, complete_stacks } = Health::of(bench, path)?;
        ensure!(
            complete_stacks >= 0.99 * samples,
            "only {complete_stacks} of the {samples} stacks in {} are complete",
            path.display()
        );
        self.check_count(path, samples)
    }

    fn check_count(self, path: &Path, samples: f64) -> Result<Recording> {
        let expected = f64::from(self.hertz * self.cpu_seconds);
        ensure!(
            (0.9..1.1).contains(&(samples / expected)),
            "{} has {samples} samples, not about {expected}; is the machine busy, or \
             kernel.perf_event_max_sample_rate low?",
            path.display()
        );
        Ok(Recording { path: path.into(), samples })
    }
}

pub struct Recording {
    pub path: PathBuf,
    pub samples: f64,
}

impl Recording {
    /// `tracewright report`, once it has been seen to count every sample.
    pub fn our_report(&self, bench: &Bench, name: &'static str) -> Result<Candidate<'static>> {
        let Health { samples, .. } = Health::of(bench, &self.path)?;
        let path = self.path.display();
        let expected = self.samples;
        ensure!(
            samples == expected,
            "`report` finds {samples} of the {expected} samples in {path}"
        );
        let mut report = bench.tracewright("report");
        report.arg("--interpreter-frames").arg(&self.path);
        Ok(Candidate::new(name, report, move |run| {
            run.text_after(INTERPRETER_LOOP)?;
            Ok(vec![(SAMPLES, samples)])
        }))
    }
}

struct Health {
    samples: f64,
    complete_stacks: f64,
}

impl Health {
    fn of(bench: &Bench, path: &Path) -> Result<Self> {
        let json =
            stdout_of(bench.tracewright("report").arg(path).args(["--view", "health", "--json"]))?;
        let report: Value = serde_json::from_str(&json).context("`report --json` is not JSON")?;
        let count =
            |key| report["health"][key].as_f64().with_context(|| format!("no health.{key}"));
        Ok(Self { samples: count("samples")?, complete_stacks: count("complete_stacks")? })
    }
}
