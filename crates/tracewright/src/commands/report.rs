use crate::failure::Failure;
use crate::input::Input;
use crate::selectors::Selectors;
use crate::terminal::{DIM, Terminal, notices, text};
use crate::views::{View, health};
use std::io::{self, BufWriter, Write};

/// Show where the time went
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright report
  tracewright report --view callers --function malloc
  tracewright report perf.data --view lines --module libz.so")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// What to show [default: flat, or events if there are only those]
    #[arg(long)]
    view: Option<View>,
    /// Write one JSON object, with every row
    #[arg(long)]
    json: bool,
    /// Show at most this many rows, or all for 0
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Changes nothing: perf needs it for plain text
    #[arg(long, hide = true)]
    stdio: bool,
    #[command(flatten)]
    selectors: Selectors,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let recording = arguments.input.open()?;
    let view = arguments.view.unwrap_or(View::fitting(&recording));
    let (sheet, found) = view.build(&recording, &arguments.selectors.into());
    let limit = arguments.limit.map(|limit| if limit == 0 { usize::MAX } else { limit });
    let terminal = Terminal::of(io::stdout());
    let mut out = BufWriter::new(io::stdout().lock());
    if arguments.json {
        write!(out, "{{\"health\":{},\n\"rows\":", health::to_json(&found))?;
        sheet.write_json(&mut out, limit.unwrap_or(usize::MAX))?;
        writeln!(out, "}}")?;
    } else if view == View::Health {
        write!(out, "{}", health::in_full(terminal, &recording, &found))?;
        return Ok(out.flush()?);
    } else {
        let cpu = found.profile.total().time;
        let (table, left_out) = sheet.format(terminal, cpu, limit);
        let mut summary = health::line(&recording, &found);
        if recording.info.sample_period.is_some() {
            summary = format!("{} of CPU time: {summary}", text::time(cpu));
        }
        write!(out, "{}\n\n{table}", terminal.wrap(0, &summary))?;
        if left_out > 0 {
            let more = format!(
                "and {}; `--limit 0` shows all",
                text::counted(left_out as u64, "more row")
            );
            writeln!(out, "{}", terminal.paint(DIM, &terminal.wrap(0, &more)))?;
        }
    }
    out.flush()?;
    notices::warnings(&found.warnings);
    Ok(())
}
