//! `record` runs a program or attaches to one, and writes a recording.

mod hooks;
mod next_step;
mod perf_flags;
mod rotation;
mod summary;
mod tracepoints;

use crate::engine::Engine;
use crate::failure::{Failure, OWN_FAILURE};
use crate::input::DEFAULT_FILE;
use crate::labels::Labels;
use crate::live;
use crate::output_file::OutputFile;
use crate::selectors::{duration, size};
use crate::terminal::notices;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use tracewright_capture::{
    CallSource, CpuSource, EventSource, Limits, LockSource, OffCpuSource, Options, ProbeAction,
    Session, Source, Target, highest_sample_rate,
};
use tracewright_recording::Writer;

pub const DEFAULT_FREQUENCY: u32 = 999;

/// Run a program, or attach to one, and record what it does
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright record -- ./program --its-flag
  tracewright record -p 1234 --duration 10s -o server.twr
  tracewright record -p 1234 --locks --rotate 10m --keep 6
  tracewright record -e 'shop:*' --filter 'price > 100' --live -- ./shop
  tracewright record --locks -- ./server
  tracewright record --cpu --off-cpu -- ./server
  tracewright record --count libz.so -- ./program
  tracewright record --calls libc.so --caller date --args --live -- date")]
pub struct Arguments {
    /// Sample stacks; this is the default when no other source is named
    #[arg(long)]
    cpu: bool,
    /// Record where threads sleep or wait for a CPU, and for how long
    #[arg(long)]
    off_cpu: bool,
    /// Record who waits for which lock, and who holds it meanwhile
    #[arg(long, group = "with_agent")]
    locks: bool,
    /// Samples for each second of a thread's CPU time [default: 999]
    #[arg(short = 'F', long = "freq", value_name = "HZ")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    frequency: Option<u32>,
    /// The recording to write, or - for standard output; one that is there already gets `.old` added to its name
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    output: PathBuf,
    /// End the recording after this long, such as 10s; the program runs on
    #[arg(long, value_name = "TIME", value_parser = duration)]
    duration: Option<Duration>,
    /// How long to follow children that outlive the program
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "2s")]
    linger: Duration,
    /// Be a flight recorder: keep only the newest SIZE, such as 64M, in memory until it is saved
    #[arg(long, value_name = "SIZE", value_parser = size)]
    ring: Option<usize>,
    #[command(flatten)]
    rotation: rotation::Flags,
    #[command(flatten)]
    labels: Labels,
    /// What takes samples, and probes functions and USDT marks
    #[arg(long, default_value = "auto")]
    engine: Engine,
    /// Also print records to standard error as they happen
    #[arg(long)]
    live: bool,
    /// Print only warnings
    #[arg(short, long)]
    quiet: bool,
    /// Attach to a running process, and to its descendants
    #[arg(short, long, conflicts_with = "command")]
    pid: Option<u32>,
    /// Leave out all children, old and new
    #[arg(long)]
    no_inherit: bool,
    /// The program to run, with its arguments
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    perf_flags: perf_flags::PerfFlags,
    #[command(flatten)]
    tracepoints: tracepoints::Flags,
    #[command(flatten)]
    hooks: hooks::Flags,
}

pub fn run(arguments: Arguments) -> Result<u8, Failure> {
    let Arguments {
        cpu,
        off_cpu,
        locks,
        frequency,
        output,
        duration,
        linger,
        ring,
        rotation,
        labels,
        engine,
        live,
        quiet,
        pid,
        no_inherit,
        command,
        perf_flags,
        tracepoints,
        hooks,
    } = arguments;
    perf_flags.check()?;
    let hooks = hooks.into_options()?;
    if hooks.has(ProbeAction::Count) || hooks.has(ProbeAction::Time) {
        crate::symbols::fetch_ahead(tracewright_capture::program_of(&command).as_deref());
    }
    let cpu = cpu || hooks.has(ProbeAction::Count);
    let events = tracepoints.event_options()?;
    let agent = tracepoints.agent_settings(&command);
    let mut sources = Vec::<Box<dyn Source>>::new();
    if !events.is_empty() {
        sources.push(Box::new(EventSource(events)));
    }
    if !hooks.requests.is_empty() {
        sources.push(Box::new(CallSource(hooks)));
    }
    // Locks come before sleeps, which reuse the stacks of their waits.
    if locks {
        sources.push(Box::new(LockSource));
    }
    if off_cpu {
        sources.push(Box::new(OffCpuSource));
    }
    if cpu || frequency.is_some() || sources.is_empty() {
        let frequency = frequency.unwrap_or_else(|| DEFAULT_FREQUENCY.min(highest_sample_rate()));
        sources.push(Box::new(CpuSource::new(frequency)));
    }
    let target = match pid {
        Some(pid) => Target::Attach(pid),
        None if !command.is_empty() => Target::Launch(command),
        None => {
            let advice = "type `tracewright record -- COMMAND` or `tracewright record -p PID`";
            return Err(Failure::new("there is nothing to record").advise(advice));
        }
    };
    let progress = |message: String| (!quiet).then(|| notices::progress(&message));
    let unwritable = |cause| Failure::cannot("write", &output, cause);
    let (mut draft, file) = OutputFile::create(&output)?;
    let rotation = rotation.into_rotation();
    if rotation.is_some() && !draft.is_regular {
        return Err(Failure::cannot("rotate", &output, "it is not a regular file"));
    }
    let mut writer = Writer::new(file).map_err(unwritable)?;
    ring.into_iter().for_each(|bytes| writer.keep_newest(bytes));
    let printer = live.then(|| live::follow(&mut writer));
    let options = Options {
        sources,
        engine: engine.into(),
        agent,
        follows_children: !no_inherit,
        limits: Limits { duration, linger, stop: <_>::default() },
        is_live: live,
        rotation,
        path: output.clone(),
        labels: labels.into(),
    };
    let mut session = Session::start(&target, options, writer)?;
    if let Err(error) = session.begin() {
        session.run();
        return Err(error.into());
    }

    // The program is running now, so whatever fails, we stay until it has ended.
    let published = draft.publish();
    session.set_path(draft.path.clone());
    if let Some(pid) = pid {
        let inner =
            session.inner_pid().map(|it| format!(", which is {it} in its own pid namespace"));
        progress(format!(
            "recording process {pid}{}; Ctrl-C ends the recording",
            inner.unwrap_or_default()
        ));
    }
    let outcome = session.run();
    // If printing panicked, it has said so.
    drop(printer.map(|printer| printer.join()));
    for path in &outcome.snapshots {
        progress(format!("wrote the snapshot {}", path.display()));
    }
    let rotation = outcome.rotation.filter(|it| it.has_rotated());
    if let Some((first, last)) =
        rotation.as_ref().and_then(|it| it.earlier.front().zip(it.earlier.back()))
    {
        progress(match first == last {
            true => format!("the part before is in {}", first.display()),
            false => format!("the parts before are in {} to {}", first.display(), last.display()),
        });
    }
    let written = outcome.written.map_err(|cause| {
        unwritable(cause).advise("the recording ends there, and what came before can be read")
    });
    let summarised = published.and(written).and_then(|()| match draft.is_regular {
        true => summary::print(&draft.path, outcome.cpu_time.filter(|_| rotation.is_none()), quiet),
        false => Ok(()),
    });
    drop(draft);
    let own_status = summarised.err().map(|failure| failure.report(OWN_FAILURE));
    let Some(launched) = outcome.launched else { return Ok(own_status.unwrap_or(0)) };
    if !outcome.has_ended {
        progress(format!("the recording has ended; waiting for process {} to end", launched.pid));
    }
    let exit = launched
        .wait()
        .map_err(|cause| Failure::new(format!("cannot wait for the program: {cause}")))?;
    if let Some(signal) = exit.signal() {
        progress(format!("the program was ended by {signal}"));
    }
    Ok(own_status.unwrap_or_else(|| exit.propagate()))
}
