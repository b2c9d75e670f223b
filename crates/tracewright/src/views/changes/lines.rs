//! What has changed by source line and by module.

use super::{Lead, weight_cells, weight_columns};
use crate::terminal::table::Need;
use crate::views::annotate::{chosen, with_source};
use crate::views::functions::place;
use crate::views::listing::{self, Line, Listing};
use crate::views::sheet::{Cell, Look, Sheet, column, json_only};
use rustc_hash::FxHashMap;
use tracewright_analysis::{
    Change, LineChange, Metric, ModuleChange, Selection, Side, changed_lines, changed_modules,
};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::FunctionId;

/// The `lines` view.
pub fn lines(sides: [Side<'_>; 2]) -> Sheet<'_> {
    let metric = sides[0].summary.metric;
    let rows = changed_lines(sides).into_iter().map(
        |LineChange { change, line, baseline_line, .. }| {
            let mut cells = weight_cells(&change, metric);
            cells.extend([
                place(change.file, line),
                Cell::text(change.file),
                Cell::id(line),
                Cell::id(baseline_line),
                Cell::Text(change.name),
            ]);
            cells
        },
    );
    let mut columns = weight_columns(Lead::Own);
    columns.push(column("", "line", Look::Name));
    columns.extend(["file", "line", "baseline_line"].map(json_only));
    columns.push(column("function", "function", Look::Function));
    Sheet::new(columns, rows)
}

/// The `modules` view.
pub fn modules(sides: [Side<'_>; 2]) -> Sheet<'_> {
    let metric = sides[0].summary.metric;
    let rows = changed_modules(sides).into_iter().map(|ModuleChange { change, module }| {
        let mut cells = weight_cells(&change, metric);
        cells.extend([
            Cell::Text(module.name()),
            Cell::Text(module.path.to_string_lossy()),
            Cell::text(module.build_id_in_hex()),
            Cell::Unknown,
        ]);
        cells
    });
    let mut columns = weight_columns(Lead::Own);
    columns.push(column("module", "module", Look::Name));
    columns.extend(["path", "build_id", "file"].map(json_only));
    Sheet::new(columns, rows)
}

fn listed<'a>(LineChange { change, line, .. }: &LineChange<'a>, metric: &Metric) -> Line<'a> {
    let heat = change.own_growth().unsigned_abs().max(change.total_growth().unsigned_abs());
    let figures = weight_cells(change, metric);
    Line { file: change.file, number: *line, figures, heat, ..Line::default() }
}

/// The `annotate` view, which shows the newer build's source. `functions` has the changes by
/// function, with the largest first. Instructions are not shown, since two builds do not share them.
pub fn annotate<'a>(
    sides: [Side<'a>; 2],
    functions: &[Change],
    selection: &Selection,
    warnings: &mut Vec<Diagnostic>,
) -> Sheet<'a> {
    let [_, Side { recording, summary }] = sides;
    let lines = changed_lines(sides);
    let ids: FxHashMap<&str, FunctionId> =
        lines.iter().filter_map(|line| Some((&*line.change.name, line.function?))).collect();
    let ranked = functions.iter().filter_map(|function| ids.get(&*function.name).copied());
    let mut listings = Vec::new();
    for id in chosen(recording, ranked, selection, warnings) {
        let own = lines.iter().filter(|line| ids.get(&*line.change.name) == Some(&id));
        let own = own.map(|line| listed(line, summary.metric));
        let cold = || listed(&LineChange::default(), summary.metric);
        let function = recording.names.function_name(id);
        let lines = with_source(recording, own.clone(), cold, warnings).unwrap_or_else(|| {
            warnings.push(Diagnostic::new(
                format!("`{function}` has no source here, and only source lines can be compared"),
                "build with -g, and run `report` where the newer build's source is",
            ));
            own.collect()
        });
        listings.push(Listing { function: function.into(), lines });
    }
    // A line that calls a function which has become slower has only a change in its total.
    let columns = weight_columns(Lead::Own).into_iter().map(|column| match column.key {
        "total_change" => column.need(Need::Essential),
        _ => column,
    });
    listing::sheet(&columns.collect::<Vec<_>>(), listings)
}
