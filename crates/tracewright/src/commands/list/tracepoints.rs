//! The tracepoints that a point names: ours, and LTTng's.

use super::Place;
use crate::failure::Failure;
use crate::terminal::{notices, text};
use std::path::Path;
use tracewright_analysis::{Glob, nearest};
use tracewright_binary::{Binary, DebugSearch, LttngTracepoint, Point};
use tracewright_recording::Warning;

pub fn places(binary: &Binary, glob: &str) -> Result<Vec<Place>, Failure> {
    let all = binary.tracepoints();
    let lttng = binary.lttng_tracepoints(&DebugSearch::default());
    for problem in all.problems.iter().cloned().chain(lttng.as_ref().err().cloned().map(Into::into))
    {
        notices::warnings(&[Warning::new(problem.message, problem.advice)]);
    }
    let mut places = Vec::new();
    for tracepoint in &all.found {
        let event = &tracepoint.event;
        let unplaced = tracepoint.uses.is_empty().then_some(None);
        places.extend(tracepoint.uses.iter().copied().map(Some).chain(unplaced).map(|address| {
            Place {
                point: Point::Tracepoint(event.name.clone()),
                kind: format!("{:?}", event.kind).to_lowercase(),
                level: Some(event.level.to_string()),
                address,
                variables: event.fields.iter().map(ToString::to_string).collect(),
            }
        }));
    }
    places.extend(lttng.unwrap_or_default().found.into_iter().map(lttng_place));
    let wanted = Glob::from(glob);
    let (matching, others): (Vec<_>, Vec<_>) =
        places.into_iter().partition(|place| wanted.matches(place.name()));
    if matching.is_empty() {
        return Err(no_match(binary.path(), glob, &others, all.defines_more));
    }
    Ok(matching)
}

/// The table says nothing of where the call sites are, and the level is the provider's to say.
fn lttng_place(LttngTracepoint { name, arguments }: LttngTracepoint) -> Place {
    Place {
        point: Point::Tracepoint(name),
        kind: "lttng".into(),
        level: None,
        address: None,
        variables: arguments.iter().map(|(c_type, name)| format!("{name}: {c_type}")).collect(),
    }
}

fn no_match(path: &Path, glob: &str, places: &[Place], defines_more: bool) -> Failure {
    let shown = path.display().to_string();
    let mut names: Vec<_> = places.iter().map(Place::name).collect();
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
    let near = nearest(glob, names.into_iter()).join("`, `");
    Failure::new(format!("`{glob}` matches no tracepoint in {shown}")).advise(if near.is_empty() {
        everything
    } else {
        format!("it has `{near}`; {everything}")
    })
}
