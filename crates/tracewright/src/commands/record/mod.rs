//! `record` runs a program or attaches to one, and writes a recording.

mod hooks;
mod next_step;
mod perf_flags;
mod rotation;
pub mod subject;
mod summary;
mod syscalls;
mod tracepoints;

use crate::failure::{Failure, OWN_FAILURE};
use crate::input::DEFAULT_FILE;
use crate::labels::Labels;
use crate::live;
use crate::output_file::OutputFile;
use crate::selectors::size;
use crate::terminal::notices;
use std::path::PathBuf;
use tracewright_capture::{Options, Session};
use tracewright_recording::Writer;

pub use perf_flags::DEFAULT_FREQUENCY;

/// Run a program, or attach to one, and record what it does
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright record -- ./program --its-flag
  tracewright record -p 1234 --duration 10s -o server.twr
  tracewright record -p 1234 --locks --rotate 10m --keep 6
  tracewright record -e 'shop:*' --filter 'price > 100' --live -- ./shop
  tracewright record --sample-on cache-misses --sample-on page-faults -- ./program
  tracewright record --cgroup /sys/fs/cgroup/system.slice/nginx.service --duration 30s
  tracewright record --syscalls=%file --failed --live -- ./program
  tracewright record --kernel-event 'sched:sched_process_*' -- make
  tracewright record --heap -- ./program
  tracewright record --locks -- ./server
  tracewright record --cpu --off-cpu -- ./server
  tracewright record --count libz.so -- ./program
  tracewright record --calls libc.so --caller date --args --live -- date")]
pub struct Arguments {
    /// The recording to write, or - for standard output; one that is there already gets `.old` added to its name
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    output: PathBuf,
    /// Be a flight recorder: keep only the newest SIZE, such as 64M, in memory until it is saved
    #[arg(long, value_name = "SIZE", value_parser = size)]
    ring: Option<usize>,
    #[command(flatten)]
    rotation: rotation::Flags,
    #[command(flatten)]
    labels: Labels,
    /// Also print records to standard error as they happen
    #[arg(long)]
    live: bool,
    /// Print only warnings
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    subject: subject::Flags,
}

pub fn run(arguments: Arguments) -> Result<u8, Failure> {
    let Arguments { output, ring, rotation, labels, live, quiet, subject } = arguments;
    let (target, options) = subject.into_plan("record", DEFAULT_FREQUENCY)?;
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
    let options =
        Options { is_live: live, rotation, path: output.clone(), labels: labels.into(), ..options };
    let mut session = Session::start(&target, options, writer)?;
    if let Err(error) = session.begin() {
        session.run();
        return Err(error.into());
    }

    // The program is running now, so whatever fails, we stay until it has ended.
    let published = draft.publish();
    session.set_path(draft.path.clone());
    if !session.has_launched() {
        let inner =
            session.inner_pid().map(|it| format!(", which is {it} in its own pid namespace"));
        progress(format!(
            "recording {}{}; Ctrl-C ends the recording",
            subject::describe(&target),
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
