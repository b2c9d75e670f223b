//! The longest calls and spans, each split by what held it up.

use super::locks::places;
use super::sheet::{Cell, Look, Shape, Sheet, column, json_only, number};
use crate::printing::function_names;
use serde_json::json;
use tracewright_analysis::{SliceEnd, Slowest, TimeBreakdown};
use tracewright_recording::Recording;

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

/// The `slowest` view.
pub fn slowest(recording: &Recording, slowest: Slowest) -> Sheet<'_> {
    let (count, ranked) = slowest.into_ranked(recording);
    let rows = ranked.map(move |(call, breakdown)| {
        let called = recording.definitions.event_type(call.event_type);
        let cause = cause(call.duration.0, &breakdown);
        let lock = breakdown.longest_wait.map(|wait| recording.lock_name(wait.lock));
        let holder = breakdown.longest_wait.and_then(|wait| wait.holder);
        let held_at = holder.and_then(|holder| holder.stack);
        let explanation = match (cause, &lock, holder) {
            (Some("lock"), Some(lock), Some(holder)) => {
                let place = held_at.and_then(|stack| places(recording, stack).into_iter().next());
                let place = place.map(|place| format!(" in {place}")).unwrap_or_default();
                Some(format!("`{lock}`, held by {}{place}", holder.who()))
            }
            (Some("lock"), Some(lock), None) => Some(format!("`{lock}`")),
            _ => cause.map(Into::into),
        };
        vec![
            Cell::Time(call.duration.0),
            Cell::time(breakdown.running),
            Cell::time(breakdown.sleeping),
            Cell::time(breakdown.locked),
            Cell::time(breakdown.preempted),
            Cell::Text(format!("{:.9}", call.start as f64 / 1e9).into()),
            Cell::Time(call.start),
            Cell::Id(call.thread.pid.into()),
            Cell::Id(call.thread.tid.into()),
            Cell::text(Some(&called.name)),
            Cell::text(called.module.as_ref()),
            Cell::text((call.end != SliceEnd::Returned).then(|| call.end.name())),
            Cell::text(Some(call.end.name())),
            Cell::text(explanation),
            Cell::text(cause),
            Cell::text(lock),
            Cell::id(holder.and_then(|holder| holder.thread())),
            Cell::Json(json!(held_at.map(|stack| function_names(recording, stack)))),
            Cell::text(held_at.map(|stack| recording.definitions.stacks.end(stack).reason())),
        ]
    });
    let shown = [
        number("duration", "duration"),
        number("running_ns", "running"),
        number("sleeping_ns", "sleeping"),
        number("lock_ns", "lock"),
        number("preempted_ns", "preempted"),
        number("", "start"),
        json_only("time"),
        json_only("pid"),
        number("tid", "tid"),
        column("name", "name", Look::Name),
        column("module", "module", Look::Aside),
        column("", "end", Look::Aside),
        json_only("end"),
        column("", "cause", Look::Name),
    ];
    let hidden = ["cause", "lock", "holder_tid", "holder_stack", "holder_stack_end"].map(json_only);
    Sheet {
        shape: Shape::FirstOf(count as usize),
        ..Sheet::new([&shown[..], &hidden].concat(), rows)
    }
}
