//! A metric by line and by module, and the columns that all views of functions share.

use super::sheet::{Cell, Column, Look, SELF, Sheet, TOTAL, column, costed, json_only};
use crate::terminal::table::Need;
use tracewright_analysis::{Aggregation, Cost, Metric, Profile};
use tracewright_recording::{FunctionId, Recording};

/// The columns of a view that has a function in each row.
pub fn function_columns(name_look: Look) -> Vec<Column> {
    let names = [
        column("function", "function", name_look),
        column("module", "module", Look::Origin),
        json_only("file"),
    ];
    // The rows of a tree or a graph add up by their totals.
    let total = if name_look == Look::Branch { TOTAL.need(Need::Essential) } else { TOTAL };
    let calls = column("calls", "calls", Look::Number).need(Need::Essential);
    [&[SELF, total, calls][..], &names, &[json_only("samples")]].concat()
}

/// The cells that say which function a row is about.
pub struct FunctionNames<'a> {
    pub function: Cell<'a>,
    pub module: Cell<'a>,
    pub file: Cell<'a>,
}

/// The cells for [`function_columns`].
pub fn function_cells<'a>(
    metric: &Metric,
    cost: Cost,
    calls: Option<u64>,
    FunctionNames { function, module, file }: FunctionNames<'a>,
) -> Vec<Cell<'a>> {
    let samples = match metric.aggregation {
        Aggregation::Sum => cost.own.count,
        Aggregation::CallTree => 0,
    };
    costed(cost, [Cell::count(calls), function, module, file, Cell::Count(samples)])
}

pub fn name(recording: &Recording, function: FunctionId) -> Cell<'_> {
    Cell::Text(recording.names.function_name(function).into())
}

/// A source line as text shows it, such as `main.c:12`.
pub fn place(file: Option<&str>, line: Option<u32>) -> Cell<'_> {
    let name = file.and_then(|file| file.rsplit('/').next());
    name.zip(line).map_or(Cell::Unknown, |(file, line)| Cell::Place { file, line })
}

/// The `lines` view.
pub fn lines<'a>(recording: &'a Recording, profile: &Profile) -> Sheet<'a> {
    let rows = profile.by_line(recording).into_iter().map(|(at, cost)| {
        let file = at.file.map(|file| recording.names.string(file));
        costed(
            cost,
            [
                place(file, at.line),
                Cell::text(file),
                Cell::id(at.line),
                name(recording, at.function),
            ],
        )
    });
    let place = column("", "line", Look::Name);
    let function = column("function", "function", Look::Function);
    Sheet::new(vec![SELF, TOTAL, place, json_only("file"), json_only("line"), function], rows)
}

/// The `modules` view.
pub fn modules<'a>(recording: &'a Recording, profile: &Profile) -> Sheet<'a> {
    let rows = profile.by_module(recording).into_iter().map(|(module, cost)| {
        let module = recording.definitions.module(module);
        let path = Cell::Text(module.path.to_string_lossy());
        let build_id = Cell::text(module.build_id_in_hex());
        costed(cost, [Cell::Text(module.name()), path, build_id, Cell::Unknown, Cell::Unknown])
    });
    let columns = vec![
        SELF.or_ns("cpu_ns"),
        TOTAL,
        column("module", "module", Look::Name),
        column("path", "path", Look::Origin),
        json_only("build_id"),
        json_only("wall_ns"),
        json_only("file"),
    ];
    Sheet::new(columns, rows)
}
