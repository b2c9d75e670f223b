//! Locks: a table of contention, who suffered and who caused the worst of it, and then idle waits.

use super::request::TextRequest;
use super::sheet::{Cell, Column, Look, Sheet, column, json_only, number};
use crate::printing::function_names;
use crate::terminal::table::Need;
use crate::terminal::{BOLD, DIM, PLAIN, Terminal, text};
use serde_json::{Value, json};
use std::rc::Rc;
use tracewright_analysis::{LockRow, LockTable, Profile, Selection, percent};
use tracewright_demangle::shorten;
use tracewright_recording::{Recording, StackId};

const LOCKS_IN_DETAIL: usize = 3;
const STACKS_OF_EACH: usize = 3;
const FRAMES_OF_EACH: usize = 5;
const CALLER_MARK: &str = "← ";
const NARROWEST_PLACE: usize = 10;

fn columns(is_contention: bool) -> Vec<Column> {
    vec![
        column("wait_ns", "wait", if is_contention { Look::Share } else { Look::Number })
            .need(Need::Essential),
        number("acquired", "acquired").need(Need::Medium),
        number("contended", "contended"),
        number("waits", if is_contention { "" } else { "waits" }),
        number("p99_ns", "p99").need(Need::Low),
        number("max_ns", "longest"),
        column("kind", "kind", Look::Aside),
        column("lock", "lock", Look::Function),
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
        name_cell(row.name.clone()),
        Cell::text(row.module.map(|module| recording.definitions.module(module).name())),
        Cell::Json(row.kind.is_idle().into()),
        Cell::Count(totals.gave_up),
        Cell::Count(totals.unfinished),
    ]
}

/// Splits a name such as "made in main (a.c:9)" before its place. A variable's has no such words.
fn split_name(name: &str) -> (&str, &str) {
    const JOINT: &str = " in ";
    name.split_at(name.find(JOINT).map_or(0, |at| at + JOINT.len()))
}

/// A lock's name, of which only the place or the variable is shortened.
pub fn name_cell(name: String) -> Cell<'static> {
    let (words, place) = split_name(&name);
    Cell::Phrase { words: words.into(), name: place.to_owned().into() }
}

/// The stacks of a lock's waiters or holders, for JSON. It is an empty list without a profile.
pub fn stacks_cell(recording: &Recording, profile: Option<&Profile>) -> Cell<'static> {
    let paths = profile.into_iter().flat_map(|profile| profile.by_path(recording));
    let paths = paths.map(|(stack, weight)| {
        json!({
            "stack": function_names(recording, stack),
            "stack_end": recording.definitions.stacks.end(stack).reason(),
            "wait_ns": weight.value,
            "waits": weight.count,
        })
    });
    Cell::Json(paths.collect::<Value>())
}

/// The rows of the locks that a pass has added up.
pub fn rows(recording: &Recording, table: LockTable, selection: &Selection) -> Vec<LockRow> {
    let mut rows = table.into_rows(recording);
    rows.iter_mut().for_each(|row| row.is_counted &= selection.counts_locks());
    rows
}

/// The `locks` view.
pub fn locks(recording: &Recording, rows: Vec<LockRow>) -> Sheet<'_> {
    let rows = Rc::new(rows);
    let for_text = rows.clone();
    let all = (0..rows.len()).map(move |index| {
        let row = &rows[index];
        let profiles = [&row.totals.waiters, &row.totals.holders];
        let stacks = profiles.map(|profile| stacks_cell(recording, Some(profile)));
        cells(recording, row).into_iter().chain(stacks).collect()
    });
    Sheet::new(columns(true), all).with_text(move |request| {
        let sections = for_text.chunk_by(|a, b| a.kind.is_idle() == b.kind.is_idle());
        let sections = sections.map(|rows| Section {
            is_idle: rows[0].kind.is_idle(),
            rows: rows.iter().map(|row| cells(recording, row)).collect(),
            whole: Section::sum(rows.iter()),
            detailed: rows.iter().collect(),
        });
        format_sections(recording, sections, columns, request)
    })
}

/// The contended locks, the futexes of unknown purpose, or the idle waits.
pub struct Section<'a> {
    /// `None` for the futexes.
    pub is_idle: Option<bool>,
    /// The cells of each lock, without those of its stacks.
    pub rows: Vec<Vec<Cell<'a>>>,
    /// The time that shares are of.
    pub whole: u64,
    /// The locks whose holders and waiters may be shown, with the most important first.
    pub detailed: Vec<&'a LockRow>,
}

impl Section<'_> {
    /// The time that was spent waiting for these locks.
    pub fn sum<'a>(rows: impl Iterator<Item = &'a LockRow>) -> u64 {
        rows.map(|row| row.totals.waits.total).fold(0, u64::saturating_add)
    }
}

/// Gives a table for each section, and how many rows those leave out. `columns` gives the columns
/// for contended locks, or for the others.
pub fn format_sections<'a>(
    recording: &Recording,
    sections: impl Iterator<Item = Section<'a>>,
    columns: fn(bool) -> Vec<Column>,
    request: TextRequest,
) -> (String, usize) {
    let terminal = request.terminal;
    let mut parts = Vec::new();
    let mut left_out = 0;
    for Section { is_idle, mut rows, whole, detailed } in sections {
        let columns = columns(is_idle == Some(false));
        rows.iter_mut().for_each(|cells| cells.resize(columns.len(), Cell::Unknown));
        let sheet = Sheet::new(columns, rows.into_iter());
        let (table, more) = TextRequest { whole, ..request }.table(sheet);
        left_out += more;
        let heading =
            |words| format!("{}\n{table}", terminal.paint(BOLD, &terminal.wrap(0, words)));
        match is_idle {
            Some(true) => parts.push(heading("Idle waiting, which is no contention")),
            None => parts.push(heading("Futexes of unknown purpose, on which waiting may be idle")),
            Some(false) => {
                parts.push(table);
                let least = Section::sum(detailed.iter().copied()) / 100;
                let count = LOCKS_IN_DETAIL.min(request.limit.unwrap_or(usize::MAX));
                let worst = detailed.iter().take(count).filter(|it| it.totals.waits.total > least);
                parts.extend(worst.map(|row| detail(recording, row, terminal)));
            }
        }
    }
    (parts.join("\n"), left_out)
}

/// A lock's kind and name.
fn title(row: &LockRow, terminal: Terminal) -> String {
    let (words, name) = split_name(&row.name);
    let start = text::safe(&format!("{} `{words}", row.kind.name())).into_owned();
    let width = terminal.width.unwrap_or(usize::MAX);
    let name = shorten::fit(&[&text::safe(name)], width.saturating_sub(text::width(&start) + 1));
    text::break_lines(&format!("{start}{}`", name.concat()), width).join("\n")
}

/// The stacks that held a lock longest, and those that waited longest for it.
fn detail(recording: &Recording, row: &LockRow, terminal: Terminal) -> String {
    let mut starts = Vec::new();
    let mut names = Vec::new();
    for (role, profile) in [("held by", &row.totals.holders), ("waiter", &row.totals.waiters)] {
        let whole = profile.sum().value;
        let heaviest = profile.by_path(recording).into_iter().take(STACKS_OF_EACH);
        for (stack, weight) in heaviest.filter(|(_, it)| it.value > whole / 100) {
            let time = text::time(weight.value);
            let share = percent(weight.value, whole);
            let mut start = Some(format!("  {role:8}{time:>9} {share:>6}  "));
            for place in places(recording, stack) {
                starts.push(start.take());
                names.push(text::safe(&place).into_owned());
            }
        }
    }
    let indent = starts.iter().flatten().map(|start| text::width(start)).max().unwrap_or(0);
    let width = terminal.width.unwrap_or(usize::MAX);
    let room = width.saturating_sub(indent);
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let names = shorten::fit(&names, room.saturating_sub(text::width(CALLER_MARK)));
    let mut out = terminal.paint(BOLD, &title(row, terminal)) + "\n";
    for (mut start, name) in starts.into_iter().zip(names) {
        let (style, mark) = if start.is_some() { (PLAIN, "") } else { (DIM, CALLER_MARK) };
        for line in text::break_lines(&format!("{mark}{name}"), room.max(NARROWEST_PLACE)) {
            let start = start.take().unwrap_or_default();
            out += &format!("{start:indent$}{}\n", terminal.paint(style, &line));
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
