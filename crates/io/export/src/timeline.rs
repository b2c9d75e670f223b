//! The pass that gives an exporter the selected records, with each span and call as one piece.

use crate::fields::{self, Fields};
use std::io;
use tracewright_analysis::{Health, Seen, Selection, Slice, Slices};
use tracewright_recording::{Body, Recording, StackId};
use tracewright_schema::{EventKind, EventType};

#[derive(Default)]
pub struct Entry<'a> {
    /// With a call's result, as `return`.
    pub fields: Fields<'a>,
    pub stack: Option<StackId>,
}

pub trait Exporter<'a> {
    /// Every record, selected or not.
    fn note(&mut self, _: &Seen) {}

    /// Any but the entries and ends of slices. Losses come whether they are selected or not.
    fn record(&mut self, seen: &Seen) -> io::Result<()>;

    fn slice(&mut self, slice: Slice<Entry<'a>>) -> io::Result<()>;
}

pub fn category(event: &EventType) -> &'static str {
    match event.kind {
        EventKind::Event => "event",
        EventKind::Span => "span",
        EventKind::Call | EventKind::Entry => "call",
    }
}

pub fn export<'a>(
    recording: &'a Recording,
    selection: &Selection,
    exporter: &mut impl Exporter<'a>,
) -> io::Result<Health> {
    let (mut slices, mut ended) = (Slices::new(recording, selection), Vec::new());
    let health = selection.visit(recording, |seen| {
        let event = |event_type| recording.definitions.event_type(event_type);
        let enter = |_: Option<&Entry>| match seen.record.body {
            Body::Event { event_type, values, stack } => {
                Entry { fields: fields::of(event(event_type), values), stack }
            }
            _ => Entry::default(),
        };
        slices.follow(recording, seen, enter, |slice| ended.push(slice));
        for mut slice in ended.drain(..) {
            if let Body::Leave { result, .. } = seen.record.body
                && let Some((field, &word)) =
                    event(slice.event_type).result.as_ref().zip(result.words.first())
            {
                let result = ("return", fields::plain(field, result, word));
                slice.entry.get_or_insert_default().fields.push(result);
            }
            exporter.slice(slice)?;
        }
        exporter.note(seen);
        let is_exported = match seen.record.body {
            Body::Event { event_type, .. } => {
                seen.is_selected
                    && matches!(event(event_type).kind, EventKind::Event | EventKind::Entry)
            }
            Body::Leave { .. } => false,
            Body::Lost { .. } => true,
            _ => seen.is_selected,
        };
        if is_exported { exporter.record(seen) } else { Ok(()) }
    })?;
    slices.finish(recording.duration()).try_for_each(|slice| exporter.slice(slice))?;
    Ok(health)
}
