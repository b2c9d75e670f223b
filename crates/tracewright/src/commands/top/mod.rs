//! `top` shows a live table of where the time goes.
//!
//! The session records into memory on this thread. Another thread follows it ([`feed`]), and either
//! runs the screen ([`screen`], with [`table`] and [`keys`]) or prints snapshots into a pipe.

mod feed;
mod keys;
mod program_output;
mod screen;
mod table;

use super::record::subject;
use crate::failure::Failure;
use crate::input::FrameChoice;
use crate::selectors::{duration, size};
use crate::terminal::{Terminal, notices};
use crate::weight::{WeightName, find_metric};
use feed::Feed;
use program_output::ProgramOutput;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::Duration;
use table::Table;
use tracewright_analysis::{METRICS, Metric};
use tracewright_capture::{Options, Session};
use tracewright_recording::{Info, Writer};

/// Beyond this many batches of records, a slow terminal holds the recorder up.
const BACKLOG: usize = 256;
/// Half of `record`'s, since a table is left running. A share of 1% still has 25 samples in a window.
const FREQUENCY: u32 = 499;

/// Show a live table of where the time goes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright top -p 1234
  tracewright top -p 1234 --off-cpu --locks
  tracewright top --cgroup /sys/fs/cgroup/system.slice/nginx.service
  tracewright top --sample-on page-faults -- ./program
  tracewright top -a --duration 10s | tee top.log")]
pub struct Arguments {
    /// The time between two updates
    #[arg(short = 'd', long, value_name = "TIME", value_parser = interval, default_value = "1s")]
    interval: Duration,
    /// How far back the table looks [default: 5s, or one update into a pipe]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    window: Option<Duration>,
    /// What the table starts with: one of these, or a sampled event's name
    #[arg(long, value_parser = WeightName)]
    weight: Option<String>,
    /// The rows in each snapshot into a pipe, or all for 0
    #[arg(long, value_name = "N", default_value = "20")]
    limit: usize,
    /// How much of the newest records to keep for saving
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "4M")]
    ring: usize,
    #[command(flatten)]
    frames: FrameChoice,
    #[command(flatten)]
    subject: subject::Flags,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|it| *it >= Duration::from_millis(100)).ok_or("give 100ms or more")
}

pub fn run(arguments: Arguments) -> Result<u8, Failure> {
    let (target, options) = arguments.subject.into_plan("top", FREQUENCY)?;
    let has_screen =
        io::stdout().is_terminal() && std::env::var_os("TERM").is_some_and(|it| it != "dumb");
    let scratch = std::env::temp_dir();
    let unwritable = |cause| Failure::cannot("write a file in", &scratch, cause);
    let mut writer = tempfile::tempfile().and_then(Writer::new).map_err(unwritable)?;
    writer.keep_newest(arguments.ring);
    let (sender, messages) = mpsc::sync_channel(BACKLOG);
    // Once the table has gone, the recording is about to end.
    writer.tap(Box::new(move |message| drop(sender.send(message))));
    let stop = options.limits.stop.clone();
    let options = Options { path: "top.twr".into(), ..options };

    let window = arguments.window.unwrap_or(Duration::from_secs(if has_screen { 5 } else { 0 }));
    let title = subject::describe(&target);
    let (started, await_start) = mpsc::channel::<()>();
    let follower = std::thread::spawn(move || {
        let mut feed = Feed::new(messages, arguments.interval, window, arguments.frames);
        let mut show = || {
            feed.take_until(|| await_start.try_recv() != Err(mpsc::TryRecvError::Empty));
            if feed.has_ended() && feed.recording().info.machine.is_empty() {
                return Ok(false);
            }
            let table = Table::new(
                title.clone(),
                metrics(arguments.weight.as_deref(), &feed.recording().info)?,
            );
            match has_screen {
                true => screen::run(&mut feed, table)
                    .map_err(|cause| Failure::new(format!("cannot use the terminal: {cause}"))),
                false => Ok(print_snapshots(&mut feed, table, arguments.limit).map(|()| false)?),
            }
        };
        let shown = show();
        stop.store(true, Relaxed);
        (shown, feed.finish())
    });

    let output = has_screen.then(ProgramOutput::divert).transpose().map_err(unwritable)?;
    let session = Session::start(&target, options, writer);
    let output = output.map(ProgramOutput::restore);
    drop(started);
    let outcome = session.map(|mut session| (session.begin(), session.run()));
    let (shown, warnings) =
        follower.join().map_err(|_| Failure::new("the table's thread failed"))?;
    let (begun, outcome) = outcome?;
    let mut status = 0;
    if let Some(launched) = outcome.launched {
        if !outcome.has_ended && matches!(shown, Ok(true)) {
            // The terminal would have sent this, had the screen not taken the key.
            launched.interrupt();
        }
        if !outcome.has_ended {
            notices::progress(&format!("waiting for process {} to end", launched.pid));
        }
        let exit = launched
            .wait()
            .map_err(|cause| Failure::new(format!("cannot wait for the program: {cause}")))?;
        status = exit.status();
    }
    output.map(|output| output.replay()).transpose()?;
    notices::brief(&warnings);
    begun?;
    shown.map(|_| status)
}

/// The metrics that the recording has, from the one to start with on.
fn metrics(weight: Option<&str>, info: &Info) -> Result<Vec<&'static Metric>, Failure> {
    let mut all: Vec<_> = METRICS
        .iter()
        .filter(|it| !it.needs_the_end())
        .filter(|it| it.is_in(info) || (it.name == "calls" && info.counts_calls))
        .collect();
    all.extend(Metric::of_counters(info));
    let first = match weight {
        Some(name) => {
            let wanted = find_metric(name, info)?;
            if wanted.needs_the_end() {
                let failure =
                    Failure::new(format!("`{name}` is known only once a recording has ended"));
                let live =
                    if wanted.is_of_memory() { "`allocated` or `allocations`" } else { "`wall`" };
                return Err(failure.advise(format!("use {live}, or `record` and then `report`")));
            }
            let missing = || {
                Failure::new(format!("no source gives `{name}`"))
                    .advise(format!("add {}", wanted.sources[0].flags))
            };
            all.iter().position(|it| it.name == wanted.name).ok_or_else(missing)?
        }
        None => all.iter().position(|it| it.can_be_default).unwrap_or(0),
    };
    all.rotate_left(first);
    Ok(all)
}

fn print_snapshots(feed: &mut Feed, mut table: Table, limit: usize) -> io::Result<()> {
    let terminal = Terminal::of(io::stdout());
    let limit = if limit == 0 { usize::MAX } else { limit };
    while !feed.has_ended() {
        if let Some(window) = feed.next_window(Duration::from_secs(1)) {
            table.show(window, feed.recording());
            let mut out = io::stdout().lock();
            writeln!(
                out,
                "{}\n",
                table.snapshot(feed.recording(), terminal.width, limit).join("\n")
            )?;
            out.flush()?;
        }
    }
    Ok(())
}
