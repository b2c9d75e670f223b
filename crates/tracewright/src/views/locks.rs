//! Locks: a table of contention, who suffered and who caused the worst of it, and then idle waits.

use super::sheet::{Cell, Column, Look, Shape, Sheet, column, json_only, number};
use super::sheet_text::RANKED_ROWS;
use crate::printing::function_names;
use crate::terminal::{BOLD, DIM, Terminal, text};
use serde_json::{Value, json};
use std::rc::Rc;
use tracewright_analysis::{LockRow, Profile, percent};
use tracewright_recording::{Recording, StackId};

const LOCKS_IN_DETAIL: usize = 3;
const STACKS_OF_EACH: usize = 3;
const FRAMES_OF_EACH: usize = 5;

fn columns(is_contention: bool) -> Vec<Column> {
    vec![
        column("wait_ns", "wait", if is_contention { Look::Share } else { Look::Number }),
        number("acquired", "acquired"),
        number("contended", "contended"),
        number("waits", if is_contention { "" } else { "waits" }),
        number("p99_ns", "p99"),
        number("max_ns", "longest"),
        column("kind", "kind", Look::Aside),
        column("lock", "lock", Look::Name),
        json_only("module"),
        json_only("idle"),
        json_only("gave_up"),
        json_only("unfinished"),
        json_only("waiters"),
        json_only("holders"),
    ]
}

/// A row's cells, without `waiters` and `holders`. Those are slow to make, and only JSON has them.
fn cells<'a>(recording: &'a Recording, row: &LockRow) -> Vec<Cell<'a>> {
    let totals = &row.totals;
    let [p99, longest] = [99, 100].map(|percent| Cell::time(totals.waits.percentile(percent)));
    vec![
        Cell::Time(totals.waits.total),
        Cell::count(row.is_counted.then_some(totals.acquired)),
        Cell::count(row.kind.is_contention().then_some(totals.waits.count)),
        Cell::Count(totals.waits.count),
        p99,
        longest,
        Cell::text(Some(row.kind.name())),
        Cell::text(Some(row.name.clone())),
        Cell::text(row.module.map(|module| recording.definitions.module(module).name())),
        Cell::Json(row.kind.is_idle().into()),
        Cell::Count(totals.gave_up),
        Cell::Count(totals.unfinished),
    ]
}

/// The `locks` view.
pub fn locks(recording: &Recording, rows: Vec<LockRow>) -> Sheet<'_> {
    let rows = Rc::new(rows);
    let stacks = move |profile: &Profile| {
        let paths = profile.by_path(recording).into_iter().map(|(stack, weight)| {
            let end = recording.definitions.stacks.end(stack).reason();
            json!({"stack": function_names(recording, stack), "stack_end": end, "wait_ns": weight.value, "waits": weight.count})
        });
        Cell::Json(paths.collect::<Value>())
    };
    let for_text = rows.clone();
    let all = (0..rows.len()).map(move |index| {
        let row = &rows[index];
        cells(recording, row)
            .into_iter()
            .chain([&row.totals.waiters, &row.totals.holders].map(stacks))
            .collect()
    });
    let text = move |terminal, limit: Option<usize>| {
        format(recording, &for_text, terminal, limit.unwrap_or(RANKED_ROWS))
    };
    Sheet { shape: Shape::Own(Box::new(text)), ..Sheet::new(columns(true), all) }
}

fn format(
    recording: &Recording,
    rows: &[LockRow],
    terminal: Terminal,
    limit: usize,
) -> (String, usize) {
    let mut parts = Vec::new();
    let mut left_out = 0;
    for section in rows.chunk_by(|a, b| a.kind.is_idle() == b.kind.is_idle()) {
        let is_idle = section[0].kind.is_idle();
        let whole = section.iter().map(|row| row.totals.waits.total).fold(0, u64::saturating_add);
        let sheet = Sheet::new(
            columns(is_idle == Some(false)),
            section.iter().map(|row| cells(recording, row)),
        );
        let (table, more) = sheet.format(terminal, whole, Some(limit));
        left_out += more;
        let heading =
            |words| format!("{}\n{table}", terminal.paint(BOLD, &terminal.wrap(0, words)));
        match is_idle {
            Some(true) => parts.push(heading("Idle waiting, which is no contention")),
            None => parts.push(heading("Futexes of unknown purpose, on which waiting may be idle")),
            Some(false) => {
                let worst = section
                    .iter()
                    .take(LOCKS_IN_DETAIL.min(limit))
                    .filter(|row| row.totals.waits.total > whole / 100);
                parts.extend(
                    [table].into_iter().chain(worst.map(|row| detail(recording, row, terminal))),
                );
            }
        }
    }
    (parts.join("\n"), left_out)
}

/// The stacks that held a lock longest, and those that waited longest for it.
fn detail(recording: &Recording, row: &LockRow, terminal: Terminal) -> String {
    let fit = |line: &str, indent: usize| {
        text::fit(
            &text::safe(line),
            terminal.width.map_or(usize::MAX, |width| width.saturating_sub(indent)),
        )
        .into_owned()
    };
    let mut out =
        terminal.paint(BOLD, &fit(&format!("{} `{}`", row.kind.name(), row.name), 0)) + "\n";
    for (role, profile) in [("held by", &row.totals.holders), ("waiter", &row.totals.waiters)] {
        let whole = profile.sum().value;
        let notable = profile
            .by_path(recording)
            .into_iter()
            .take(STACKS_OF_EACH)
            .filter(|(_, it)| it.value > whole / 100);
        for (stack, weight) in notable {
            let start = format!(
                "  {role:8}{:>9} {:>6}  ",
                text::time(weight.value),
                percent(weight.value, whole)
            );
            let indent = text::width(&start);
            for (depth, place) in places(recording, stack).iter().enumerate() {
                out += &match depth {
                    0 => format!("{start}{}\n", fit(place, indent)),
                    _ => format!(
                        "{:indent$}{}\n",
                        "",
                        terminal.paint(DIM, &fit(&format!("← {place}"), indent))
                    ),
                };
            }
        }
    }
    out
}

/// Describes the innermost frames of a stack that are the program's own, and not a lock library's.
pub fn places(recording: &Recording, stack: StackId) -> Vec<String> {
    let own = recording.locations(stack).filter(|(_, at)| !recording.is_lock_library(at));
    let mut places: Vec<_> = own.take(FRAMES_OF_EACH).map(|at| recording.place(at)).collect();
    match recording.definitions.stacks.end(stack) {
        _ if !stack.has_frames() => places.push("[unknown]".into()),
        _ if places.is_empty() => {
            places.extend(recording.locations(stack).take(1).map(|at| recording.place(at)))
        }
        end => places.extend(end.placeholder_name().filter(|_| places.len() < FRAMES_OF_EACH)),
    }
    places
}
