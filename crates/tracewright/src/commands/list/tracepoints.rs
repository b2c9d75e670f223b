//! The tracepoints that a point names: ours, LTTng's, and the USDT marks of others.

use super::{Place, marks};
use crate::failure::Failure;
use crate::terminal::{notices, text};
use std::path::Path;
use tracewright_analysis::{Glob, nearest};
use tracewright_binary::{Binary, DebugSearch, LttngTracepoint, Point};

pub fn places(binary: &Binary, glob: &str) -> Result<Vec<Place>, Failure> {
    let all = binary.tracepoints();
    let lttng = binary.lttng_tracepoints(&DebugSearch::default());
    for problem in all.problems.iter().cloned().chain(lttng.as_ref().err().cloned().map(Into::into))
    {
        notices::warnings(&[problem]);
    }
    let mut places = Vec::new();
    for tracepoint in &all.found {
        let event = &tracepoint.event;
        let kind = format!("{:?}", event.kind).to_lowercase();
        let unplaced = tracepoint.uses.is_empty().then_some(None);
        places.extend(tracepoint.uses.iter().copied().map(Some).chain(unplaced).map(|address| {
            Place {
                level: Some(event.level.to_string()),
                variables: event.fields.iter().map(ToString::to_string).collect(),
                ..Place::new(Point::Tracepoint(event.name.clone()), &kind, address)
            }
        }));
    }
    places.extend(lttng.unwrap_or_default().found.into_iter().map(lttng_place));
    // What is wrong with their notes was among the problems above.
    let (usdt, _) = binary.marks();
    places.extend(usdt.iter().filter(|mark| !mark.is_own).map(marks::place));
    let wanted = Glob::from(glob);
    let (matching, others): (Vec<_>, Vec<_>) =
        places.into_iter().partition(|place| wanted.matches(&name(place)));
    if matching.is_empty() {
        return Err(no_match(binary.path(), glob, &others, all.defines_more));
    }
    Ok(matching)
}

/// LTTng's table has neither the addresses of the call sites nor the level, which the provider
/// sets.
fn lttng_place(LttngTracepoint { name, arguments }: LttngTracepoint) -> Place {
    Place {
        variables: arguments.iter().map(|(c_type, name)| format!("{name}: {c_type}")).collect(),
        ..Place::new(Point::Tracepoint(name), "lttng", None)
    }
}

/// Returns the name that a glob is matched with, as in `provider:event`.
fn name(place: &Place) -> String {
    match &place.point {
        Point::Mark { provider: Some(provider), name } => format!("{provider}:{name}"),
        Point::Tracepoint(name) => name.clone(),
        other => other.to_string(),
    }
}

fn no_match(path: &Path, glob: &str, places: &[Place], defines_more: bool) -> Failure {
    let shown = path.display().to_string();
    let mut names: Vec<_> = places.iter().map(name).collect();
    names.dedup();
    if names.is_empty() && defines_more {
        return Failure::new(format!("{shown} makes its tracepoints as it runs"))
            .advise("record it with `-e '*'`; `tracewright report --view events` then names them");
    }
    if names.is_empty() {
        return Failure::new(format!("{shown} has no tracepoints")).advise(
            "the point 'function(\"*\")' lists its functions; for tracepoints, list its libraries one by \
             one, or add some with `tracewright header` or the crate tracewright-events",
        );
    }
    let command = text::command_line(&["tracewright", "list", &shown]);
    let everything =
        format!("`{command}` shows its {}", text::counted(names.len() as u64, "tracepoint"));
    let near = nearest(glob, names.iter().map(String::as_str)).join("`, `");
    Failure::new(format!("`{glob}` matches no tracepoint in {shown}")).advise(if near.is_empty() {
        everything
    } else {
        format!("it has `{near}`; {everything}")
    })
}
