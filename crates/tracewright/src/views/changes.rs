//! What changed since a baseline: by function, or along the call tree.

use super::sheet::{Cell, Column, Look, Row, Shape, Sheet, column, json_only, number};
use tracewright_analysis::Change;

fn columns(name_look: Look) -> Vec<Column> {
    // A tree's rows add up by their totals, and functions by their own time.
    let is_tree = name_look == Look::Branch;
    let [own, total] =
        [!is_tree, is_tree].map(|is_shown| move |title| if is_shown { title } else { "" });
    vec![
        column("self_change_ns", own("self change"), Look::Share),
        number("noise_ns", own("± noise")),
        number("baseline_self_ns", own("before")),
        number("self_ns", own("after")),
        column("total_change_ns", "total change", if is_tree { Look::Share } else { Look::Number }),
        number("baseline_total_ns", total("before")),
        number("total_ns", total("after")),
        number("baseline_calls", "calls before"),
        number("calls", "after"),
        column("function", "function", name_look),
        column("module", "module", Look::Aside),
        json_only("file"),
        json_only("baseline_samples"),
        json_only("samples"),
    ]
}

/// `is_sampled` is for CPU time from samples, which alone has noise that can be told.
fn cells(change: Change<'_>, is_sampled: bool) -> Vec<Cell<'_>> {
    let [before, after] = change.costs;
    let samples = |count| Cell::Count(if is_sampled { count } else { 0 });
    vec![
        Cell::Growth(change.own_growth()),
        Cell::time(is_sampled.then(|| change.noise())),
        Cell::Time(before.own.time),
        Cell::Time(after.own.time),
        Cell::Growth(change.total_growth()),
        Cell::Time(before.total.time),
        Cell::Time(after.total.time),
        Cell::count(change.calls[0]),
        Cell::count(change.calls[1]),
        Cell::Text(change.name),
        Cell::text(change.module),
        Cell::text(change.file),
        samples(before.own.samples),
        samples(after.own.samples),
    ]
}

pub fn flat(changes: Vec<Change<'_>>, is_sampled: bool) -> Sheet<'_> {
    Sheet::new(columns(Look::Name), changes.into_iter().map(move |it| cells(it, is_sampled)))
}

pub fn tree(nodes: Vec<(u32, Change<'_>)>, is_sampled: bool) -> Sheet<'_> {
    let weights = nodes.iter().map(|(_, it)| it.costs[0].total.time.max(it.costs[1].total.time));
    let shape = Shape::Tree(weights.collect());
    let rows =
        nodes.into_iter().map(move |(depth, it)| Row { depth, cells: cells(it, is_sampled) });
    Sheet { columns: columns(Look::Branch), shape, rows: Box::new(rows) }
}
