//! The parts of `report`'s output that are the same with and without a baseline.

use crate::terminal::{DIM, Terminal, text};
use crate::views::Sheet;
use serde_json::{Value, json};
use std::io::{self, Write};
use tracewright_analysis::Metric;

/// Writes a heading, the lines of `lead_in` and a table. `whole` is the value that the table's shares are of.
pub fn write_text(
    out: &mut impl Write,
    heading: &str,
    lead_in: &str,
    sheet: Sheet,
    whole: u64,
    limit: Option<usize>,
) -> io::Result<()> {
    let terminal = Terminal::of(io::stdout());
    let (table, left_out) = sheet.format(terminal, whole, limit);
    write!(out, "{}\n\n{lead_in}{table}", terminal.wrap(0, heading))?;
    if left_out > 0 {
        let more =
            format!("and {}; `--limit 0` shows all", text::counted(left_out as u64, "more row"));
        writeln!(out, "{}", terminal.paint(DIM, &terminal.wrap(0, &more)))?;
    }
    Ok(())
}

/// Writes one object, with these keys, the metric's name and unit, and the rows.
pub fn write_json(
    out: &mut impl Write,
    keys: &[(&str, Value)],
    metric: &Metric,
    sheet: Sheet,
    limit: Option<usize>,
) -> io::Result<()> {
    let metric_keys = [("weight", json!(metric.name)), ("unit", json!(metric.unit.name()))];
    write!(out, "{{")?;
    for (key, value) in keys.iter().chain(&sheet.keys).chain(&metric_keys) {
        writeln!(out, "\"{key}\":{value},")?;
    }
    write!(out, "\"rows\":")?;
    sheet.write_json(out, limit.unwrap_or(usize::MAX))?;
    writeln!(out, "}}")
}
