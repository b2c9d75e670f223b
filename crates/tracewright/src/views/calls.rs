//! Functions with their calls: the flat profile, the call graph, and pairs.

use super::functions::{function_cells, function_columns};
use super::sheet::{Cell, Look, Row, Shape, Sheet, column, json_only, number};
use tracewright_analysis::{Cost, Edge, FunctionRow, FunctionTable, Health, Measure};
use tracewright_recording::Recording;

/// Where [`function_columns`] has the name.
const NAME: usize = 3;

fn name<'a>(row: Option<&FunctionRow<'a>>) -> Cell<'a> {
    Cell::text(row.map(|row| row.name.clone()))
}

fn module<'a>(recording: &'a Recording, row: Option<&FunctionRow>) -> Cell<'a> {
    Cell::text(row.and_then(|row| row.module).map(|id| recording.definitions.module(id).name()))
}

fn cells<'a>(recording: &'a Recording, health: &Health, row: &FunctionRow<'a>) -> Vec<Cell<'a>> {
    let names = [name(Some(row)), module(recording, Some(row)), Cell::text(row.file)];
    let mut cells = function_cells(row.cost, health.is_sampled, row.calls, names);
    if health.measure == Measure::Cpu
        && recording.info.sample_period.is_none()
        && row.timed.is_none()
    {
        cells[..2].fill_with(|| Cell::Unknown);
    }
    cells
}

pub fn flat<'a>(recording: &'a Recording, health: &Health, table: FunctionTable<'a>) -> Sheet<'a> {
    // Without samples, the first two columns are already the exact ones.
    let title = |title| if health.is_sampled { title } else { "" };
    let timed = [
        number("timed_self_ns", title("timed self")),
        number("timed_total_ns", title("timed total")),
        number("p50_ns", "median"),
        json_only("p90_ns"),
        number("p99_ns", "p99"),
        number("max_ns", "longest"),
    ];
    let row = |place: usize| {
        let row @ FunctionRow { timed, durations, .. } = &table.rows[place];
        let exact = [timed.map(|cost| cost.own.time), timed.map(|cost| cost.total.time)];
        let spread = [50, 90, 99, 100].map(|percent| durations.percentile(percent));
        let mut cells = cells(recording, health, row);
        cells.splice(NAME..NAME, exact.into_iter().chain(spread).map(Cell::time));
        cells
    };
    let rows: Vec<_> = table.ranked(|cost| cost).into_iter().map(row).collect();
    let mut columns = function_columns(Look::Name);
    columns.splice(NAME..NAME, timed);
    Sheet::new(columns, rows.into_iter())
}

pub fn pairs<'a>(recording: &'a Recording, table: FunctionTable<'a>) -> Sheet<'a> {
    let edges = table.edges().into_iter().filter(|edge| edge.calls.is_some());
    let rows = edges.map(move |Edge { caller, callee, calls, is_indirect, .. }| {
        let [caller, callee] =
            [caller, Some(callee)].map(|place| place.map(|place| &table.rows[place]));
        let file = |row: Option<&FunctionRow<'a>>| Cell::text(row.and_then(|row| row.file));
        vec![
            Cell::count(calls),
            Cell::Text(caller.map_or("[unknown]".into(), |row| row.name.clone())),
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
    let columns = vec![
        number("calls", "calls"),
        column("", "caller", Look::Name),
        json_only("caller"),
        column("caller_module", "module", Look::Aside),
        json_only("caller_file"),
        column("callee", "callee", Look::Name),
        column("callee_module", "module", Look::Aside),
        json_only("callee_file"),
        column("", "call", Look::Aside),
        json_only("indirect"),
    ];
    Sheet::new(columns, rows)
}

/// Each function is followed by its callers and its callees, each with the time and the calls that
/// went between the two.
pub fn graph<'a>(
    recording: &'a Recording,
    health: &Health,
    mut table: FunctionTable<'a>,
) -> Sheet<'a> {
    table.add_sampled_edges(health);
    let mut neighbours = vec![[Vec::new(), Vec::new()]; table.rows.len()];
    for edge in table.edges() {
        neighbours[edge.callee][0].push((edge.caller, edge));
        edge.caller
            .into_iter()
            .for_each(|caller| neighbours[caller][1].push((Some(edge.callee), edge)));
    }
    let mut rows = Vec::new();
    for place in table.ranked(|cost: Cost| cost.total) {
        rows.push(Row { depth: 0, cells: cells(recording, health, &table.rows[place]) });
        for (depth, side) in (1..).zip(&neighbours[place]) {
            rows.extend(side.iter().map(|&(other, edge)| {
                let other = other.map(|other| &table.rows[other]);
                Row {
                    depth,
                    cells: vec![
                        Cell::Unknown,
                        Cell::time(edge.time),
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
    Sheet {
        columns: function_columns(Look::Branch),
        shape: Shape::Graph,
        rows: Box::new(rows.into_iter()),
    }
}
