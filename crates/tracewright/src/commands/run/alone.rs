//! Runs a script with no program: its timers, its beginnings and ends, and probes in the kernel.

use super::kernel::{IN_FLIGHT, KernelProbes};
use super::limits::{self, Source};
use super::processes::Processes;
use super::{Output, create, dispatch, finish, points};
use crate::failure::Failure;
use crate::terminal::notices;
use std::path::Path;
use std::thread;
use std::time::Duration;
use tracewright_capture::{Interruption, monotonic_now, unix_now};
use tracewright_script::{Runner, Script, Surroundings};
use tracewright_uprobe::kprobes::Scope;

const TICK: Duration = Duration::from_millis(10);

pub fn run(script: Script, output: Option<&Path>) -> Result<u8, Failure> {
    let mut subjects = points::subjects(&script, None)?;
    let mut probes = script.probes().iter().zip(&subjects);
    if let Some((probe, _)) =
        probes.find(|(probe, it)| it.is_in_program() && !probe.point.is_optional)
    {
        let advice = Some("add `-- COMMAND`, `-p PID` or `-i FILE`".into());
        return Err(script
            .mistake(probe.span, "there is no program to probe".into(), advice)
            .into());
    }
    for subject in subjects.iter_mut().filter(|it| it.is_in_program()) {
        subject.moment = points::Moment::Never;
    }
    limits::check(&script, &subjects, Source::Kernel)?;
    let mut kernel = KernelProbes::plant(&script, &mut subjects, Scope::System)?;
    let (start, interruption) = (monotonic_now(), Interruption::watch());
    kernel.iter_mut().for_each(|kernel| kernel.start = start);
    let (delay, processes) = (if kernel.is_some() { IN_FLIGHT } else { 0 }, Processes::default());
    let out = Output::new(create(output)?);
    let mut runner = Runner::new(script, Surroundings { target: 0, unix_start: unix_now() }, out);
    let mut reach = |time, runner: &mut Runner<Output>| {
        kernel.iter_mut().for_each(|kernel| kernel.fire_until(time, runner, &processes));
        runner.advance(time);
    };
    runner.begin();
    while !runner.has_stopped() && !interruption.has_come() {
        dispatch::flush(&mut runner)?;
        thread::sleep(TICK);
        reach((monotonic_now() - start).saturating_sub(delay), &mut runner);
    }
    let end = monotonic_now() - start;
    reach(end, &mut runner);
    kernel.iter().for_each(|kernel| notices::warnings(&kernel.shortcomings()));
    finish(runner, end).map(|()| 0)
}
