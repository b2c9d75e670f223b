//! The views with `--baseline`, which show what has changed.

mod calls;
mod latency;
mod lines;
mod locks;

pub use calls::{callers, flat, graph, pairs, tree};
pub use latency::latencies;
pub use lines::{annotate, lines, modules};
pub use locks::locks;

use super::sheet::{Cell, Column, Look, column, json_only, number};
use crate::terminal::table::Need;
use tracewright_analysis::{Change, Metric};

/// The weight by which a view's rows add up, and so the one whose change leads each row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lead {
    Own,
    Total,
}

/// The columns of self and total weight that every comparison of stacks starts with.
fn weight_columns(lead: Lead) -> Vec<Column> {
    let own = |title| if lead == Lead::Own { title } else { "" };
    let total = |title| if lead == Lead::Total { title } else { "" };
    let total_change = match lead {
        Lead::Own => number("total_change", "total change").need(Need::Low),
        Lead::Total => column("total_change", "total change", Look::Share),
    };
    vec![
        column("self_change", own("self change"), Look::Share).or_ns("self_change_ns"),
        number("noise", own("± noise")).or_ns("noise_ns"),
        number("baseline_self", own("before")).or_ns("baseline_self_ns").need(Need::Medium),
        number("self", own("after")).or_ns("self_ns").after_baseline(),
        total_change.or_ns("total_change_ns"),
        number("baseline_total", total("before")).or_ns("baseline_total_ns").need(Need::Medium),
        number("total", total("after")).or_ns("total_ns").after_baseline(),
        json_only("baseline_samples"),
        json_only("samples"),
    ]
}

/// The cells for [`weight_columns`].
fn weight_cells<'a>(change: &Change, metric: &Metric) -> Vec<Cell<'a>> {
    let Change { before, after, .. } = change;
    let samples = |count| Cell::Count(if metric.is_estimate { count } else { 0 });
    vec![
        Cell::Growth(change.own_growth()),
        Cell::amount(metric.is_estimate.then(|| change.noise())),
        Cell::Amount(before.cost.own.value),
        Cell::Amount(after.cost.own.value),
        Cell::Growth(change.total_growth()),
        Cell::Amount(before.cost.total.value),
        Cell::Amount(after.cost.total.value),
        samples(before.cost.own.count),
        samples(after.cost.own.count),
    ]
}
