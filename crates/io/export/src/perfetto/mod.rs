//! Perfetto's traces: a track for each thread, with further ones for its sleeps and its lock waits.

mod interning;
mod messages;

use crate::cast::{self, Cast};
use crate::fields::{self, Plain};
use crate::timeline::{self, Entry, Exporter, category};
use interning::Interner;
use messages::{Annotation, Packet, PerfSample, Process, Trace, Track, TrackEvent};
use prost::Message;
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use std::ops::Range;
use tracewright_analysis::{Health, Seen, Selection, Slice, SliceEnd};
use tracewright_recording::{Body, Recording, StackId, State, Thread, Wait};
use tracewright_schema::Number;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Row {
    Health,
    Process(u32),
    Thread(Thread),
    Beneath(Thread, &'static str),
}

struct Writer<'a, W> {
    recording: &'a Recording,
    cast: Cast,
    out: W,
    interner: Interner,
    tracks: FxHashMap<Row, u64>,
    last_track: u64,
}

pub fn write(recording: &Recording, selection: &Selection, out: impl Write) -> io::Result<Health> {
    let (cast, (interner, tracks, last_track)) = (Cast::of(recording), <_>::default());
    let mut writer = Writer { recording, cast, out, interner, tracks, last_track };
    writer.packet(Packet { sequence_flags: Some(messages::STATE_CLEARED), ..Packet::default() })?;
    let health = timeline::export(recording, selection, &mut writer)?;
    for warning in &health.warnings {
        let advice = vec![annotation("advice", Plain::Text(warning.advice.clone()))];
        let event = writer.event(Row::Health, "warning", &warning.message, advice)?;
        writer.put(0, messages::INSTANT, event)?;
    }
    Ok(health)
}

fn annotation(name: &str, value: Plain) -> Annotation {
    let mut it = Annotation { name: Some(name.into()), ..Annotation::default() };
    match value {
        Plain::Number(Number::Signed(value)) => it.signed = Some(value),
        Plain::Number(Number::Unsigned(value)) => it.unsigned = Some(value),
        Plain::Number(Number::Hex(value) | Number::Pointer(value)) => it.pointer = Some(value),
        Plain::Number(Number::Float32(value)) => it.float = Some(value.into()),
        Plain::Number(Number::Float64(value)) => it.float = Some(value),
        Plain::Number(Number::Bool(value)) => it.boolean = Some(value),
        Plain::Text(_) | Plain::Null => it.text = Some(value.to_string()),
    }
    it
}

impl<W: Write> Writer<'_, W> {
    fn packet(&mut self, packet: Packet) -> io::Result<()> {
        let sequence_flags = packet.sequence_flags.or(Some(messages::NEEDS_STATE));
        let interned = self.interner.fresh.take();
        let packet = Some(Packet { sequence: Some(1), sequence_flags, interned, ..packet });
        self.out.write_all(&Trace { packet }.encode_to_vec())
    }

    fn track(&mut self, row: Row) -> io::Result<u64> {
        if let Some(&uuid) = self.tracks.get(&row) {
            return Ok(uuid);
        }
        let mut track = Track::default();
        match row {
            Row::Health => track.name = Some("Health of the recording".into()),
            Row::Process(pid) => {
                let life = self.cast.process(pid);
                let (name, command_line) =
                    (Some(cast::name(life).into()), life.argv.clone().unwrap_or_default());
                track.process = Some(Process { pid: Some(pid), command_line, name });
            }
            Row::Thread(thread @ Thread { pid, tid }) => {
                self.track(Row::Process(pid))?;
                let name = Some(cast::name(self.cast.thread(thread)).into());
                track.thread = Some(messages::Thread { pid: Some(pid), tid: Some(tid), name });
            }
            Row::Beneath(thread, name) => {
                (track.parent, track.name) =
                    (Some(self.track(Row::Thread(thread))?), Some(name.into()));
            }
        }
        self.last_track += 1;
        track.uuid = Some(self.last_track);
        self.tracks.insert(row, self.last_track);
        self.packet(Packet { track: Some(track), ..Packet::default() }).map(|()| self.last_track)
    }

    fn event(
        &mut self,
        row: Row,
        category: &str,
        name: &str,
        annotations: Vec<Annotation>,
    ) -> io::Result<TrackEvent> {
        let (track, name) = (Some(self.track(row)?), Some(self.interner.event_name(name)));
        Ok(TrackEvent { annotations, kind: None, name, track, category: Some(category.into()) })
    }

    fn put(&mut self, time: u64, kind: u32, event: TrackEvent) -> io::Result<()> {
        let event = Some(TrackEvent { kind: Some(kind), ..event });
        self.packet(Packet { timestamp: Some(time), event, ..Packet::default() })
    }

    fn put_slice(&mut self, times: Range<u64>, event: TrackEvent) -> io::Result<()> {
        let end = TrackEvent { track: event.track, ..TrackEvent::default() };
        self.put(times.start, messages::SLICE_BEGIN, event)?;
        self.put(times.end, messages::SLICE_END, end)
    }

    fn stack(&self, name: &str, stack: Option<StackId>) -> Option<Annotation> {
        let (Recording { definitions, names, .. }, stack) = (self.recording, stack?);
        let missing = definitions.stacks.end(stack).stand_in();
        let functions =
            self.recording.locations(stack).map(|(_, at)| names.function_name(at.function));
        let functions: Vec<_> = functions.chain(missing.as_deref()).collect();
        Some(annotation(name, Plain::Text(functions.join("\n"))))
    }

    fn annotations(&self, Entry { fields, stack }: Entry) -> Vec<Annotation> {
        let fields = fields.into_iter().map(|(name, value)| annotation(name, value));
        fields.chain(self.stack("stack", stack)).collect()
    }

    fn wait(&mut self, thread: Thread, wait: Wait) -> io::Result<TrackEvent> {
        let (kind, holder) =
            (self.recording.kind_of_wait(&wait), wait.blame().next().map(|it| it.0));
        let annotations = [
            Some(annotation("kind", Plain::Text(kind.name().into()))),
            Some(annotation("outcome", Plain::Text(wait.end.name().into()))),
            self.stack("stack", Some(wait.stack)),
            holder
                .map(|it| annotation("holder_tid", Plain::Number(Number::Unsigned(it.tid.into())))),
            self.stack("holder_stack", holder.and_then(|it| it.stack)),
        ];
        let category = if kind.is_contention() { "contention" } else { "wait" };
        let (row, name) = (Row::Beneath(thread, "Locks"), self.recording.lock_name(wait.lock));
        self.event(row, category, &name, annotations.into_iter().flatten().collect())
    }
}

impl<'a, W: Write> Exporter<'a> for Writer<'a, W> {
    fn record(&mut self, seen: &Seen) -> io::Result<()> {
        let (time, thread) = (seen.record.time, seen.record.thread);
        match seen.record.body {
            Body::Sample { stack, .. } => {
                self.track(Row::Thread(thread))?;
                let callstack = Some(self.interner.callstack(self.recording, stack));
                let sample =
                    Some(PerfSample { pid: Some(thread.pid), tid: Some(thread.tid), callstack });
                self.packet(Packet { timestamp: Some(time), sample, ..Packet::default() })
            }
            Body::Event { event_type, values, stack } => {
                let event = self.recording.definitions.event_type(event_type);
                let annotations =
                    self.annotations(Entry { fields: fields::of(event, values), stack });
                let event =
                    self.event(Row::Thread(thread), category(event), &event.name, annotations)?;
                self.put(time, messages::INSTANT, event)
            }
            Body::Stretch {
                state: state @ (State::Sleeping | State::Preempted),
                duration,
                stack,
            } => {
                let annotations = self.stack("stack", Some(stack)).into_iter().collect();
                let row = Row::Beneath(thread, "Off CPU");
                let event = self.event(row, state.name(), state.name(), annotations)?;
                self.put_slice(time.saturating_sub(duration)..time, event)
            }
            Body::Wait(wait) => {
                let event = self.wait(thread, wait)?;
                self.put_slice(time.saturating_sub(wait.duration)..time, event)
            }
            Body::Lost { count, source } => {
                let count = vec![annotation("count", Plain::Number(Number::Unsigned(count)))];
                let event =
                    self.event(Row::Health, "lost", &format!("lost {}", source.name()), count)?;
                self.put(time, messages::INSTANT, event)
            }
            _ => Ok(()),
        }
    }

    fn slice(&mut self, slice: Slice<Entry<'a>>) -> io::Result<()> {
        let (times, event) = (
            slice.start..slice.end_time(),
            self.recording.definitions.event_type(slice.event_type),
        );
        let mut annotations = self.annotations(slice.entry.unwrap_or_default());
        if slice.end != SliceEnd::Returned {
            annotations.push(annotation("end", Plain::Text(slice.end.name().into())));
        }
        let mut row = Row::Thread(slice.thread);
        if !slice.is_nested {
            // An end closes whatever is innermost on its track, so this needs a track of its own.
            row = Row::Beneath(slice.thread, "Overlapping");
            self.tracks.remove(&row);
        }
        let event = self.event(row, category(event), &event.name, annotations)?;
        self.put_slice(times, event)
    }
}
