//! Runs a script with no program: its timers, its beginnings and ends, and probes in the kernel.

use crate::console::{Console, OpenOutput, Output};
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::feed::Feed;
use crate::kernel::InstalledProbes;
use crate::limits::{self, Source};
use crate::points;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;
use tracewright_capture::{IN_FLIGHT, Interruption, monotonic_now, unix_now};
use tracewright_recording::{Info, Writer};
use tracewright_script::{RunContext, Runner, Script};
use tracewright_uprobe::Scope;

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
    let kernel = InstalledProbes::install(&script, &mut resolved_points, Scope::System, console)?;
    let (sender, messages) = mpsc::channel();
    let mut writer = Writer::without_file(Box::new(move |message| drop(sender.send(message))))?;
    let (mut source, kernel) = kernel.map(|kernel| kernel.split(&mut writer)).unzip();
    writer.describe(&Info { start: monotonic_now(), ..Info::default() });
    let interruption = Interruption::watch();
    let delay = if source.is_some() { IN_FLIGHT } else { 0 };
    let out = Output::new(open_output().map_err(Error::CannotOpen)?);
    let runner = Runner::new(script, RunContext { target: 0, unix_start: unix_now() }, out);
    let mut dispatcher = Dispatcher::new(runner, resolved_points, None, console);
    dispatcher.kernel = kernel;
    let mut feed = Feed::start(dispatcher)?;
    let mut is_interrupted = false;
    while !feed.is_over() && !is_interrupted {
        thread::sleep(TICK);
        is_interrupted = interruption.was_requested();
        let time = monotonic_now() - if is_interrupted { 0 } else { delay };
        source.iter_mut().for_each(|source| source.write_until(time, &mut writer));
        if let Some(source) = source.take_if(|_| is_interrupted) {
            source.close(time, &mut writer);
        }
        writer.flush();
        writer.mark_watermark(time + 1);
        messages.try_iter().try_for_each(|message| feed.take(message))?;
    }
    feed.finish()
}
