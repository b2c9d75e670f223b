use crate::failure::{Failure, OWN_FAILURE};
use crate::input::{self, DEFAULT_FILE};
use crate::output_file::OutputFile;
use crate::selectors::duration;
use crate::terminal::{notices, text};
use crate::views::{View, health};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tracewright_analysis::Selection;
use tracewright_capture::{Options, Session, Target};
use tracewright_recording::Writer;

const SUMMARY_ROWS: usize = 10;

/// Run a program, or attach to one, and record what it does
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright record -- ./program --its-flag
  tracewright record -p 1234 --duration 10s -o server.twr")]
pub struct Arguments {
    /// Sample stacks; this is the default
    #[arg(long)]
    cpu: bool,
    /// Samples for each second of a thread's CPU time
    #[arg(short = 'F', long = "freq", value_name = "HZ", default_value_t = 999)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    frequency: u32,
    /// The recording to write; one that is there already gets `.old` added to its name
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    output: PathBuf,
    /// End the recording after this long, such as 10s; the program runs on
    #[arg(long, value_name = "TIME", value_parser = duration)]
    duration: Option<Duration>,
    /// How long to follow children that outlive the program
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "2s")]
    linger: Duration,
    /// Print only warnings
    #[arg(short, long)]
    quiet: bool,
    /// Attach to a running process
    #[arg(short, long, conflicts_with = "command")]
    pid: Option<u32>,
    #[command(flatten)]
    habits: PerfHabits,
    /// The program to run, with its arguments
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Flags that people bring from perf.
#[derive(clap::Args)]
struct PerfHabits {
    #[arg(short = 'g', hide = true)]
    with_stacks: bool,
    #[arg(long, hide = true)]
    call_graph: Option<String>,
    #[arg(short = 'a', long, hide = true)]
    all_cpus: bool,
    #[arg(short = 'c', long, hide = true)]
    count: Option<String>,
    #[arg(short = 'e', long, hide = true)]
    event: Option<String>,
}

impl PerfHabits {
    fn check(&self) -> Result<(), Failure> {
        let (message, advice) = if self.all_cpus {
            (
                "`-a` is not supported: Tracewright records programs, not machines",
                "use `-p PID` or `-- COMMAND`",
            )
        } else if self.count.is_some() {
            ("samples are not taken by count", "set their rate with `-F HZ`")
        } else if self.event.is_some() {
            ("`-e` does not take perf's events", "`--cpu`, the default, samples CPU time")
        } else {
            return Ok(());
        };
        Err(Failure::new(message).advise(advice))
    }
}

pub fn run(arguments: Arguments) -> Result<u8, Failure> {
    let Arguments { frequency, output, duration, linger, quiet, pid, habits, command, .. } =
        arguments;
    habits.check()?;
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
    let (draft, file) = OutputFile::create(&output)?;
    let writer = Writer::new(file).map_err(unwritable)?;
    let session = Session::start(&target, Options { frequency, duration, linger }, writer)?;

    // The program is running now, so whatever fails, we stay until it has ended.
    let can_be_read = draft.is_regular();
    let published = draft.publish();
    if let Some(pid) = pid {
        progress(format!("recording process {pid}; Ctrl-C ends the recording"));
    }
    let outcome = session.run();
    let written = outcome.written.map_err(|cause| {
        unwritable(cause).advise("the recording ends there, and what came before can be read")
    });
    let summarised = published.and(written).and_then(|()| match can_be_read {
        true => summarise(&output, outcome.cpu_time, quiet),
        false => Ok(()),
    });
    let own_status = summarised.err().map(|failure| failure.report(OWN_FAILURE));
    let Some(launched) = outcome.launched else { return Ok(own_status.unwrap_or(0)) };
    if !outcome.has_ended {
        progress(format!("the recording has ended; waiting for process {} to end", launched.pid));
    }
    let status = launched
        .wait()
        .map_err(|cause| Failure::new(format!("cannot wait for the program: {cause}")))?;
    Ok(own_status.unwrap_or(status as u8))
}

fn summarise(path: &Path, cpu_time: u64, quiet: bool) -> Result<(), Failure> {
    let recording = input::open(path)?;
    let view = if quiet { View::Health } else { View::Flat };
    let (sheet, found) = view.build(&recording, &Selection::default());
    if quiet {
        notices::warnings(&found.warnings);
        return Ok(());
    }
    let (wall, cpu) = (text::time(recording.duration()), text::time(cpu_time));
    notices::progress(&format!("wrote {}: {wall} of wall time, {cpu} of CPU time", path.display()));
    let (table, _) =
        sheet.format(notices::terminal(), found.profile.total().time, Some(SUMMARY_ROWS));
    if !table.is_empty() {
        notices::say(&format!("\n{table}\n"));
    }
    notices::progress(&health::line(&found));
    notices::warnings(&found.warnings);
    let path = path.to_string_lossy();
    let file = Some(&*path).filter(|&path| path != DEFAULT_FILE);
    let next = [&["tracewright", "report"], file.as_slice(), &["--view", "tree"]].concat();
    notices::progress(&format!("next, try `{}`", text::command_line(&next)));
    Ok(())
}
