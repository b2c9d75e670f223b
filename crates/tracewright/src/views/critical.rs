//! The critical path, and what slow calls have on theirs beyond typical ones.

use super::sheet::{Cell, Column, Look, Sheet, column, json_only, number};
use super::stack_describer::StackDescriber;
use crate::terminal::table::Need;
use crate::terminal::text;
use serde_json::json;
use tracewright_analysis::{Contrast, Group, PathState, PathTable, SleepEnd, percent};
use tracewright_recording::Recording;

/// The columns of [`StackDescriber::cells`], and of [`StackDescriber::json_cells`].
const STACK: [Column; 5] = [
    column("", "function", Look::Function),
    column("", "in", Look::Function).need(Need::Medium),
    column("", "called by", Look::Function).need(Need::Low),
    json_only("stack"),
    json_only("stack_end"),
];

/// The `critical` view.
pub fn critical<'a>(recording: &'a Recording, table: &PathTable) -> Sheet<'a> {
    let describer = StackDescriber::new(recording);
    let rows = table.rows(recording).into_iter().map(move |row| {
        let woken_by = row.sleep_end.and_then(SleepEnd::name);
        let mut cells = vec![
            Cell::Time(row.time),
            Cell::text(Some(row.state.name())),
            Cell::text(row.sleep_end.map(|_| woken_by.unwrap_or("unexplained"))),
            Cell::text(woken_by),
            Cell::Id(row.thread.pid.into()),
            Cell::Id(row.thread.tid.into()),
            Cell::text(row.comm.map(|comm| comm.to_string())),
        ];
        cells.extend(describer.cells(row.stack));
        cells.extend(describer.json_cells(Some(row.stack)));
        cells.push(Cell::text(row.future.and_then(|name| recording.future_name(name))));
        cells
    });
    let first = [
        column("ns", "time", Look::Share),
        column("state", "state", Look::Name),
        column("", "ended by", Look::Aside),
        json_only("woken_by"),
        json_only("pid"),
        number("tid", "tid").need(Need::Low),
        column("comm", "thread", Look::Name),
    ];
    let task = [column("task", "task", Look::Function).need(Need::Low)];
    Sheet { lead_in: shares(table), ..Sheet::new([&first[..], &STACK, &task].concat(), rows) }
}

/// Says what the path is of, and how its time divides.
fn shares(table: &PathTable) -> Option<String> {
    let times = PathState::ALL.map(|state| table.time_in(state));
    let whole = times.into_iter().fold(0, u64::saturating_add);
    let parts = PathState::ALL.into_iter().zip(times).filter(|&(_, time)| time > 0);
    let parts = parts.map(|(state, time)| format!("{} {}", percent(time, whole), state.name()));
    let subject = match table.calls {
        Some(count) => format!("The path of {}", text::counted(count as u64, "call")),
        None => "The path of the whole run".into(),
    };
    (whole > 0).then(|| format!("{subject} is {}.", parts.collect::<Vec<_>>().join(", ")))
}

/// The `contrast` view.
pub fn contrast(recording: &Recording, contrast: Contrast) -> Sheet<'_> {
    let Contrast { slow, typical, rows, .. } = contrast;
    let describer = StackDescriber::new(recording);
    let rows = rows.into_iter().map(move |row| {
        let mut cells = vec![
            Cell::Growth(row.difference()),
            Cell::Time(row.slow),
            Cell::Time(row.typical),
            Cell::text(Some(row.state.name())),
            Cell::text(row.comm.map(|comm| comm.to_string())),
        ];
        cells.extend(describer.cells(row.stack));
        cells.extend(describer.json_cells(Some(row.stack)));
        cells
    });
    let first = [
        column("difference_ns", "difference", Look::Share),
        number("slow_ns", "slow"),
        number("typical_ns", "typical"),
        column("state", "state", Look::Name),
        column("comm", "thread", Look::Name),
    ];
    let describe = |group: Group, noun| {
        let [shortest, longest] = group.extremes.map(text::time);
        let calls = text::counted(group.count, noun);
        format!("{calls} of {} ({shortest} to {longest})", text::time(group.mean))
    };
    let lead_in = format!(
        "{}, against {}. Times are the means of one call.",
        describe(slow, "slow call"),
        describe(typical, "typical one")
    );
    let keys =
        [("slow", slow), ("typical", typical)].map(|(key, Group { count, mean, extremes })| {
            let [shortest, longest] = extremes;
            (key, json!({"count": count, "mean_ns": mean, "min_ns": shortest, "max_ns": longest}))
        });
    Sheet {
        lead_in: (slow.count > 0).then_some(lead_in),
        keys: keys.into(),
        whole: Some(slow.mean.saturating_sub(typical.mean)),
        ..Sheet::new([&first[..], &STACK].concat(), rows)
    }
}
