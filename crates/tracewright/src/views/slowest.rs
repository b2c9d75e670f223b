//! The longest calls and spans, each split by what held it up.

use super::locks::{name_cell, places};
use super::sheet::{Cell, Column, Look, Shape, Sheet, column, json_only, number};
use crate::printing::{function_names, put_field, put_json_field, put_value};
use crate::terminal::table::Need;
use serde_json::{Value, json};
use tracewright_analysis::{RankedCall, SliceEnd, Slowest, TimeBreakdown};
use tracewright_recording::{Holder, Recording};
use tracewright_schema::{EventType, Field, Values};

const COLUMNS: [Column; 24] = [
    number("duration", "duration").need(Need::Essential),
    number("running_ns", "running"),
    number("sleeping_ns", "sleeping"),
    number("lock_ns", "lock"),
    number("preempted_ns", "preempted").need(Need::Medium),
    number("syscall_ns", "in syscalls").need(Need::Medium),
    number("time", "start").need(Need::Medium),
    json_only("pid"),
    number("tid", "tid").need(Need::Medium),
    column("name", "name", Look::Function),
    column("module", "module", Look::Origin).need(Need::Low),
    column("", "end", Look::Aside).need(Need::Essential),
    json_only("end"),
    column("cause", "cause", Look::Name),
    column("", "waited for", Look::Function).need(Need::Movable),
    column("", "held by", Look::Function).need(Need::Movable),
    column("syscall", "system call", Look::Name).need(Need::Movable),
    column("path", "file", Look::Name).need(Need::Movable),
    column("", "fields", Look::Name).need(Need::Movable),
    json_only("fields"),
    json_only("lock"),
    json_only("holder_tid"),
    json_only("holder_stack"),
    json_only("holder_stack_end"),
];

/// Names the largest part of a call's time. `None` if the part that was not recorded is larger.
fn cause(duration: u64, breakdown: &TimeBreakdown) -> Option<&'static str> {
    let parts = [
        (breakdown.running, "running"),
        (breakdown.sleeping, "sleeping"),
        (breakdown.locked, "lock"),
        (breakdown.preempted, "preempted"),
    ];
    let unknown = parts.iter().filter_map(|(time, _)| *time).fold(duration, u64::saturating_sub);
    parts.into_iter().max().filter(|(time, _)| *time > Some(unknown)).map(|(_, cause)| cause)
}

/// A span's fields or a call's arguments, each with its word of the values.
fn fields<'a>(called: &'a EventType, values: Values<'a>) -> impl Iterator<Item = (&'a Field, u64)> {
    // A call's first field only says who called it.
    called.fields.iter().zip(values.words.iter().copied()).skip(called.is_call().into())
}

/// The values as `print` shows a span's, such as `id=7 path="/"`.
fn fields_as_text(called: &EventType, values: Values) -> String {
    let put = if called.is_call() { put_value } else { put_field };
    let mut out = Vec::new();
    for (field, word) in fields(called, values) {
        out.extend(format!(" {}=", field.name).as_bytes());
        put(&mut out, field, values, word);
    }
    String::from_utf8_lossy(&out).trim_start().into()
}

fn fields_as_json(called: &EventType, values: Values) -> Value {
    let entry = |(field, word): (&Field, u64)| {
        let mut out = Vec::new();
        put_json_field(&mut out, field, values, word);
        (field.name.clone(), serde_json::from_slice(&out).unwrap_or_default())
    };
    Value::Object(fields(called, values).map(entry).collect())
}

/// Who held a lock and where, as in "thread 7 in restock (shop.c:27)".
fn holder_cell(recording: &Recording, holder: Holder) -> Cell<'static> {
    match holder.stack.and_then(|stack| places(recording, stack).into_iter().next()) {
        Some(place) => Cell::Phrase { words: format!("{} in ", holder.who()), name: place.into() },
        None => Cell::Phrase { words: holder.who(), name: "".into() },
    }
}

fn cells(
    recording: &Recording,
    RankedCall { call, breakdown, syscalls, entry }: RankedCall,
) -> Vec<Cell<'_>> {
    let called = recording.definitions.event_type(call.event_type);
    let values = entry.as_ref().map(|entry| entry.values());
    let in_syscalls = syscalls.as_ref().map(|it| it.total);
    let is_mostly_syscalls = in_syscalls > Some(call.duration.0 / 2);
    let cause = cause(call.duration.0, &breakdown).or(is_mostly_syscalls.then_some("syscall"));
    let largest = syscalls.as_ref().and_then(|it| it.largest());
    let lock = breakdown.longest_wait.map(|wait| recording.lock_name(wait.lock));
    let holder = breakdown.longest_wait.and_then(|wait| wait.holder);
    let held_at = holder.and_then(|holder| holder.stack);
    let is_locked_out = cause == Some("lock");
    vec![
        Cell::Time(call.duration.0),
        Cell::time(breakdown.running),
        Cell::time(breakdown.sleeping),
        Cell::time(breakdown.locked),
        Cell::time(breakdown.preempted),
        Cell::time(in_syscalls),
        Cell::Moment(call.start),
        Cell::Id(call.thread.pid.into()),
        Cell::Id(call.thread.tid.into()),
        Cell::text(Some(&called.name)),
        Cell::text(called.module.as_ref()),
        Cell::text((call.end != SliceEnd::Returned).then(|| call.end.name())),
        Cell::text(Some(call.end.name())),
        Cell::text(cause),
        lock.clone().filter(|_| is_locked_out).map_or(Cell::Unknown, name_cell),
        holder.filter(|_| is_locked_out).map_or(Cell::Unknown, |it| holder_cell(recording, it)),
        Cell::text(largest.map(|(id, _)| &recording.definitions.event_type(id).name)),
        Cell::text(largest.and_then(|(_, file)| file).map(String::from)),
        Cell::text(values.map(|values| fields_as_text(called, values))),
        values.map_or(Cell::Unknown, |values| Cell::Json(fields_as_json(called, values))),
        Cell::text(lock),
        Cell::id(holder.and_then(|holder| holder.thread())),
        Cell::Json(json!(held_at.map(|stack| function_names(recording, stack)))),
        Cell::text(held_at.map(|stack| recording.definitions.stacks.end(stack).reason())),
    ]
}

/// The `slowest` view.
pub fn slowest(recording: &Recording, slowest: Slowest) -> Sheet<'_> {
    let (count, ranked) = slowest.into_ranked(recording);
    let rows = ranked.map(|ranked| cells(recording, ranked));
    Sheet { shape: Shape::FirstOf(count as usize), ..Sheet::new(COLUMNS.into(), rows) }
}
