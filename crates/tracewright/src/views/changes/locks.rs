//! How the waiting for each lock has changed.

use crate::terminal::table::Need;
use crate::views::locks::{Section, format_sections, name_cell, stacks_cell};
use crate::views::sheet::{Cell, Column, Look, Sheet, column, json_only, number};
use std::rc::Rc;
use tracewright_analysis::{LockChange, LockRow, Side, changed_locks};
use tracewright_recording::Recording;

fn columns(is_contention: bool) -> Vec<Column> {
    let look = if is_contention { Look::Share } else { Look::Number };
    let contended = |title| if is_contention { title } else { "" };
    vec![
        column("wait_change_ns", "wait change", look).need(Need::Essential),
        number("baseline_wait_ns", "before"),
        number("wait_ns", "after").after_baseline(),
        json_only("baseline_acquired"),
        json_only("acquired"),
        number("baseline_contended", contended("contended before")).need(Need::Low),
        number("contended", contended("contended after")).after_baseline(),
        json_only("baseline_waits"),
        json_only("waits"),
        json_only("baseline_p99_ns"),
        json_only("p99_ns"),
        json_only("baseline_max_ns"),
        json_only("max_ns"),
        column("kind", "kind", Look::Aside),
        column("lock", "lock", Look::Function),
        json_only("module"),
        json_only("idle"),
        json_only("baseline_waiters"),
        json_only("waiters"),
        json_only("baseline_holders"),
        json_only("holders"),
    ]
}

/// A lock's figures in one recording, which may lack it.
fn figures(row: Option<&LockRow>, latest: &LockRow) -> [Cell<'static>; 6] {
    let waits = row.map(|row| &row.totals.waits);
    let count = waits.map_or(0, |waits| waits.count);
    let acquired = row.map_or(0, |row| row.totals.acquired);
    [
        Cell::Time(waits.map_or(0, |waits| waits.total)),
        Cell::count(row.unwrap_or(latest).is_counted.then_some(acquired)),
        Cell::count(latest.kind.is_contention().then_some(count)),
        Cell::Count(count),
        Cell::time(waits.and_then(|waits| waits.percentile(99))),
        Cell::time(waits.and_then(|waits| waits.percentile(100))),
    ]
}

/// A row's cells, without its stacks.
fn cells<'a>([older, newer]: [&'a Recording; 2], change: &LockChange) -> Vec<Cell<'a>> {
    let &LockChange { latest, before, after } = change;
    let recording = if after.is_some() { newer } else { older };
    let pairs = figures(before, latest).into_iter().zip(figures(after, latest));
    let mut cells = vec![Cell::Growth(change.wait_growth())];
    cells.extend(pairs.flat_map(<[_; 2]>::from));
    cells.extend([
        Cell::text(Some(latest.kind.name())),
        name_cell(latest.name.clone()),
        Cell::text(latest.module.map(|module| recording.definitions.module(module).name())),
        Cell::Json(latest.kind.is_idle().into()),
    ]);
    cells
}

fn cells_with_stacks<'a>(recordings: [&'a Recording; 2], change: &LockChange) -> Vec<Cell<'a>> {
    let sides = || recordings.into_iter().zip([change.before, change.after]);
    let waiters = sides().map(|(it, row)| stacks_cell(it, row.map(|row| &row.totals.waiters)));
    let holders = sides().map(|(it, row)| stacks_cell(it, row.map(|row| &row.totals.holders)));
    cells(recordings, change).into_iter().chain(waiters).chain(holders).collect()
}

/// The `locks` view, from the rows of the baseline and of the recording.
pub fn locks(sides: [Side<'_>; 2], rows: [Vec<LockRow>; 2]) -> Sheet<'_> {
    let recordings = sides.map(|side| side.recording);
    let rows = Rc::new(rows);
    let for_json = std::iter::once(rows.clone()).flat_map(move |rows| {
        let changes = changed_locks(&rows[0], &rows[1]);
        changes.iter().map(|change| cells_with_stacks(recordings, change)).collect::<Vec<_>>()
    });
    Sheet::new(columns(true), for_json).with_text(move |request| {
        let changes = changed_locks(&rows[0], &rows[1]);
        let sections = changes.chunk_by(|a, b| a.latest.kind.is_idle() == b.latest.kind.is_idle());
        let sections = sections.map(|changes| Section {
            is_idle: changes[0].latest.kind.is_idle(),
            rows: changes.iter().map(|change| cells(recordings, change)).collect(),
            whole: Section::sum(changes.iter().filter_map(|change| change.before)),
            // The holders and waiters of today are those of interest.
            detailed: changes.iter().filter_map(|change| change.after).collect(),
        });
        format_sections(recordings[1], sections, columns, request)
    })
}
