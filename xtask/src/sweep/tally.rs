//! What a sweep has found.

use super::catalogue::{Kind, Program};
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use tracewright_testkit::workspace_root;

#[derive(Default)]
struct Counts {
    commands: usize,
    workloads: usize,
    passes: usize,
    failures: usize,
    /// The key is a warning's text without its numbers, so that similar ones count together.
    warnings: BTreeMap<String, Warning>,
}

struct Warning {
    count: usize,
    /// Its first occurrence, with the trial that it came from.
    example: String,
}

#[derive(Default)]
pub struct Tally(Mutex<Counts>);

impl Tally {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().expect("nothing panics under the lock")
    }

    pub fn program(&self, program: &Program, name: &str, time: Duration) {
        if program.kind == Kind::Command {
            self.counts().commands += 1;
        } else {
            self.counts().workloads += 1;
            println!("{name} took {time:.0?}");
        }
    }

    pub fn pass(&self, trial: &str, warnings: &[String]) {
        let mut counts = self.counts();
        counts.passes += 1;
        for warning in warnings {
            let words = warning.replace(|it: char| it.is_ascii_digit() || it == '.', "");
            let first = || Warning { count: 0, example: format!("{warning} [{trial}]") };
            counts.warnings.entry(words).or_insert_with(first).count += 1;
        }
    }

    pub fn fail(&self, trial: &str, cause: &str) {
        self.counts().failures += 1;
        println!("FAULT {trial}: {}", cause.trim_end().replace('\n', "\n    "));
    }

    /// Writes the warnings down, since each is a gap that might be closed.
    pub fn finish(&self) -> Result<()> {
        let Counts { commands, workloads, passes, failures, warnings } = &*self.counts();
        let mut list = String::new();
        for Warning { count, example } in warnings.values() {
            writeln!(list, "{count:6} {example}")?;
        }
        let path = workspace_root().join("target/sweep-warnings.txt");
        fs::write(&path, list)?;
        println!("{commands} commands and {workloads} workloads: {passes} trials passed");
        println!("{} lists what the recordings warned of", path.display());
        ensure!(*failures == 0, "the sweep found {failures} faults");
        Ok(())
    }
}
