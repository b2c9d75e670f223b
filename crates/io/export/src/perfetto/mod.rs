//! Perfetto's traces: a track for each thread, with further ones for its sleeps and its lock waits,
//! and one for each async task.

mod interning;
mod messages;
mod wakes;

use crate::fields::{self, FieldValue, OwnKey};
use crate::timeline::{self, Entry, Exporter, MEMORY_TRACKS};
use interning::Interner;
use messages::{Annotation, Packet, PerfSample, Process, Trace, Track, TrackEvent};
use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};
use std::io::{self, Write};
use std::ops::Range;
use tracewright_analysis::{Schedule, Selection, Slice, Summary, Task, TaskTable, VisitedRecord};
use tracewright_recording::{
    Body, LockKind, Record, Recording, StackId, State, TaskId, Thread, Wait, Waker,
};
use tracewright_schema::Number;

/// Identifies one of the trace's tracks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TrackKey {
    /// The track for warnings and losses.
    Health,
    Process(u32),
    Thread(Thread),
    /// A track with this name, below a thread's own.
    Child(Thread, &'static str),
    /// The polls of an async task of the process with this pid.
    Polls(u32, TaskId),
    /// The spans and calls that such a task has begun.
    Spans(u32, TaskId),
    /// A number of bytes with this name, below a process's track.
    Memory(u32, &'static str),
}

struct Writer<'a, W> {
    recording: &'a Recording,
    processes: TaskTable,
    out: W,
    interner: Interner,
    tracks: FxHashMap<TrackKey, u64>,
    last_track: u64,
    last_flow: u64,
    schedule: Schedule,
    /// The polls whose beginnings have been written, and whose ends have not.
    shown_polls: FxHashSet<(Thread, TaskId)>,
}

/// Writes the selected records as a trace.
pub fn write(recording: &Recording, selection: &Selection, out: impl Write) -> io::Result<Summary> {
    let mut writer = Writer {
        recording,
        processes: TaskTable::of(recording),
        out,
        interner: Interner::default(),
        tracks: FxHashMap::default(),
        last_track: 0,
        last_flow: 0,
        schedule: Schedule::default(),
        shown_polls: FxHashSet::default(),
    };
    writer.packet(Packet { sequence_flags: Some(messages::STATE_CLEARED), ..Packet::default() })?;
    let summary = timeline::export(recording, selection, &mut writer)?;
    for (&pid, levels) in &summary.heap.levels {
        for (name, value) in MEMORY_TRACKS {
            let track = Some(writer.track(TrackKey::Memory(pid, name))?);
            for level in levels {
                let event = TrackEvent {
                    track,
                    counter_value: Some(value(level)),
                    ..TrackEvent::default()
                };
                writer.put(level.time, messages::COUNTER, event)?;
            }
        }
    }
    for warning in &summary.warnings {
        let advice = vec![annotation("advice", FieldValue::Text(warning.advice.clone()))];
        let event = writer.event(TrackKey::Health, "warning", &warning.message, advice)?;
        writer.put(0, messages::INSTANT, event)?;
    }
    Ok(summary)
}

fn annotation(name: &str, value: FieldValue) -> Annotation {
    let mut it = Annotation { name: Some(name.into()), ..Annotation::default() };
    match value {
        FieldValue::Number(Number::Signed(value)) => it.signed = Some(value),
        FieldValue::Number(Number::Unsigned(value)) => it.unsigned = Some(value),
        FieldValue::Number(Number::Hex(value) | Number::Pointer(value)) => it.pointer = Some(value),
        FieldValue::Number(Number::Float32(value)) => it.float = Some(value.into()),
        FieldValue::Number(Number::Float64(value)) => it.float = Some(value),
        FieldValue::Number(Number::Bool(value)) => it.boolean = Some(value),
        FieldValue::Text(_) | FieldValue::Null => it.text = Some(value.to_string()),
    }
    it
}

impl<W: Write> Writer<'_, W> {
    fn packet(&mut self, packet: Packet) -> io::Result<()> {
        let sequence_flags = packet.sequence_flags.or(Some(messages::NEEDS_STATE));
        let interned = self.interner.pending.take();
        let packet = Some(Packet { sequence: Some(1), sequence_flags, interned, ..packet });
        self.out.write_all(&Trace { packet }.encode_to_vec())
    }

    /// Gives a track's id, and writes its descriptor if it is new.
    fn track(&mut self, key: TrackKey) -> io::Result<u64> {
        if let Some(&uuid) = self.tracks.get(&key) {
            return Ok(uuid);
        }
        let mut track = Track::default();
        match key {
            TrackKey::Health => track.name = Some("Health of the recording".into()),
            TrackKey::Process(pid) => {
                let process = self.processes.process(pid);
                let name = Some(Task::name_of(process).into());
                let command_line = process.and_then(|it| it.argv.clone()).unwrap_or_default();
                track.process = Some(Process { pid: Some(pid), command_line, name });
            }
            TrackKey::Thread(thread @ Thread { pid, tid }) => {
                self.track(TrackKey::Process(pid))?;
                let name = Some(Task::name_of(self.processes.thread(thread)).into());
                track.thread = Some(messages::Thread { pid: Some(pid), tid: Some(tid), name });
            }
            TrackKey::Child(thread, name) => {
                track.parent = Some(self.track(TrackKey::Thread(thread))?);
                track.name = Some(name.into());
            }
            TrackKey::Polls(pid, task) | TrackKey::Spans(pid, task) => {
                track.parent = Some(self.track(TrackKey::Process(pid))?);
                let what = if matches!(key, TrackKey::Spans(..)) { ": spans" } else { "" };
                track.name = Some(format!("Task {}{what}", task.number));
            }
            TrackKey::Memory(pid, name) => {
                track.parent = Some(self.track(TrackKey::Process(pid))?);
                track.name = Some(name.into());
                track.counter = Some(messages::Counter { unit: Some(messages::UNIT_BYTES) });
            }
        }
        self.last_track += 1;
        track.uuid = Some(self.last_track);
        self.tracks.insert(key, self.last_track);
        self.packet(Packet { track: Some(track), ..Packet::default() }).map(|()| self.last_track)
    }

    fn event(
        &mut self,
        key: TrackKey,
        category: &str,
        name: &str,
        annotations: Vec<Annotation>,
    ) -> io::Result<TrackEvent> {
        let track = Some(self.track(key)?);
        let name = Some(self.interner.event_name(name));
        Ok(TrackEvent {
            annotations,
            name,
            track,
            category: Some(category.into()),
            ..TrackEvent::default()
        })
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
        let stack = stack?;
        let Recording { definitions, names, .. } = self.recording;
        let missing = definitions.stacks.end(stack).placeholder_name();
        let functions =
            self.recording.locations(stack).map(|(_, at)| names.function_name(at.function));
        let functions: Vec<_> = functions.chain(missing.as_deref()).collect();
        Some(annotation(name, FieldValue::Text(functions.join("\n"))))
    }

    fn annotations(&self, Entry { fields, stack }: Entry) -> Vec<Annotation> {
        let stack = self.stack(OwnKey::Stack.beside(&fields), stack);
        fields.into_iter().map(|(name, value)| annotation(name, value)).chain(stack).collect()
    }

    fn wait(&mut self, thread: Thread, wait: Wait, kind: LockKind) -> io::Result<TrackEvent> {
        let holder = wait.blame().next().map(|(holder, _)| holder);
        let annotations = [
            Some(annotation("kind", FieldValue::Text(kind.name().into()))),
            Some(annotation("outcome", FieldValue::Text(wait.end.name().into()))),
            self.stack("stack", Some(wait.stack)),
            holder.map(|it| {
                annotation("holder_tid", FieldValue::Number(Number::Unsigned(it.tid.into())))
            }),
            self.stack("holder_stack", holder.and_then(|it| it.stack)),
        ];
        let category = if kind.is_contention() { "contention" } else { "wait" };
        let key = TrackKey::Child(thread, "Locks");
        let name = self.recording.lock_name(wait.lock);
        self.event(key, category, &name, annotations.into_iter().flatten().collect())
    }
}

impl<'a, W: Write> Exporter<'a> for Writer<'a, W> {
    fn observe(&mut self, seen: &VisitedRecord) -> io::Result<()> {
        if self.recording.info.has_tasks { self.follow_task(seen) } else { Ok(()) }
    }

    fn record(&mut self, seen: &VisitedRecord) -> io::Result<()> {
        let Record { time, thread, .. } = *seen.record;
        match seen.record.body {
            // Perfetto would add these to the samples of CPU time.
            Body::Sample { stack, weight: 0, counted: Some(counted) } => {
                let fields = vec![("weight", FieldValue::Number(Number::Unsigned(counted.count)))];
                let annotations = self.annotations(Entry { fields, stack: Some(stack) });
                let name = self.recording.info.counter_name(counted.counter);
                let key = TrackKey::Child(thread, "Counters");
                let event = self.event(key, "sample", name, annotations)?;
                self.put(time, messages::INSTANT, event)
            }
            Body::Sample { stack, .. } => {
                self.track(TrackKey::Thread(thread))?;
                let callstack = Some(self.interner.callstack(self.recording, stack));
                let sample =
                    Some(PerfSample { pid: Some(thread.pid), tid: Some(thread.tid), callstack });
                self.packet(Packet { timestamp: Some(time), sample, ..Packet::default() })
            }
            Body::Event { event_type, values, stack } => {
                let event = self.recording.definitions.event_type(event_type);
                let annotations =
                    self.annotations(Entry { fields: fields::of(event, values), stack });
                let event = self.event(
                    TrackKey::Thread(thread),
                    event.kind.category(),
                    &event.name,
                    annotations,
                )?;
                self.put(time, messages::INSTANT, event)
            }
            Body::StateInterval {
                state: state @ (State::Sleeping | State::Preempted),
                duration,
                stack,
                waker,
            } => {
                // A sleep that the selection has cut short does not end at its wake-up.
                if let Some(waker) =
                    waker.and_then(Waker::thread).filter(|_| time == seen.original.time)
                {
                    self.wake_up(seen.record, waker)?;
                }
                let woken_by =
                    waker.map(|it| annotation("woken_by", FieldValue::Text(it.name().into())));
                let annotations =
                    self.stack("stack", Some(stack)).into_iter().chain(woken_by).collect();
                let key = TrackKey::Child(thread, "Off CPU");
                let event = self.event(key, state.name(), state.name(), annotations)?;
                self.put_slice(time.saturating_sub(duration)..time, event)
            }
            Body::Wait(wait) => {
                let event = self.wait(thread, wait, seen.kind_of_wait(self.recording, &wait))?;
                self.put_slice(time.saturating_sub(wait.duration)..time, event)
            }
            Body::Lost { count, source, .. } => {
                let count = vec![annotation("count", FieldValue::Number(Number::Unsigned(count)))];
                let event = self.event(
                    TrackKey::Health,
                    "lost",
                    &format!("lost {}", source.name()),
                    count,
                )?;
                self.put(time, messages::INSTANT, event)
            }
            _ => Ok(()),
        }
    }

    fn slice(&mut self, slice: Slice<Entry<'a>>) -> io::Result<()> {
        let times = slice.start..slice.end_time();
        let event = self.recording.definitions.event_type(slice.event_type);
        let annotations = self.annotations(slice.entry.unwrap_or_default().with_end(slice.end));
        let mut key = TrackKey::Thread(slice.thread);
        if let Some(task) = slice.task {
            key = TrackKey::Spans(slice.thread.pid, task);
        } else if !slice.is_nested {
            // An end closes whatever is innermost on its track, so this needs a track of its own.
            key = TrackKey::Child(slice.thread, "Overlapping");
            self.tracks.remove(&key);
        }
        let event = self.event(key, event.kind.category(), &event.name, annotations)?;
        self.put_slice(times, event)
    }
}
