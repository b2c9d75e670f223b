//! `control` sends a request to a running recorder, and prints its reply.

use crate::failure::Failure;
use crate::terminal::{Terminal, notices, text};
use std::io::{self, Write};
use std::path::PathBuf;
use tracewright_capture::control::{Reply, Request, Status, ask};
use tracewright_diagnostic::Diagnostic;

/// Ask a running recorder how it is doing, switch events on and off, or save a snapshot
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright control 1234 enable 'shop:*'
  tracewright control 1234 snapshot -o now.twr")]
pub struct Arguments {
    /// The recorder, or a process that it records
    pid: u32,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what is being recorded, and any deadlock
    #[command(after_help = "Example:
  tracewright control 1234 status")]
    Status,
    /// Turn tracepoints on, also those that are loaded later
    #[command(after_help = "Example:
  tracewright control 1234 enable 'shop:*'")]
    Enable {
        /// Their names, as provider:event
        glob: String,
    },
    /// Turn tracepoints off
    #[command(after_help = "Example:
  tracewright control 1234 disable shop:order")]
    Disable {
        /// Their names, as provider:event
        glob: String,
    },
    /// Save what has been recorded so far, and go on
    #[command(after_help = "Examples:
  tracewright control 1234 snapshot
  tracewright control 1234 snapshot -o now.twr")]
    Snapshot {
        /// The file to write [default: trace-1.twr and so on, beside the recording]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// End the recording; the program runs on
    #[command(after_help = "Example:
  tracewright control 1234 stop")]
    Stop,
}

pub fn run(Arguments { pid, action }: Arguments) -> Result<(), Failure> {
    let request = match action {
        Action::Status => Request::Status,
        Action::Enable { glob } => Request::Switch { pattern: glob, is_on: true },
        Action::Disable { glob } => Request::Switch { pattern: glob, is_on: false },
        Action::Snapshot { output } => {
            let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path).into();
            Request::Snapshot { path: output.map(absolute) }
        }
        Action::Stop => Request::Stop,
    };
    let mut deadlocks = Vec::new();
    let lines = match (ask(pid, &request)?, request) {
        (Reply::Status(mut status), _) => {
            deadlocks = std::mem::take(&mut status.deadlocks);
            describe(status)
        }
        (Reply::Saved { path }, _) => vec![format!("wrote {}", path.display())],
        (Reply::Switched { matched, near }, Request::Switch { pattern, is_on }) => {
            if matched.is_empty() {
                let later = "it will apply to those that are loaded later";
                let advice =
                    near.first().map_or(later.into(), |near| format!("there is `{near}`; {later}"));
                notices::warnings(&[Diagnostic::new(
                    format!("`{pattern}` matches no tracepoint so far"),
                    advice,
                )]);
            }
            matched.iter().map(|name| switch(name, is_on)).collect()
        }
        _ => Vec::new(),
    };
    let mut out = io::stdout().lock();
    lines.iter().try_for_each(|line| writeln!(out, "{}", text::safe(line)))?;
    Ok(write!(out, "{}", notices::format_warnings(Terminal::of(io::stdout()), &deadlocks))?)
}

fn switch(name: &str, is_on: bool) -> String {
    format!("{:4}{name}", if is_on { "on" } else { "off" })
}

fn describe(status: Status) -> Vec<String> {
    let Status { recorder, program, file, elapsed_ns, events, lost, tracepoints, .. } = status;
    let elapsed = text::time(elapsed_ns);
    let mut lines = vec![format!(
        "process {recorder} has been recording process {program} to {file} for {elapsed}"
    )];
    if !tracepoints.is_empty() {
        lines.push(format!("{}, {} lost", text::counted(events, "event"), text::count(lost)));
    }
    lines.extend(tracepoints.iter().map(|(name, is_on)| switch(name, *is_on)));
    lines
}
