//! System calls: by their names, and by the files that they were about.

use super::sheet::{Cell, Look, Sheet, column, number};
use crate::terminal::table::Need;
use tracewright_analysis::{EventTally, EventTotals, FileTable};
use tracewright_recording::Recording;

/// The `syscalls` view.
pub fn syscalls<'a>(recording: &'a Recording, tally: &EventTally) -> Sheet<'a> {
    // The summary of a long recording has only the writer's counts.
    let knows_results = !recording.skips_events();
    let rows = tally.by_syscall(recording).into_iter().map(move |(call, totals)| {
        let EventTotals { count, errors, durations, .. } = totals;
        let time = |time| Cell::time(Some(time).filter(|_| durations.count > 0));
        let mut cells = vec![
            time(durations.total),
            Cell::Count(count),
            Cell::count(knows_results.then_some(errors)),
        ];
        cells.push(Cell::text(Some(&call.name)));
        cells.extend([50, 90, 99].map(|percent| Cell::time(durations.percentile(percent))));
        cells.push(time(durations.longest));
        cells
    });
    let columns = vec![
        number("total_ns", "total").need(Need::Essential),
        number("count", "count").need(Need::Essential),
        number("errors", "errors"),
        column("name", "name", Look::Name),
        number("p50_ns", "median"),
        number("p90_ns", "p90").need(Need::Low),
        number("p99_ns", "p99").need(Need::Medium),
        number("max_ns", "longest"),
    ];
    Sheet::new(columns, rows)
}

/// The `files` view.
pub fn files<'a>(table: FileTable) -> Sheet<'a> {
    let rows = table.into_rows().into_iter().map(|(path, totals)| {
        let counts = [
            totals.calls,
            totals.errors,
            totals.opens,
            totals.read_bytes,
            totals.written_bytes,
            totals.mapped_bytes,
        ];
        let counts = counts.into_iter().map(Cell::Count);
        [Cell::Time(totals.time)]
            .into_iter()
            .chain(counts)
            .chain([Cell::Text(path.into())])
            .collect()
    });
    let columns = vec![
        number("total_ns", "total").need(Need::Essential),
        number("calls", "calls").need(Need::Medium),
        number("errors", "errors").need(Need::Medium),
        number("opens", "opens"),
        number("read_bytes", "read"),
        number("written_bytes", "written"),
        number("mapped_bytes", "mapped").need(Need::Low),
        column("path", "path", Look::Name),
    ];
    Sheet::new(columns, rows)
}
