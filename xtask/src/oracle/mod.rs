//! `cargo xtask oracle`: checks the counts, values and times that we report against independent
//! sources.

mod builds;
mod c_family;
mod callgrind;
mod fortran;
mod gdb;
mod generated;
mod model;
mod rust;
mod shares;
mod tally;

use crate::{cargo, packages, process};
use anyhow::{Context, Result, bail};
use builds::{Build, Subject};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread;
use tally::Tally;

const USAGE: &str = "\
usage: cargo xtask oracle [OPTION...] [WORD...]

Builds generated and real programs in many ways, and compares counts, callers, arguments, results and
times with the programs' own, with gdb's and with callgrind's. A WORD keeps the builds whose command has it.

  --short             a few generated programs, with the tests' build
  --seed N            of the generated programs [default: 1]
  --executable FILE   use this `tracewright`, and build none";

/// A folder with one program in it, named `corpus`.
struct TestDir<'a> {
    folder: &'a Path,
    executable: &'a Path,
}

impl TestDir<'_> {
    /// Runs a line of bash there, in which `tracewright` is `$1`.
    fn sh(&self, line: &str) -> Result<String> {
        process::stdout_of(process::pipeline(line, self.folder).arg(self.executable))
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder).env_remove("DEBUGINFOD_URLS");
        command
    }

    fn report(&self, view: &str) -> Result<Value> {
        Ok(serde_json::from_str(
            &self.sh(&format!("\"$1\" report --json --view {view} 2>/dev/null"))?,
        )?)
    }
}

pub fn run(args: &[&str]) -> Result<()> {
    let mut is_short = false;
    let mut seed = 1;
    let mut executable = None;
    let mut words = Vec::new();
    let mut args = args.iter().copied();
    while let Some(arg) = args.next() {
        let mut value = || args.next().with_context(|| format!("{arg} needs a value"));
        match arg {
            "--short" => is_short = true,
            "--seed" => seed = value()?.parse().context("a seed is a whole number")?,
            "--executable" => executable = Some(std::path::absolute(value()?)?),
            "--help" | "-h" => {
                println!("{USAGE}");
                return Ok(());
            }
            _ if arg.starts_with("--") => bail!("there is no option {arg}\n{USAGE}"),
            _ => words.push(arg),
        }
    }
    let executable: PathBuf = match executable {
        Some(executable) => executable,
        None if is_short => cargo::build_for_tests()?,
        None => cargo::build_release()?,
    };
    packages::ensure(builds::PACKAGES)?;
    if !is_short {
        packages::ensure(builds::MORE_PACKAGES)?;
    }
    let mut builds: Vec<_> = builds::all(is_short).into_iter().zip(0..).collect();
    builds.retain(|(build, _)| words.iter().all(|word| build.command.contains(word)));

    let queue = Mutex::new(builds.into_iter());
    let total = Mutex::new(Tally::default());
    let next = || queue.lock().expect("nothing panics under the lock").next();
    let work = || {
        while let Some((build, number)) = next() {
            let tally =
                check(&build, 1000 * seed + number, &executable).unwrap_or_else(Tally::of_error);
            tally.print(&build.command);
            total.lock().expect("nothing panics under the lock").add(tally);
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    total.into_inner().expect("nothing panics under the lock").finish()
}

fn check(build: &Build, seed: u64, executable: &Path) -> Result<Tally> {
    let folder = tempfile::tempdir()?;
    let dir = TestDir { folder: folder.path(), executable };
    let tally = match build.subject {
        Subject::Generated(language) => generated::check(&dir, language, seed, &build.command),
        Subject::Shares => shares::check(&dir, seed, &build.command),
        Subject::Real => callgrind::check(&dir, &build.command),
    }?;
    if tally.has_wrong() {
        println!("{} has the program and its recording", folder.keep().display());
    }
    Ok(tally)
}
