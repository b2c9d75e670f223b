//! What changed since a baseline: by function, or along the call tree.

use super::sheet::{Cell, Column, Look, Row, Shape, Sheet, column, json_only, number};
use tracewright_analysis::{Change, ChangedNode, Metric};

fn columns(name_look: Look) -> Vec<Column> {
    // A tree's rows add up by their totals, and functions by their self weight.
    let is_tree = name_look == Look::Branch;
    let own = |title| if is_tree { "" } else { title };
    let total = |title| if is_tree { title } else { "" };
    let total_look = if is_tree { Look::Share } else { Look::Number };
    vec![
        column("self_change", own("self change"), Look::Share).or_ns("self_change_ns"),
        number("noise", own("± noise")).or_ns("noise_ns"),
        number("baseline_self", own("before")).or_ns("baseline_self_ns"),
        number("self", own("after")).or_ns("self_ns"),
        column("total_change", "total change", total_look).or_ns("total_change_ns"),
        number("baseline_total", total("before")).or_ns("baseline_total_ns"),
        number("total", total("after")).or_ns("total_ns"),
        number("baseline_calls", "calls before"),
        number("calls", "after"),
        column("function", "function", name_look),
        column("module", "module", Look::Aside),
        json_only("file"),
        json_only("baseline_samples"),
        json_only("samples"),
    ]
}

fn cells<'a>(change: Change<'a>, metric: &Metric) -> Vec<Cell<'a>> {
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
        Cell::count(before.calls),
        Cell::count(after.calls),
        Cell::Text(change.name),
        Cell::text(change.module),
        Cell::text(change.file),
        samples(before.cost.own.count),
        samples(after.cost.own.count),
    ]
}

/// The `flat` view with `--baseline`.
pub fn flat<'a>(changes: Vec<Change<'a>>, metric: &'a Metric) -> Sheet<'a> {
    let rows = changes.into_iter().map(|change| cells(change, metric));
    Sheet { unit: metric.unit, ..Sheet::new(columns(Look::Name), rows) }
}

/// The `tree` view with `--baseline`.
pub fn tree<'a>(nodes: Vec<ChangedNode<'a>>, metric: &'a Metric) -> Sheet<'a> {
    let shape = Shape::Tree(nodes.iter().map(|node| node.change.largest_total()).collect());
    let rows = nodes.into_iter().map(|it| Row { depth: it.depth, cells: cells(it.change, metric) });
    Sheet { unit: metric.unit, ..Sheet::shaped(shape, columns(Look::Branch), rows) }
}
