//! The health of a result: in one line, in full, and as JSON.

use crate::terminal::{Terminal, notices, text};
use serde_json::{Value, json};
use tracewright_analysis::{Health, percent};
use tracewright_recording::Recording;

pub fn line(recording: &Recording, health: &Health) -> String {
    let mut parts = Vec::new();
    if recording.info.sample_period.is_some() {
        parts.push(text::counted(health.samples, "sample"));
    }
    if health.samples > 0 {
        let share = percent(health.complete_stacks, health.samples);
        parts.push(format!("{share} with complete stacks"));
    }
    if recording.info.has_tracepoints {
        parts.push(text::counted(health.events.records(), "event"));
    }
    parts.push(format!("{} lost", text::count(health.lost)));
    if health.overwritten > 0 {
        parts.push(format!("{} older ones overwritten", text::count(health.overwritten)));
    }
    parts.join(", ")
}

pub fn in_full(terminal: Terminal, recording: &Recording, health: &Health) -> String {
    let share = |count| format!("{} ({})", text::count(count), percent(count, health.samples));
    let mut facts = vec![
        ("length", text::time(recording.duration())),
        ("ended cleanly", if health.ended_cleanly { "yes" } else { "no" }.into()),
        ("samples", text::count(health.samples)),
        ("complete stacks", share(health.complete_stacks)),
    ];
    for &(end, count) in &health.incomplete_stacks {
        facts.push(("incomplete", format!("{}: {}", share(count), end.reason())));
    }
    facts.push(("by frame pointer", share(health.guessed_stacks)));
    facts.push(("events", text::count(health.events.records())));
    facts.push(("lost", text::count(health.lost)));
    facts.push(("overwritten", text::count(health.overwritten)));
    let lines =
        facts.iter().map(|(label, value)| format!("{label:18}{}\n", terminal.wrap(18, value)));
    lines.collect::<String>() + &notices::format_warnings(terminal, &health.warnings)
}

pub fn to_json(health: &Health) -> Value {
    let incomplete = health.incomplete_stacks.iter();
    let incomplete =
        incomplete.map(|(end, count)| json!({"stack_end": end.reason(), "samples": count}));
    json!({
        "samples": health.samples,
        "complete_stacks": health.complete_stacks,
        "incomplete_stacks": incomplete.collect::<Value>(),
        "guessed_stacks": health.guessed_stacks,
        "events": health.events.records(),
        "lost": health.lost,
        "overwritten": health.overwritten,
        "ended_cleanly": health.ended_cleanly,
        "warnings": health.warnings,
    })
}
