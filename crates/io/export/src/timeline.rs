//! The pass that gives an exporter the selected records, with each span and call as one piece.

use crate::fields::{self, FieldValue, Fields, OwnKey};
use std::io;
use tracewright_analysis::{Level, Selection, Slice, SliceEnd, Slices, Summary, VisitedRecord};
use tracewright_recording::{Body, Recording, StackId};
use tracewright_schema::EventKind;

/// A number of bytes that exports draw over time, with its name.
type MemoryTrack = (&'static str, fn(&Level) -> u64);

pub const MEMORY_TRACKS: [MemoryTrack; 3] = [
    ("Heap", |level| level.heap),
    ("Own mappings", |level| level.mapped),
    ("Resident", Level::resident),
];

/// What a span or a call had when it was entered.
#[derive(Default)]
pub struct Entry<'a> {
    /// Its fields or arguments. A call's result is added as `return`.
    pub fields: Fields<'a>,
    pub stack: Option<StackId>,
}

impl Entry<'_> {
    /// Says how the slice ended, unless it returned.
    pub fn with_end(mut self, end: SliceEnd) -> Self {
        if end != SliceEnd::Returned {
            let key = OwnKey::End.beside(&self.fields);
            self.fields.push((key, FieldValue::Text(end.name().into())));
        }
        self
    }
}

/// A format that holds records.
pub trait Exporter<'a> {
    /// Takes every record, selected or not.
    fn observe(&mut self, _: &VisitedRecord) -> io::Result<()> {
        Ok(())
    }

    /// Takes each selected record but the entries and ends of slices. Losses come even if they are
    /// not selected.
    fn record(&mut self, seen: &VisitedRecord) -> io::Result<()>;

    /// Takes each selected span and timed call, when it has ended.
    fn slice(&mut self, slice: Slice<Entry<'a>>) -> io::Result<()>;
}

/// Reads the recording into an exporter.
pub fn export<'a>(
    recording: &'a Recording,
    selection: &Selection,
    exporter: &mut impl Exporter<'a>,
) -> io::Result<Summary> {
    let mut slices = Slices::new(recording, selection).with_syscalls(true);
    let mut ended = Vec::new();
    let summary = selection.visit(recording, |seen| {
        let event = |event_type| recording.definitions.event_type(event_type);
        let enter = |_: Option<&Entry>| match seen.record.body {
            Body::Event { event_type, values, stack } => {
                Entry { fields: fields::of(event(event_type), values), stack }
            }
            Body::Syscall(call) => {
                Entry { fields: fields::of_syscall(recording, &call), stack: call.stack }
            }
            _ => Entry::default(),
        };
        slices.follow(recording, seen, enter, |slice| ended.push(slice));
        for mut slice in ended.drain(..) {
            if let Body::Leave { result, .. } = seen.record.body
                && let Some((field, &word)) =
                    event(slice.event_type).result.as_ref().zip(result.words.first())
            {
                let fields = &mut slice.entry.get_or_insert_default().fields;
                fields.push((OwnKey::Return.beside(fields), fields::convert(field, result, word)));
            }
            exporter.slice(slice)?;
        }
        exporter.observe(seen)?;
        let is_exported = match seen.record.body {
            Body::Event { event_type, .. } => {
                seen.is_selected
                    && matches!(event(event_type).kind, EventKind::Event | EventKind::Entry)
            }
            Body::Leave { .. } | Body::Syscall(_) => false,
            Body::Lost { .. } => true,
            _ => seen.is_selected,
        };
        if is_exported { exporter.record(seen) } else { Ok(()) }
    })?;
    slices.finish(recording.duration()).try_for_each(|slice| exporter.slice(slice))?;
    Ok(summary)
}
