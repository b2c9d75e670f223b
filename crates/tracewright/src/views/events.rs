//! Tracepoints by how often they fired, with the durations of spans.

use super::sheet::{Cell, Look, Sheet, column, json_only, number};
use crate::terminal::table::Need;
use tracewright_analysis::{EventTally, EventTotals};
use tracewright_recording::Recording;
use tracewright_schema::EventKind;

/// The `events` view.
pub fn events<'a>(recording: &'a Recording, tally: &EventTally) -> Sheet<'a> {
    let rows = tally.by_name(recording).into_iter().map(|(event, totals)| {
        let EventTotals { count, leaves, unwound, durations, .. } = totals;
        let is_span = event.kind == EventKind::Span;
        let time = |time: Option<u64>| {
            time.filter(|_| durations.count > 0).map_or(Cell::Unknown, Cell::Time)
        };
        let of_spans = |count| if is_span { Cell::Count(count) } else { Cell::Unknown };
        let times = [50, 90, 99].map(|percent| durations.percentile(percent));
        let times = times.into_iter().chain([Some(durations.longest), Some(durations.total)]);
        let name = Cell::text(Some(&event.name));
        let kind = Cell::text(Some(if is_span { "span" } else { "event" }));
        let open = count.saturating_sub(leaves);
        // A span may have begun before the file or the selection.
        let count = count.max(leaves);
        let shown_open = if open > 0 { of_spans(open) } else { Cell::Unknown };
        let last = [shown_open, of_spans(open), of_spans(unwound), kind];
        [Cell::Count(count), name].into_iter().chain(times.map(time)).chain(last).collect()
    });

    let columns = vec![
        number("count", "count").need(Need::Essential),
        column("name", "name", Look::Name),
        number("p50_ns", "median"),
        number("p90_ns", "p90").need(Need::Low),
        number("p99_ns", "p99").need(Need::Medium),
        number("max_ns", "longest"),
        number("total_ns", "total"),
        number("", "never left").need(Need::Essential),
        json_only("unfinished"),
        json_only("unwound"),
        json_only("kind"),
    ];
    Sheet::new(columns, rows)
}
