//! `report --baseline`, which shows what changed between two recordings.

use super::{gate, output};
use crate::baseline::Baseline;
use crate::failure::{Failure, USAGE};
use crate::terminal::{notices, text};
use crate::views::{Sheet, View, changes, health};
use serde_json::json;
use std::io::{self, BufWriter, Write};
use tracewright_analysis::{Change, Changes, Selection, Side, Unit, changed_tree};
use tracewright_recording::Recording;

/// The flags of `report` that a comparison takes.
pub struct Options {
    pub view: View,
    pub json: bool,
    pub limit: Option<usize>,
    /// The growth at which the command fails, as a percentage of the baseline's whole.
    pub fail_above: Option<f64>,
    pub is_quiet: bool,
}

pub fn run(
    options: Options,
    mut recording: Recording,
    selection: &Selection,
    mut older: Baseline,
) -> Result<(), Failure> {
    if !matches!(options.view, View::Flat | View::Tree) {
        let failure = Failure::new("only the `flat` and `tree` views compare with a baseline");
        return Err(failure
            .advise("for locks, add `--weight wait` or `--weight blame` to those")
            .with_status(USAGE));
    }
    let (before, after) = older.summarize_with(&mut recording, selection);
    let sides = [
        Side { recording: &older.recording, summary: &before },
        Side { recording: &recording, summary: &after },
    ];
    let found = Changes::between(sides, selection);
    let verdict = options.fail_above.map_or(Ok(None), |limit| gate::judge(&found, sides, limit));
    let sheet = match options.view {
        View::Tree => changes::tree(changed_tree(sides), after.metric),
        _ => changes::flat(found.functions, after.metric),
    };
    let written = write(&options, sheet, &found.whole, sides);
    super::warnings::show(&after.warnings, options.view, after.metric, selection, options.is_quiet);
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
