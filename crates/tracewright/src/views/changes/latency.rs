//! How the counts and the percentiles of calls, spans and system calls have changed.

use crate::terminal::table::Need;
use crate::views::sheet::{Cell, Look, Sheet, column, json_only, number};
use std::cmp::Reverse;
use tracewright_analysis::{EventTotals, Latency, Percentile, Runs};
use tracewright_schema::EventKind;

const PERCENTILES: [Percentile; 4] =
    [Percentile::P50, Percentile::P90, Percentile::P99, Percentile::MAX];

fn growth(latency: &Latency, percentile: Percentile) -> Option<i64> {
    let [before, after] = [&latency.before, &latency.after].map(|it| it.percentile(percentile));
    after?.checked_signed_diff(before?)
}

/// One side's figures, each the median of its runs.
fn figures(runs: &Runs, kind: EventKind) -> Vec<Cell<'static>> {
    // A span may have begun before the file or the selection.
    let count = runs.median(|run| Some(run.count.max(run.leaves)));
    let total = |run: &EventTotals| (run.durations.count > 0).then_some(run.durations.total);
    let errors = runs.median(|run| (kind == EventKind::Syscall).then_some(run.errors));
    let mut cells = vec![Cell::count(count)];
    cells.extend(PERCENTILES.map(|percentile| Cell::time(runs.percentile(percentile))));
    cells.extend([Cell::time(runs.median(total)), Cell::count(errors)]);
    cells
}

/// The `events` or the `syscalls` view. The longest growth of a tail comes first.
pub fn latencies(mut all: Vec<Latency>) -> Sheet<'static> {
    all.sort_by_cached_key(|latency| Reverse(growth(latency, Percentile::P99)));
    let rows = all.into_iter().map(|latency| {
        let Latency { before, after, kind, .. } = &latency;
        let mut cells = vec![
            growth(&latency, Percentile::P99).map_or(Cell::Unknown, Cell::Growth),
            Cell::time(before.spread(Percentile::P99).max(after.spread(Percentile::P99))),
        ];
        let pairs = figures(before, *kind).into_iter().zip(figures(after, *kind));
        cells.extend(pairs.flat_map(<[_; 2]>::from));
        cells.push(Cell::text(Some(kind.category())));
        cells.push(Cell::text(Some(latency.name)));
        cells
    });
    let columns = vec![
        number("p99_change_ns", "p99 change").need(Need::Essential),
        number("p99_noise_ns", "± noise"),
        number("baseline_count", "count before").need(Need::Low),
        number("count", "count after").need(Need::Medium).after_baseline(),
        number("baseline_p50_ns", "median before").need(Need::Medium),
        number("p50_ns", "median after").need(Need::Medium).after_baseline(),
        json_only("baseline_p90_ns"),
        json_only("p90_ns"),
        number("baseline_p99_ns", "p99 before"),
        number("p99_ns", "p99 after").after_baseline(),
        json_only("baseline_max_ns"),
        json_only("max_ns"),
        json_only("baseline_total_ns"),
        json_only("total_ns"),
        number("baseline_errors", "errors before").need(Need::Low),
        number("errors", "errors after").need(Need::Low).after_baseline(),
        json_only("kind"),
        column("name", "name", Look::Function),
    ];
    Sheet::new(columns, rows)
}
