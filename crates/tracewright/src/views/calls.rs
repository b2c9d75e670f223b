//! Functions with their calls: the flat profile, the call graph, and pairs.

use super::functions::{function_cells, function_columns};
use super::sheet::{Cell, Look, Row, Shape, Sheet, column, json_only, number};
use tracewright_analysis::{Cost, Edge, FunctionRow, FunctionTable, Health, Measure};
use tracewright_recording::Recording;

/// Where [`function_columns`] has the name.
const NAME: usize = 3;

fn cells<'a>(recording: &'a Recording, health: &Health, row: &FunctionRow<'a>) -> Vec<Cell<'a>> {
    let module = Cell::Text(recording.definitions.module(row.module).name());
    let mut cells =
        function_cells(row.cost, health.is_sampled, row.calls, Cell::Text(row.name.into()), module);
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
    let rows = edges.map(move |Edge { caller, callee, calls, .. }| {
        let [caller, callee] =
            [caller, Some(callee)].map(|place| place.map(|place| &table.rows[place]));
        let name = |row: Option<&FunctionRow<'a>>| Cell::text(row.map(|row| row.name));
        let module = |row: Option<&FunctionRow>| {
            Cell::text(row.map(|row| recording.definitions.module(row.module).name()))
        };
        let shown = Cell::text(Some(caller.map_or("[unknown]", |row| row.name)));
        vec![Cell::count(calls), shown, name(caller), module(caller), name(callee), module(callee)]
    });
    let columns = vec![
        number("calls", "calls"),
        column("", "caller", Look::Name),
        json_only("caller"),
        column("caller_module", "module", Look::Aside),
        column("callee", "callee", Look::Name),
        column("callee_module", "module", Look::Aside),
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
                let module =
                    Cell::text(other.map(|row| recording.definitions.module(row.module).name()));
                let name = Cell::text(other.map(|row| row.name));
                Row {
                    depth,
                    cells: vec![
                        Cell::Unknown,
                        Cell::time(edge.time),
                        Cell::count(edge.calls),
                        name,
                        module,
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
