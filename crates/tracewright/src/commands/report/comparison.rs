//! `report --baseline`, which shows what changed between two recordings.

use super::guard::Guard;
use super::{gate, output};
use crate::baseline::Baseline;
use crate::failure::{Failure, USAGE};
use crate::terminal::{notices, text};
use crate::views::{Sheet, TableFlags, View, changes, health, lock_rows};
use serde_json::json;
use std::io::{self, BufWriter, Write};
use tracewright_analysis::{Change, Changes, LockTable, Selection, Side, Unit, changed_edges};
use tracewright_recording::Recording;

/// The flags of `report` that a comparison takes.
pub struct Options {
    pub view: View,
    pub json: bool,
    pub limit: Option<usize>,
    pub table: TableFlags,
    /// The growth at which the command fails.
    pub guards: Vec<Guard>,
    pub is_quiet: bool,
}

/// Writes the comparison, and applies `--fail-above`.
pub fn run(
    options: Options,
    mut recording: Recording,
    selection: &Selection,
    mut older: Baseline,
) -> Result<(), Failure> {
    let view = options.view;
    let mut locks = <[LockTable; 2]>::default();
    let (before, after) = older.visit_with(&mut recording, selection, |side, recording, seen| {
        if view == View::Locks {
            locks[side].add(recording, seen);
        }
    });
    let sides = [
        Side { recording: &older.recording, summary: &before },
        Side { recording: &recording, summary: &after },
    ];
    let mut warnings = after.warnings.clone();
    warnings.extend(view.missing_source(&recording));
    let found = Changes::between(sides, selection);
    let limit = options.guards.iter().map(|guard| guard.limit).reduce(f64::min);
    let verdict = limit.map_or(Ok(None), |limit| gate::judge(&found, sides, limit));
    let Changes { functions, whole } = found;
    let sheet = match view {
        View::Flat | View::Heap => changes::flat(functions, after.metric),
        View::Tree => changes::tree(sides),
        View::Callers => changes::callers(sides, selection),
        View::Graph => changes::graph(functions, &changed_edges(sides, selection), after.metric),
        View::Pairs => changes::pairs(&functions, &changed_edges(sides, selection)),
        View::Lines => changes::lines(sides),
        View::Annotate => changes::annotate(sides, &functions, selection, &mut warnings),
        View::Modules => changes::modules(sides),
        View::Locks => {
            let [old, new] = locks;
            let old = lock_rows(&older.recording, old, selection);
            changes::locks(sides, [old, lock_rows(&recording, new, selection)])
        }
        View::Slowest
        | View::Critical
        | View::Contrast
        | View::Tasks
        | View::Processes
        | View::Threads
        | View::Cgroups
        | View::Events
        | View::Syscalls
        | View::Files
        | View::Health => {
            let advice = "these can: flat, tree, callers, graph, pairs, lines, annotate, modules, \
                          locks, events and syscalls";
            let failure = Failure::new("this view cannot be compared with a baseline");
            return Err(failure.advise(advice).with_status(USAGE));
        }
    };
    let sheet = options.table.apply(Sheet { unit: after.metric.unit, ..sheet }, options.json)?;
    let written = write(&options, sheet, &whole, sides);
    super::warnings::show(&warnings, view, after.metric, selection, options.is_quiet);
    // A closed pipe must not pass the check.
    notices::warnings(verdict?.as_slice());
    Ok(written?)
}

fn write(
    options: &Options,
    sheet: Sheet,
    whole: &Change,
    [older, newer]: [Side; 2],
) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let metric = newer.summary.metric;
    let before = whole.before.cost.own.value;
    let after = whole.after.cost.own.value;
    let growth = whole.own_growth();
    if options.json {
        let is_time = metric.unit == Unit::Nanoseconds;
        let whole = json!({
            "baseline": before,
            "value": after,
            "change": growth,
            "baseline_ns": is_time.then_some(before),
            "ns": is_time.then_some(after),
            "change_ns": is_time.then_some(growth),
        });
        let keys = [
            ("health", health::to_json(newer.recording, newer.summary)),
            ("baseline_health", health::to_json(older.recording, older.summary)),
            ("whole", whole),
        ];
        output::write_json(&mut out, &keys, metric, sheet, options.limit)?;
    } else {
        let heading = format!(
            "{}, against {} in the baseline: {} {}",
            text::amount_of(after, metric),
            text::amount(before, metric.unit),
            text::growth(growth, metric.unit),
            text::growth_share(growth, before),
        );
        output::write_text(&mut out, heading.trim_end(), "", sheet, before, options.limit)?;
    }
    out.flush()
}
