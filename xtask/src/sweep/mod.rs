//! `cargo xtask sweep`: runs real programs plain and then under each source, and compares.

mod catalogue;
mod checks;
mod load;
mod program_test;
mod sandbox;
mod system;
mod tally;
mod trial;

use crate::apt::Suite;
use crate::{cargo, packages, process};
use anyhow::{Context, Result, bail, ensure};
use catalogue::{Kind, Program, Way};
use program_test::ProgramTest;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread;
use system::System;
use tally::Tally;
use tracewright_testkit::tools_dir;

const USAGE: &str = "\
usage: cargo xtask sweep [OPTION...] [NAME...]

Runs the programs of xtask/sweep, or those named, plain and then under each way of recording.
A NAME is a program's, a package's, `commands` or `workloads`.

  --short             a minute's worth, with the tests' build
  --way NAME          only this way of xtask/sweep/ways.txt; it repeats
  --suite NAME        only Debian `stable` or `unstable`
  --settings N        try each way in N of: launched and attached, as root and as nobody
                      [default: 2 for a workload and 1 for a command, in turn]
  --prepare           only unpack Debian, and build what the programs need
  --executable FILE   use this `tracewright`, and build none";

/// What `--short` runs. They need few packages, and each has caught a kind of fault.
const SHORT: &[&str] = &["node", "bash", "git", "nginx", "redis", "perl", "util-linux", "xz-utils"];

#[derive(Default)]
struct Options {
    is_short: bool,
    settings: Option<usize>,
    only_prepares: bool,
    ways: Vec<String>,
    suite: Option<Suite>,
    executable: Option<PathBuf>,
    names: Vec<String>,
}

impl Options {
    fn parse(args: &[&str]) -> Result<Self> {
        let mut options = Self::default();
        let mut args = args.iter().copied();
        while let Some(arg) = args.next() {
            let mut value = || args.next().with_context(|| format!("{arg} needs a value"));
            match arg {
                "--short" => options.is_short = true,
                "--settings" => options.settings = Some(value()?.parse().context("give 1 to 4")?),
                "--prepare" => options.only_prepares = true,
                "--way" => options.ways.push(value()?.into()),
                "--executable" => options.executable = Some(std::path::absolute(value()?)?),
                "--suite" => {
                    let name = value()?;
                    let suite =
                        [Suite::Stable, Suite::Unstable].into_iter().find(|it| it.name() == name);
                    options.suite =
                        Some(suite.with_context(|| format!("there is no suite `{name}`"))?);
                }
                _ if arg.starts_with('-') => bail!("there is no option {arg}\n{USAGE}"),
                _ => options.names.push(arg.into()),
            }
        }
        Ok(options)
    }

    fn suites(&self) -> Vec<Suite> {
        match self.suite {
            Some(suite) => vec![suite],
            None if self.is_short => vec![Suite::Stable],
            None => vec![Suite::Stable, Suite::Unstable],
        }
    }
}

pub fn run(args: &[&str]) -> Result<()> {
    if args.contains(&"--help") || args.contains(&"-h") {
        println!("{USAGE}");
        return Ok(());
    }
    let options = Options::parse(args)?;
    let executable = match &options.executable {
        Some(executable) => executable.clone(),
        // Nothing is recorded, so any file can stand in its place.
        None if options.only_prepares => std::env::current_exe()?,
        None if options.is_short => cargo::build_for_tests()?,
        None => cargo::build_release()?,
    };
    if !process::is_root() {
        return run_through_sudo(args, &executable);
    }

    packages::ensure(&["debian-archive-keyring", "iproute2"])?;
    let mut programs = catalogue::programs()?;
    if options.is_short {
        programs.retain(|program| SHORT.iter().any(|name| program.matches_name(name)));
    }
    for name in &options.names {
        ensure!(programs.iter().any(|it| it.matches_name(name)), "there is no program `{name}`");
    }
    let mut ways = catalogue::ways()?;
    for name in &options.ways {
        ensure!(ways.iter().any(|way| way.name == *name), "there is no way `{name}`");
    }
    ways.retain(|way| options.ways.is_empty() || options.ways.contains(&way.name));

    let tally = Tally::default();
    for suite in options.suites() {
        // The commands' options and packages are those of one release.
        let in_suite = |program: &&Program| suite == Suite::Stable || program.kind != Kind::Command;
        let in_suite: Vec<_> = programs.iter().filter(in_suite).collect();
        let is_named = |program: &&Program| {
            options.names.is_empty() || options.names.iter().any(|name| program.matches_name(name))
        };
        let chosen: Vec<_> = in_suite.iter().copied().filter(is_named).collect();
        if !chosen.is_empty() {
            let system = System::ensure(suite, &in_suite, &executable)?;
            sweep(&system, &chosen, &ways, &options, &tally);
        }
    }
    tally.finish()
}

/// Namespaces, a second user and uprobes all need root.
fn run_through_sudo(args: &[&str], executable: &Path) -> Result<()> {
    eprintln!("The sweep runs as root, through sudo");
    let mut sweep = Command::new("sudo");
    sweep.arg(std::env::current_exe()?).arg("sweep").args(args);
    let outcome = process::run(sweep.arg("--executable").arg(executable));
    // Otherwise `cargo clean` would fail.
    let mut chown = Command::new("sudo");
    chown.args(["chown", "-R", "--reference"]).arg(executable).arg(tools_dir());
    outcome.and(process::run(&mut chown))
}

fn sweep(system: &System, programs: &[&Program], ways: &[Way], options: &Options, tally: &Tally) {
    let queue = Mutex::new(programs.iter().enumerate());
    let next = || queue.lock().expect("nothing panics under the lock").next();
    let work = || {
        while let Some((number, program)) = next() {
            let usual = if options.is_short || program.kind == Kind::Command { 1 } else { 2 };
            let settings = options.settings.unwrap_or(usual);
            // The offset gives a workload one pair of settings in one suite, and the other pair in
            // the other.
            let rotation = number + if system.suite == Suite::Stable { 0 } else { 2 };
            let run_test = |mut test: ProgramTest| match options.only_prepares {
                true => Ok(()),
                false => test.run(ways, settings, rotation),
            };
            let outcome = ProgramTest::new(system, program, tally).and_then(run_test);
            if let Err(error) = outcome {
                tally.fail(&system.name_of(program), &format!("{error:#}"));
            }
        }
    };
    // Much of a trial is waiting, for the kernel to take probes out or for a server to start.
    let workers = 2 * thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(work);
        }
    });
}
