//! Functions with their calls: the flat profile, the call graph, and pairs.

use super::functions::{FunctionNames, function_cells, function_columns};
use super::sheet::{Cell, Column, Look, Row, Shape, Sheet, column, json_only, number};
use crate::terminal::table::Need;
use tracewright_analysis::{Aggregation, Cost, Edge, FunctionRow, FunctionTable, Summary};
use tracewright_recording::Recording;

/// Where [`function_columns`] has the name.
const NAME: usize = 3;

fn name<'a>(row: Option<&FunctionRow<'a>>) -> Cell<'a> {
    Cell::text(row.map(|row| row.name.clone()))
}

fn module<'a>(recording: &'a Recording, row: Option<&FunctionRow>) -> Cell<'a> {
    Cell::text(row.and_then(|row| row.module).map(|id| recording.definitions.module(id).name()))
}

fn cells<'a>(recording: &'a Recording, summary: &Summary, row: &FunctionRow<'a>) -> Vec<Cell<'a>> {
    let names = FunctionNames {
        function: name(Some(row)),
        module: module(recording, Some(row)),
        file: Cell::text(row.file),
    };
    let mut cells = function_cells(summary.metric, row.cost, row.calls, names);
    let was_measured = match summary.metric.aggregation {
        Aggregation::Sum => summary.metric.is_in(&recording.info),
        Aggregation::CallTree => row.timed.is_some(),
    };
    if !was_measured {
        cells[..2].fill_with(|| Cell::Unknown);
    }
    cells
}

/// The `flat` view.
pub fn flat<'a>(
    recording: &'a Recording,
    summary: &Summary,
    table: FunctionTable<'a>,
) -> Sheet<'a> {
    // Where timed calls are the metric, the first two columns already show these times.
    let title =
        |title| if summary.metric.aggregation == Aggregation::CallTree { "" } else { title };
    let timed = [
        number("timed_self_ns", title("timed self")),
        number("timed_total_ns", title("timed total")),
        number("p50_ns", "median"),
        json_only("p90_ns"),
        number("p99_ns", "p99").need(Need::Low),
        number("max_ns", "longest").need(Need::Medium),
    ];
    let row = |index: usize| {
        let row @ FunctionRow { timed, durations, .. } = &table.rows[index];
        let exact = [timed.map(|cost| cost.own.value), timed.map(|cost| cost.total.value)];
        let spread = [50, 90, 99, 100].map(|percent| durations.percentile(percent));
        let mut cells = cells(recording, summary, row);
        cells.splice(NAME..NAME, exact.into_iter().chain(spread).map(Cell::time));
        cells
    };
    let rows: Vec<_> = table.ranked(|cost| cost).into_iter().map(row).collect();
    let mut columns = function_columns(Look::Function);
    columns.splice(NAME..NAME, timed);
    Sheet::new(columns, rows.into_iter())
}

/// The `pairs` view.
pub fn pairs<'a>(recording: &'a Recording, table: FunctionTable<'a>) -> Sheet<'a> {
    let edges = table.edges().into_iter().filter(|edge| edge.calls.is_some());
    let rows = edges.map(move |Edge { caller, callee, calls, is_indirect, .. }| {
        let [caller, callee] =
            [caller, Some(callee)].map(|index| index.map(|index| &table.rows[index]));
        let file = |row: Option<&FunctionRow<'a>>| Cell::text(row.and_then(|row| row.file));
        vec![
            Cell::count(calls),
            name(caller),
            module(recording, caller),
            file(caller),
            name(callee),
            module(recording, callee),
            file(callee),
            Cell::text(is_indirect.then_some("indirect")),
            Cell::Json(is_indirect.into()),
        ]
    });
    let mut columns = vec![number("calls", "calls").need(Need::Essential)];
    columns.extend(pair_columns());
    columns.extend([column("", "call", Look::Aside).need(Need::Essential), json_only("indirect")]);
    Sheet::new(columns, rows)
}

/// The columns that name a caller and its callee.
pub fn pair_columns() -> [Column; 6] {
    [
        column("caller", "caller", Look::Function),
        column("caller_module", "module", Look::Origin),
        json_only("caller_file"),
        column("callee", "callee", Look::Function),
        column("callee_module", "module", Look::Origin),
        json_only("callee_file"),
    ]
}

/// The `graph` view. Each function is followed by its callers and its callees, each with the weight
/// and the calls that went between the two.
pub fn graph<'a>(
    recording: &'a Recording,
    summary: &Summary,
    mut table: FunctionTable<'a>,
) -> Sheet<'a> {
    table.add_stack_edges(summary);
    let mut callers = vec![Vec::new(); table.rows.len()];
    let mut callees = vec![Vec::new(); table.rows.len()];
    for edge in table.edges() {
        callers[edge.callee].push((edge.caller, edge));
        if let Some(caller) = edge.caller {
            callees[caller].push((Some(edge.callee), edge));
        }
    }
    let mut rows = Vec::new();
    for index in table.ranked(|cost: Cost| cost.total) {
        rows.push(Row { depth: 0, cells: cells(recording, summary, &table.rows[index]) });
        for (depth, side) in [(1, &callers[index]), (2, &callees[index])] {
            rows.extend(side.iter().map(|&(other, edge)| {
                let other = other.map(|other| &table.rows[other]);
                Row {
                    depth,
                    cells: vec![
                        Cell::Unknown,
                        Cell::amount(edge.value),
                        Cell::count(edge.calls),
                        name(other),
                        module(recording, other),
                        Cell::text(other.and_then(|row| row.file)),
                        Cell::Unknown,
                    ],
                }
            }));
        }
    }
    Sheet::shaped(Shape::Graph, function_columns(Look::Branch), rows.into_iter())
}
