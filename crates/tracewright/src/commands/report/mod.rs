mod comparison;
mod gate;

use crate::baseline;
use crate::failure::Failure;
use crate::input::Input;
use crate::selectors::Selectors;
use crate::terminal::{DIM, Terminal, notices, text};
use crate::views::{RANKED_ROWS, Sheet, View, health};
use crate::weight::Weighting;
use std::io::{self, BufWriter, Write};
use tracewright_analysis::Measure;

/// Show where the time went
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright report
  tracewright report --view callers --function malloc
  tracewright report perf.data --view lines --module libz.so
  tracewright report --view tree --during handle_request --min-duration 10ms
    tracewright report --view tree --weight blame
tracewright report new.twr --baseline old.twr --fail-above 5
  tracewright report --binary libdemo.so libdemo.so.profile --view pairs")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// What to show [default: locks if they were recorded, events if there are only those, or else flat]
    #[arg(long)]
    view: Option<View>,
    /// Write one JSON object, with every row
    #[arg(long)]
    json: bool,
    /// Show at most this many rows, or all for 0
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    baseline: baseline::Flag,
    /// Fail if the whole, or one function's own time, grew by more than this part of the baseline's whole
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = gate::percentage)]
    fail_above: Option<f64>,
    /// Changes nothing: perf needs it for plain text
    #[arg(long, hide = true)]
    stdio: bool,
    #[command(flatten)]
    weighting: Weighting,
    #[command(flatten)]
    selectors: Selectors,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let mut recording = arguments.input.open()?;
    let selection = arguments.weighting.with(arguments.selectors);
    let limit = arguments.limit.map(|limit| if limit == 0 { usize::MAX } else { limit });
    if let Some(baseline) = arguments.baseline.open(&arguments.input, &recording, &selection)? {
        let (view, json, fail_above) =
            (arguments.view.unwrap_or(View::Flat), arguments.json, arguments.fail_above);
        return comparison::run(
            comparison::Wishes { view, json, limit, fail_above },
            recording,
            &selection,
            baseline,
        );
    }
    let fitting = if selection.measure.is_some() { View::Flat } else { View::fitting(&recording) };
    let view = arguments.view.unwrap_or(fitting);
    let most_rows = limit.unwrap_or(if arguments.json { usize::MAX } else { RANKED_ROWS });
    let (sheet, found, recording) = view.build(&mut recording, &selection, most_rows);
    let terminal = Terminal::of(io::stdout());
    let mut out = BufWriter::new(io::stdout().lock());
    if arguments.json {
        write!(out, "{{\"health\":{},\n\"rows\":", health::to_json(recording, &found))?;
        sheet.write_json(&mut out, limit.unwrap_or(usize::MAX))?;
        writeln!(out, "}}")?;
    } else if view == View::Health {
        write!(out, "{}", health::in_full(terminal, recording, &found))?;
        return Ok(out.flush()?);
    } else {
        let whole = found.profile.total().time;

        let mut summary = health::line(recording, &found);
        if recording.info.sample_period.is_some() || found.measure != Measure::Cpu {
            summary = format!("{} of {}: {summary}", text::time(whole), found.measure.noun());
        }
        write_text(&mut out, &summary, sheet, whole, limit)?;
    }
    out.flush()?;
    notices::warnings(&found.warnings);
    Ok(())
}

fn write_text(
    out: &mut impl Write,
    summary: &str,
    sheet: Sheet,
    whole: u64,
    limit: Option<usize>,
) -> io::Result<()> {
    let terminal = Terminal::of(io::stdout());
    let (table, left_out) = sheet.format(terminal, whole, limit);
    write!(out, "{}\n\n{table}", terminal.wrap(0, summary))?;
    if left_out > 0 {
        let more =
            format!("and {}; `--limit 0` shows all", text::counted(left_out as u64, "more row"));
        writeln!(out, "{}", terminal.paint(DIM, &terminal.wrap(0, &more)))?;
    }
    Ok(())
}
