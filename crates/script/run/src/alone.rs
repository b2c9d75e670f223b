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
    let mut resolved_points = points::resolve_all(&script, None)?;
    let mut probes = script.probes().iter().zip(&resolved_points);
    if let Some((probe, _)) =
        probes.find(|(probe, it)| it.is_in_program() && !probe.point.is_optional)
    {
        let advice = Some("add `-- COMMAND`, `-p PID` or `-i FILE`".into());
        return Err(script
            .error_at(probe.span, "there is no program to probe".into(), advice)
            .into());
    }
    for resolved in resolved_points.iter_mut().filter(|it| it.is_in_program()) {
        resolved.kind = points::PointKind::Never;
    }
    limits::check(&script, &resolved_points, Source::Kernel, console)?;
    let mut kernel = KernelProbes::install(&script, &mut resolved_points, Scope::System, console)?;
    let start = monotonic_now();
    let interruption = Interruption::watch();
    kernel.iter_mut().for_each(|kernel| kernel.start = start);
    let delay = if kernel.is_some() { IN_FLIGHT } else { 0 };
    let processes = Processes::default();
    let out = Output::new(open_output().map_err(Error::CannotOpen)?);
    let mut runner = Runner::new(script, RunContext { target: 0, unix_start: unix_now() }, out);
    let mut advance_to = |time, runner: &mut Runner<Output>| {
        kernel.iter_mut().for_each(|kernel| kernel.fire_until(time, runner, &processes));
        runner.advance(time);
    };
    runner.begin();
    while !runner.has_stopped() && !interruption.was_requested() {
        console.flush(&mut runner)?;
        thread::sleep(TICK);
        advance_to((monotonic_now() - start).saturating_sub(delay), &mut runner);
    }
    let end = monotonic_now() - start;
    advance_to(end, &mut runner);
    kernel.iter().for_each(|kernel| console.warn_all(kernel.final_warnings()));
    console.finish(runner, end)
}
