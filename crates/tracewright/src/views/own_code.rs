//! The table of the user's own functions, with which a default summary starts.

use super::functions::name;
use super::sheet::{Cell, Look, SELF, Sheet, column};
use crate::terminal::{BOLD, Terminal};
use tracewright_analysis::{Aggregation, Summary, own_leaders};
use tracewright_recording::Recording;

/// How many of the user's functions a summary shows.
const OWN_ROWS: usize = 5;

/// The table with its title, and then the title of the `flat` view that follows it. `None` if it would
/// say little more than that view does.
pub fn lead_in(
    terminal: Terminal,
    recording: &Recording,
    summary: &Summary,
    flat: &Sheet,
    max_rows: usize,
) -> Option<String> {
    // The hooked functions lead the `flat` view, and the user has chosen those, or an order.
    if recording.has_hooks()
        || flat.order.is_some()
        || summary.metric.aggregation != Aggregation::Sum
    {
        return None;
    }
    let leaders = own_leaders(recording, &summary.profile);
    leaders.first()?;
    let rows = leaders.into_iter().map(|(function, value)| {
        let module = recording.definitions.module(recording.names.function(function).module);
        vec![Cell::Amount(value), name(recording, function), Cell::Text(module.name())]
    });
    let columns =
        vec![SELF, column("", "function", Look::Function), column("", "module", Look::Origin)];
    let sheet =
        Sheet { unit: flat.unit, has_full_names: flat.has_full_names, ..Sheet::new(columns, rows) };
    let (table, _) =
        sheet.format(terminal, summary.profile.sum().value, Some(max_rows.min(OWN_ROWS)));
    let title = |text| terminal.paint(BOLD, &terminal.wrap(0, text));
    let own =
        title("Own code, with its calls of the standard library and the kernel (--own-code):");
    Some(format!("{own}\n{table}\n{}\n", title("All code:")))
}
