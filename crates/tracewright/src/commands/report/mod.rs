//! `report`, which shows one view of a recording as text or as JSON.

mod comparison;
mod gate;
mod output;
mod warnings;

use crate::baseline;
use crate::failure::Failure;
use crate::input::Input;
use crate::selectors::Selectors;
use crate::terminal::{Terminal, text};
use crate::views::{RANKED_ROWS, TableFlags, View, health, own_code};
use crate::weight::Weighting;
use std::io::{self, BufWriter, Write};
use tracewright_analysis::Aggregation;

/// Show where the time went
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright report
  tracewright report --view callers --function malloc
  tracewright report --view tree --own-code --root handle_request --hide 'boost::*'
  tracewright report perf.data --view lines --module libz.so
  tracewright report --view tree --during handle_request --min-duration 10ms
  tracewright report --view tree --weight blame
  tracewright report --weight leaked --since 10s --until 20s --own-code
  tracewright report new.twr --baseline old.twr --fail-above 5
  tracewright report --binary libdemo.so libdemo.so.profile --view pairs")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// What to show [default: heap or locks if they were recorded, events if there are only those, or else flat]
    #[arg(long)]
    view: Option<View>,
    /// Write one JSON object, with every row
    #[arg(long)]
    json: bool,
    /// Show at most this many rows, or all for 0
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    baseline: baseline::BaselineFlag,
    /// Fail if the whole, or one function's self weight, grew by more than this part of the baseline's whole
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = gate::percentage)]
    fail_above: Option<f64>,
    /// Give no advice, and warn only of faults that the table does not show by itself
    #[arg(short, long)]
    quiet: bool,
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
    let mut selection = arguments
        .view
        .unwrap_or(View::Flat)
        .weighted(arguments.weighting.with(arguments.selectors, &recording.info)?);
    if matches!(arguments.view, Some(View::Callers | View::Annotate)) {
        selection.shaping.spared = selection.functions.clone();
    }
    let limit = arguments.limit.map(|limit| if limit == 0 { usize::MAX } else { limit });
    if let Some(baseline) = arguments.baseline.open(&arguments.input, &recording, &selection)? {
        let options = comparison::Options {
            view: arguments.view.unwrap_or(View::Flat),
            json: arguments.json,
            limit,
            table: arguments.table,
            fail_above: arguments.fail_above,
            is_quiet: arguments.quiet,
        };
        return comparison::run(options, recording, &selection, baseline);
    }
    let default = match selection.metric {
        Some(metric) if metric.is_of_memory() => View::Heap,
        Some(_) => View::Flat,
        None => View::fitting(&recording),
    };
    let view = arguments.view.unwrap_or(default);
    let max_rows = limit.unwrap_or(if arguments.json { usize::MAX } else { RANKED_ROWS });
    let (sheet, summary, recording) =
        view.build(&mut recording, &selection, arguments.table.rows_needed(max_rows));
    let sheet = arguments.table.apply(sheet, arguments.json)?;
    let metric = summary.metric;
    let mut out = BufWriter::new(io::stdout().lock());
    if arguments.json {
        let keys = [("health", health::to_json(recording, &summary))];
        output::write_json(&mut out, &keys, metric, sheet, limit)?;
    } else if view == View::Health {
        write!(out, "{}", health::in_full(Terminal::of(io::stdout()), recording, &summary))?;
        return Ok(out.flush()?);
    } else {
        let whole = summary.profile.sum().value;
        let mut heading = health::line(recording, &summary);
        if metric.aggregation == Aggregation::Sum && metric.is_in(&recording.info) {
            heading = format!("{}: {heading}", text::amount_of(whole, metric));
        }
        let is_summary = arguments.view.is_none() && view == View::Flat;
        let terminal = Terminal::of(io::stdout());
        let lead_in = (is_summary && !selection.shaping.own_code)
            .then(|| own_code::lead_in(terminal, recording, &summary, &sheet, max_rows));
        let lead_in = lead_in.flatten().unwrap_or_default();
        output::write_text(&mut out, &heading, &lead_in, sheet, whole, limit)?;
    }
    out.flush()?;
    warnings::show(&summary.warnings, view, metric, &selection, arguments.quiet);
    Ok(())
}
