//! Time by function, by line and by module.

use super::sheet::{Cell, Column, Look, SELF, Sheet, TOTAL, column, costed, json_only};
use tracewright_analysis::{Cost, Profile};
use tracewright_recording::{FunctionId, Recording};

pub fn function_columns(name_look: Look) -> Vec<Column> {
    let names = [
        column("function", "function", name_look),
        column("module", "module", Look::Aside),
        json_only("file"),
    ];
    [&[SELF, TOTAL, column("calls", "calls", Look::Number)][..], &names, &[json_only("samples")]]
        .concat()
}

pub fn function_cells<'a>(
    cost: Cost,
    is_sampled: bool,
    calls: Option<u64>,
    [name, module, file]: [Cell<'a>; 3],
) -> Vec<Cell<'a>> {
    costed(
        cost,
        [
            Cell::count(calls),
            name,
            module,
            file,
            Cell::Count(if is_sampled { cost.own.samples } else { 0 }),
        ],
    )
}

pub fn name(recording: &Recording, function: FunctionId) -> Cell<'_> {
    Cell::Text(recording.names.function_name(function).into())
}

pub fn lines<'a>(recording: &'a Recording, profile: &Profile) -> Sheet<'a> {
    let rows = profile.by_line(recording).into_iter().map(|(at, cost)| {
        let file = at.file.map(|file| recording.names.string(file));
        let short = file.map(|file| file.rsplit('/').next().unwrap_or(file));
        let place = short.zip(at.line).map(|(file, line)| format!("{file}:{line}"));
        costed(
            cost,
            [Cell::text(place), Cell::text(file), Cell::id(at.line), name(recording, at.function)],
        )
    });
    let place = column("", "line", Look::Name);
    let function = column("function", "function", Look::Name);
    Sheet::new(vec![SELF, TOTAL, place, json_only("file"), json_only("line"), function], rows)
}

pub fn modules<'a>(recording: &'a Recording, profile: &Profile) -> Sheet<'a> {
    let rows = profile.by_module(recording).into_iter().map(|(module, cost)| {
        let module = recording.definitions.module(module);
        let (path, id) = (module.path.to_string_lossy(), module.build_id_in_hex());
        costed(cost, [Cell::Text(module.name()), Cell::Text(path), Cell::text(id), Cell::Unknown])
    });
    let columns = vec![
        column("cpu_ns", "self", Look::Share),
        TOTAL,
        column("module", "module", Look::Name),
        column("path", "path", Look::Aside),
        json_only("build_id"),
        json_only("wall_ns"),
    ];
    Sheet::new(columns, rows)
}
