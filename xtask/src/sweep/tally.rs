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
    faults: usize,
    /// By their words without their numbers: how often each came, and the first trial with it.
    warnings: BTreeMap<String, (usize, String)>,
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
            counts
                .warnings
                .entry(words)
                .or_insert_with(|| (0, format!("{warning} [{trial}]")))
                .0 += 1;
        }
    }

    pub fn fail(&self, trial: &str, cause: &str) {
        self.counts().faults += 1;
        println!("FAULT {trial}: {}", cause.trim_end().replace('\n', "\n    "));
    }

    /// Writes the warnings down, since each is a gap that might be closed.
    pub fn finish(&self) -> Result<()> {
        let Counts { commands, workloads, passes, faults, warnings } = &*self.counts();
        let mut list = String::new();
        for (count, example) in warnings.values() {
            writeln!(list, "{count:6} {example}")?;
        }
        let path = workspace_root().join("target/sweep-warnings.txt");
        fs::write(&path, list)?;
        println!("{commands} commands and {workloads} workloads: {passes} trials passed");
        println!("{} lists what the recordings warned of", path.display());
        ensure!(*faults == 0, "the sweep found {faults} faults");
        Ok(())
    }
}
