//! All the trials of one program.

use super::catalogue::{Kind, Program, Way};
use super::checks::{self, TraceSummary};
use super::load;
use super::sandbox::{Sandbox, User};
use super::system::System;
use super::tally::Tally;
use super::trial::{self, Behaviour, Mode, OUTPUT, Recorder, Tracee};
use crate::process::stdout_of;
use anyhow::{Context, Result, ensure};
use rustix::time::{ClockId, clock_gettime};
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Instant;

/// They are ordered so that any two neighbours cover both modes.
const SETTINGS: [(Mode, User); 4] = [
    (Mode::Launched, User::Root),
    (Mode::Attached, User::Nobody),
    (Mode::Launched, User::Nobody),
    (Mode::Attached, User::Root),
];

/// How often a service is attached to in one life.
const ATTACHMENTS: usize = 50;

pub struct ProgramTest<'a> {
    system: &'a System,
    program: &'a Program,
    tally: &'a Tally,
    built: PathBuf,
    plain: HashMap<(Mode, User), Behaviour>,
    /// The programs that a recorder in each mode has to account for.
    started: HashMap<Mode, BTreeSet<String>>,
}

impl<'a> ProgramTest<'a> {
    pub fn new(system: &'a System, program: &'a Program, tally: &'a Tally) -> Result<Self> {
        let built = system.build(program)?;
        Ok(Self { system, program, tally, built, plain: HashMap::new(), started: HashMap::new() })
    }

    /// Tries each way in `settings` of the four settings. Which ones changes from way to way, and
    /// with `rotation`.
    pub fn run(&mut self, ways: &[Way], settings: usize, rotation: usize) -> Result<()> {
        let start = Instant::now();
        self.list_started_programs()?;
        for (number, way) in ways.iter().enumerate() {
            let allowed = SETTINGS.into_iter().filter(|it| it.1 == User::Root || !way.needs_root);
            let count = settings.min(allowed.clone().count());
            for (mode, user) in allowed.cycle().skip(rotation + number).take(count) {
                self.try_way(way, mode, user)?;
            }
        }
        if self.program.kind == Kind::Service && settings > 1 {
            self.attach_under_load(ways)?;
        }
        self.tally.program(self.program, &self.system.name_of(self.program), start.elapsed());
        Ok(())
    }

    fn sandbox<T: Send>(
        &self,
        user: User,
        work: impl FnOnce(&Sandbox) -> Result<T> + Send,
    ) -> Result<T> {
        Sandbox::run(&self.system.mounts(&self.built), user, work)
    }

    /// Uses perf to list the programs that start, before the gate and after it.
    fn list_started_programs(&mut self) -> Result<()> {
        let (execs, opened) = self.sandbox(User::Root, |sandbox| {
            let record = format!(
                "perf record -q -B -N --no-bpf-event -k monotonic -e dummy:u -o {OUTPUT} --"
            );
            let record: Vec<_> = record.split(' ').map(str::to_owned).collect();
            let tracee = Tracee::start(sandbox, self.program, Mode::Attached, &record)?;
            let opened = clock_gettime(ClockId::Monotonic);
            tracee.finish()?;
            let script =
                ["perf", "script", "--show-task-events", "--ns", "-F", "time", "-i", OUTPUT];
            Ok((stdout_of(&mut sandbox.command(&script))?, opened))
        })?;
        let opened = opened.tv_sec as f64 + opened.tv_nsec as f64 / 1e9;
        for (time, name) in execs.lines().filter_map(parse_exec) {
            if self.program.starts_unseen.iter().any(|unseen| unseen == name) {
                continue;
            }
            if time > opened {
                self.started.entry(Mode::Attached).or_default().insert(name.into());
            }
            // A command is launched without the shell that keeps its gate.
            if time > opened || self.program.kind != Kind::Command {
                self.started.entry(Mode::Launched).or_default().insert(name.into());
            }
        }
        ensure!(self.started.contains_key(&Mode::Launched), "perf saw no program start");
        self.started.entry(Mode::Attached).or_default();
        Ok(())
    }

    fn run_plain(&self, mode: Mode, user: User) -> Result<Behaviour> {
        self.sandbox(user, |sandbox| Tracee::start(sandbox, self.program, mode, &[])?.finish())
    }

    /// An error means that the sweep itself went wrong. Tracewright's failures go to the tally.
    fn try_way(&mut self, way: &Way, mode: Mode, user: User) -> Result<()> {
        if !self.plain.contains_key(&(mode, user)) {
            let plain = self.run_plain(mode, user)?;
            ensure!(
                plain.status.success(),
                "it fails by itself ({}): {}",
                plain.status,
                plain.stderr
            );
            self.plain.insert((mode, user), plain);
        }
        let plain = &self.plain[&(mode, user)];
        let outcome = self.sandbox(user, |sandbox| {
            let (traced, notices) = match mode {
                Mode::Launched => {
                    let traced = Tracee::start(sandbox, self.program, mode, &trial::launcher(way))?
                        .finish()?;
                    if let Some(refusal) = checks::refusal(way, &traced.stderr) {
                        ensure!(traced.stdout.is_empty(), "it was refused, and yet has run");
                        return Ok(refusal);
                    }
                    let notices = traced.stderr.clone();
                    (traced, notices)
                }
                Mode::Attached => {
                    let tracee = Tracee::start(sandbox, self.program, mode, &[])?;
                    let recorder = Recorder::attach(sandbox, way, &tracee);
                    if let Some(refusal) = checks::refusal(way, &trial::text_of(trial::NOTICES)) {
                        return checks::compare(plain, &tracee.finish()?).map(|()| refusal);
                    }
                    let recorder = recorder?;
                    (tracee.finish()?, recorder.finish()?)
                }
            };
            checks::compare(plain, &traced)?;
            let summary = checks::read_output(sandbox, way, &notices)?;
            checks::check_gaps(&self.started[&mode], &summary)?;
            Ok(summary)
        });
        if outcome.is_err() {
            let again = self.run_plain(mode, user)?;
            checks::compare(plain, &again).context("two plain runs differ")?;
        }
        let mode = if mode == Mode::Launched { "launched" } else { "attached" };
        let user = if user == User::Root { "root" } else { "nobody" };
        self.record_outcome(&format!("{}, {mode}, as {user}", way.name), outcome);
        Ok(())
    }

    /// Attaches again and again to one life of a service, which has to answer every request.
    fn attach_under_load(&self, ways: &[Way]) -> Result<()> {
        let ways: Vec<_> = ways.iter().filter(|way| way.name.starts_with("everything")).collect();
        if ways.is_empty() {
            return Ok(());
        }
        let plain = self.run_plain(Mode::Attached, User::Root)?;
        let outcome = self.sandbox(User::Root, |sandbox| {
            let tracee = Tracee::start(sandbox, self.program, Mode::Attached, &[])?;
            let requests = load::during(|load| {
                for way in ways.iter().cycle().take(ATTACHMENTS) {
                    let recorder = Recorder::attach(sandbox, way, &tracee)?;
                    load.await_answers();
                    recorder.interrupt()?;
                    let summary = checks::read_output(sandbox, way, &recorder.finish()?)?;
                    ensure!(
                        summary.timed_calls > 0,
                        "its calls are missing: {:?}",
                        summary.warnings
                    );
                    self.record_outcome(&format!("{}, under load", way.name), Ok(summary));
                }
                Ok(())
            })?;
            checks::compare(&plain, &tracee.finish()?)?;
            Ok(requests)
        });
        let name = self.system.name_of(self.program);
        match outcome {
            Ok(requests) => println!(
                "{name} answered all {requests} requests through {ATTACHMENTS} attachments"
            ),
            Err(error) => self.record_outcome("under load", Err(error)),
        }
        Ok(())
    }

    fn record_outcome(&self, setting: &str, outcome: Result<TraceSummary>) {
        let trial = format!("{}, {setting}", self.system.name_of(self.program));
        match outcome {
            Ok(summary) => self.tally.pass(&trial, &summary.warnings),
            Err(error) => self.tally.fail(&trial, &format!("{error:#}")),
        }
    }
}

/// Reads a line such as `12.5: PERF_RECORD_COMM exec: sort:80/80`.
fn parse_exec(line: &str) -> Option<(f64, &str)> {
    let (time, rest) = line.split_once(": PERF_RECORD_COMM exec: ")?;
    let (name, _) = rest.rsplit_once(':')?;
    Some((time.trim().parse().ok()?, name))
}
