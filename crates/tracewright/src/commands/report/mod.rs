//! `report`, which shows one view of a recording as text or as JSON.

mod comparison;
mod gate;
mod guard;
mod latency;
mod output;
mod runs;
mod warnings;

use crate::baseline::Baseline;
use crate::failure::{Failure, USAGE};
use crate::input::Input;
use crate::selectors::Selectors;
use crate::terminal::{Terminal, text};
use crate::views::{RANKED_ROWS, TableFlags, View, health, own_code};
use crate::weight::Weighting;
use std::io::{self, BufWriter, Write};
use tracewright_analysis::{Aggregation, Selection};
use tracewright_recording::Recording;

/// Show where the time went
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright report
  tracewright report --view callers --function malloc
  tracewright report --view tree --own-code --root handle_request --hide 'boost::*'
  tracewright report perf.data --view lines --module libz.so
  tracewright report --view tree --during handle_request --min-duration 10ms
  tracewright report --view critical --during handle_request --min-duration 10ms
  tracewright report --view contrast --during handle_request
  tracewright report --view tree --weight blame
  tracewright report --weight leaked --since 10s --until 20s --own-code
  tracewright report new.twr --baseline old.twr --fail-above 5
  tracewright report new-*.twr --baseline old-*.twr --fail-above handle_request:p99=20
  tracewright report --binary libdemo.so libdemo.so.profile --view pairs")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// What to show [default: heap, tasks or locks if they were recorded, events if there are only those, or else flat]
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
    runs: runs::Runs,
    /// Fail if the whole, or one function's self weight, grew by more than this part of the baseline's whole; NAME:p99=PERCENT guards a percentile of a call or a span
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = guard::parse)]
    fail_above: Vec<guard::Guard>,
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

pub fn run(mut arguments: Arguments) -> Result<(), Failure> {
    arguments.input.file = arguments.input.file.or(arguments.runs.trailing.take());
    let mut recording = arguments.input.open()?;
    let mut selection = arguments
        .view
        .unwrap_or(View::Flat)
        .weighted(arguments.weighting.with(arguments.selectors, &recording.info)?);
    if matches!(arguments.view, Some(View::Callers | View::Annotate)) {
        selection.shaping.spared = selection.functions.clone();
    }
    let limit = arguments.limit.map(|limit| if limit == 0 { usize::MAX } else { limit });
    if !arguments.runs.older.is_empty() {
        let options = comparison::Options {
            view: arguments
                .view
                .unwrap_or_else(|| compared_view(&recording, &selection, &arguments.fail_above)),
            json: arguments.json,
            limit,
            table: arguments.table,
            guards: arguments.fail_above,
            is_quiet: arguments.quiet,
        };
        return compare(options, (&arguments.input, recording), arguments.runs, &selection);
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
        if view != View::Contrast
            && metric.aggregation == Aggregation::Sum
            && metric.is_in(&recording.info)
        {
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

/// The view that a comparison has when none is asked for.
fn compared_view(recording: &Recording, selection: &Selection, guards: &[guard::Guard]) -> View {
    let has_events = recording.info.has_tracepoints || recording.has_hooks();
    let is_weighted = selection.metric.is_some() || recording.info.has_syscall_stacks;
    match View::fitting(recording) {
        view @ (View::Events | View::Syscalls) if !is_weighted => view,
        _ if guards.iter().all(|guard| guard.subject.is_none()) => View::Flat,
        _ if recording.info.has_syscalls && !has_events => View::Syscalls,
        _ => View::Events,
    }
}

fn compare(
    options: comparison::Options,
    (input, recording): (&Input, Recording),
    runs::Runs { mut older, more, .. }: runs::Runs,
    selection: &Selection,
) -> Result<(), Failure> {
    if matches!(options.view, View::Events | View::Syscalls) {
        return latency::run(options, (input, recording), [older, more], selection);
    }
    let is_plain = more.is_empty() && options.guards.iter().all(|guard| guard.subject.is_none());
    let Some(path) = older.pop().filter(|_| is_plain && older.is_empty()) else {
        let failure =
            Failure::new("this view takes neither several runs nor a limit on a percentile");
        return Err(failure.advise("use `--view events` or `--view syscalls`").with_status(USAGE));
    };
    let baseline = Baseline::open(path, input, &recording, selection)?;
    comparison::run(options, recording, selection, baseline)
}
