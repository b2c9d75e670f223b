//! Exports a recording as a folder with a metadata file and one stream.

mod builtin;
mod clock;
mod fields;
mod folder;
mod identifiers;
mod metadata;
mod stream;
mod text;

use builtin::Builtin;
use clock::Clock;
use std::io::{self, Write};
use std::path::Path;
use stream::{EventContext, Stream};
use tracewright_privacy::Draft;
use tracewright_recording::{Body, EventTypeId, LockKind, LossSource, Record, Recording};
use tracewright_schema::{FieldKind, Values};

/// Exports a recording as a CTF trace. It holds one packet in memory, however long the recording
/// is.
pub struct CtfWriter<'r> {
    recording: &'r Recording,
    clock: Clock,
    stream: Stream,
    drafts: [Draft; 2],
}

impl<'r> CtfWriter<'r> {
    /// Starts an export into `directory`. It refuses a folder that holds anything but an earlier
    /// export.
    pub fn create(directory: &Path, recording: &'r Recording) -> io::Result<Self> {
        let clock = Clock::of(&recording.info);
        let [(metadata_draft, mut metadata), (stream_draft, stream)] = folder::create(directory)?;
        metadata.write_all(metadata::describe(recording, clock).as_bytes())?;
        let stream = Stream::new(stream, clock.reading(0));
        Ok(Self { recording, clock, stream, drafts: [metadata_draft, stream_draft] })
    }

    /// Writes one record. Records must come in time order. `comm` is the thread's name, or `None`
    /// if that is not known.
    /// `wait_kind` says what a wait was for, where its stack may no longer show that.
    pub fn write(
        &mut self,
        record: &Record,
        comm: Option<&str>,
        wait_kind: Option<LockKind>,
    ) -> io::Result<()> {
        let time = self.clock.reading(record.time);
        let context = EventContext { time, thread: record.thread, comm: comm.unwrap_or_default() };
        match record.body {
            Body::Event { event_type, values, stack } => {
                self.write_event(&context, event_type, values);
                if let Some(stack) = stack {
                    self.stream.event(Builtin::Stack as u32, &context);
                    self.stream.put_stack(self.recording, stack);
                }
            }
            Body::Leave { event_type, duration, unwound, result } => {
                let out = self.stream.event(exit_id(event_type), &context);
                out.extend(duration.to_le_bytes());
                out.push(unwound.into());
                let declared = self.recording.definitions.event_type(event_type).result.as_slice();
                let is_known = !result.words.is_empty();
                fields::put(
                    out,
                    declared,
                    if is_known { result } else { Values { words: &[0], data: &[] } },
                );
                for field in declared.iter().filter(|_| !is_known) {
                    text::put(self.stream.event(Builtin::Null as u32, &context), &field.name);
                }
            }
            Body::Lost { count, source: LossSource::Events, .. } => {
                // Readers place a loss between the ends of two packets.
                self.stream.end_packet(time)?;
                self.stream.count_discarded(count);
                builtin::write(&mut self.stream, &context, self.recording, &record.body);
                self.stream.end_packet(time)?;
            }
            Body::Wait(wait) => {
                let kind = wait_kind.unwrap_or_else(|| self.recording.kind_of_wait(&wait));
                builtin::write_wait(&mut self.stream, &context, self.recording, &wait, kind);
            }
            _ => builtin::write(&mut self.stream, &context, self.recording, &record.body),
        }
        if self.stream.is_packet_full() { self.stream.end_packet(time) } else { Ok(()) }
    }

    /// A value that is cut or null is marked by a separate event after this one, so that the event
    /// keeps exactly its own fields.
    fn write_event(&mut self, context: &EventContext, event_type: EventTypeId, values: Values) {
        let declared = self.recording.definitions.event_type(event_type).own_fields();
        let values =
            Values { words: &values.words[values.words.len() - declared.len()..], ..values };
        fields::put(self.stream.event(entry_id(event_type), context), declared, values);
        for (field, &word) in declared.iter().zip(values.words) {
            let mark = match field.kind {
                FieldKind::Scalar(_) => continue,
                _ if Values::is_cut(field, word) => Builtin::Cut,
                FieldKind::Bytes | FieldKind::Array(_) if values.bytes(word).is_none() => {
                    Builtin::Null
                }
                _ => continue,
            };
            text::put(self.stream.event(mark as u32, context), &field.name);
        }
    }

    /// Writes the last packet, and puts the files in place. An earlier export lasts until then.
    pub fn finish(mut self) -> io::Result<()> {
        self.stream.end_packet(self.clock.reading(self.recording.duration()))?;
        self.drafts.into_iter().try_for_each(Draft::publish)
    }
}

fn entry_id(event_type: EventTypeId) -> u32 {
    Builtin::ALL.len() as u32 + 2 * event_type.0
}

fn exit_id(event_type: EventTypeId) -> u32 {
    entry_id(event_type) + 1
}
