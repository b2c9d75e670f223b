//! Runs a script with no program: its timers, its beginnings and ends, and probes in the kernel.

use crate::console::{Console, OpenOutput, Output};
use crate::error::Error;
use crate::kernel::{IN_FLIGHT, KernelProbes};
use crate::limits::{self, Source};
use crate::points;
use crate::processes::Processes;
use std::thread;
use std::time::Duration;
use tracewright_capture::{Interruption, monotonic_now, unix_now};
use tracewright_script::{RunContext, Runner, Script};
use tracewright_uprobe::kprobes::Scope;

const TICK: Duration = Duration::from_millis(10);

/// Runs a script that has no program, until it exits or the user interrupts it.
pub fn run_alone(script: Script, open_output: OpenOutput, console: Console) -> Result<(), Error> {
    let mut subjects = points::subjects(&script, None)?;
    let mut probes = script.probes().iter().zip(&subjects);
    if let Some((probe, _)) =
        probes.find(|(probe, it)| it.is_in_program() && !probe.point.is_optional)
    {
        let advice = Some("add `-- COMMAND`, `-p PID` or `-i FILE`".into());
        return Err(script
            .error_at(probe.span, "there is no program to probe".into(), advice)
            .into());
    }
    for subject in subjects.iter_mut().filter(|it| it.is_in_program()) {
        subject.moment = points::Moment::Never;
    }
    limits::check(&script, &subjects, Source::Kernel, console)?;
    let mut kernel = KernelProbes::plant(&script, &mut subjects, Scope::System, console)?;
    let (start, interruption) = (monotonic_now(), Interruption::watch());
    kernel.iter_mut().for_each(|kernel| kernel.start = start);
    let (delay, processes) = (if kernel.is_some() { IN_FLIGHT } else { 0 }, Processes::default());
    let out = Output::new(open_output().map_err(Error::CannotOpen)?);
    let mut runner = Runner::new(script, RunContext { target: 0, unix_start: unix_now() }, out);
    let mut reach = |time, runner: &mut Runner<Output>| {
        kernel.iter_mut().for_each(|kernel| kernel.fire_until(time, runner, &processes));
        runner.advance(time);
    };
    runner.begin();
    while !runner.has_stopped() && !interruption.was_requested() {
        console.flush(&mut runner)?;
        thread::sleep(TICK);
        reach((monotonic_now() - start).saturating_sub(delay), &mut runner);
    }
    let end = monotonic_now() - start;
    reach(end, &mut runner);
    kernel.iter().for_each(|kernel| console.warn_all(kernel.shortcomings()));
    console.finish(runner, end)
}
