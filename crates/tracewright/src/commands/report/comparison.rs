//! `report --baseline`.

use super::{gate, write_text};
use crate::baseline::{self, Baseline};
use crate::failure::{Failure, USAGE};
use crate::terminal::{notices, text};
use crate::views::{Sheet, View, changes, health};
use serde_json::json;
use std::io::{self, BufWriter, Write};
use tracewright_analysis::{Change, Changes, Measure, Selection, Side, changed_tree};
use tracewright_recording::Recording;

pub struct Wishes {
    pub view: View,
    pub json: bool,
    pub limit: Option<usize>,
    pub fail_above: Option<f64>,
}

pub fn run(
    wishes: Wishes,
    mut recording: Recording,
    selection: &Selection,
    mut older: Baseline,
) -> Result<(), Failure> {
    if !matches!(wishes.view, View::Flat | View::Tree) {
        let failure = Failure::new("only the `flat` and `tree` views compare with a baseline");
        return Err(failure
            .advise("for locks, add `--weight wait` or `--weight blame` to those")
            .with_status(USAGE));
    }
    let (_, before, older) = View::Health.build(&mut older.recording, &older.selection, 0);
    let (_, mut after, recording) = View::Health.build(&mut recording, selection, 0);
    after.warnings.extend(baseline::warnings(&before, &after));
    let sides = [Side { recording: older, health: &before }, Side { recording, health: &after }];
    let is_sampled = after.measure == Measure::Cpu && after.is_sampled;
    let found = Changes::between(sides, selection);
    let verdict = wishes.fail_above.map_or(Ok(None), |limit| gate::judge(&found, sides, limit));
    let sheet = match wishes.view {
        View::Tree => changes::tree(changed_tree(sides), is_sampled),
        _ => changes::flat(found.functions, is_sampled),
    };
    let written = write(&wishes, sheet, &found.whole, sides);
    notices::warnings(&after.warnings);
    // A closed pipe must not pass the check.
    notices::warnings(verdict?.as_slice());
    Ok(written?)
}

fn write(
    wishes: &Wishes,
    sheet: Sheet,
    whole: &Change,
    [older, newer]: [Side; 2],
) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let ([before, after], growth) = (whole.costs.map(|cost| cost.own.time), whole.own_growth());
    if wishes.json {
        let [older, newer] = [older, newer].map(|it| health::to_json(it.recording, it.health));
        let whole = json!({"baseline_ns": before, "ns": after, "change_ns": growth});
        write!(
            out,
            "{{\"health\":{newer},\n\"baseline_health\":{older},\n\"whole\":{whole},\n\"rows\":"
        )?;
        sheet.write_json(&mut out, wishes.limit.unwrap_or(usize::MAX))?;
        writeln!(out, "}}")?;
    } else {
        let summary = format!(
            "{} of {}, against {} in the baseline: {} {}",
            text::time(after),
            newer.health.measure.noun(),
            text::time(before),
            text::growth(growth),
            text::growth_share(growth, before),
        );
        write_text(&mut out, summary.trim_end(), sheet, before, wishes.limit)?;
    }
    out.flush()
}
