//! Appends to a recording.

use crate::chunk::kind;
use crate::event_codec::Shape;
use crate::names::NameEncoder;
use crate::output::Output;
use crate::rotation::LiveProcesses;
use crate::stream::Stream;
use crate::wire::Put;
use crate::{
    Body, CodeBytes, CodeSegment, Definitions, Ending, EventTypeId, Frame, FrameId, Hooked, Info,
    Lock, LockId, Module, ModuleId, Name, Pair, PairId, Record, RecordBatch, RunSource, StackId,
    StackTable, Stacks, Tap, TapMessage, Thread,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use std::fs::File;
use std::io;
use tracewright_diagnostic::Diagnostic;
use tracewright_schema::EventType;
use tracewright_sort::SharedSort;

const MAX_WARNINGS: usize = 10_000;
/// A program may start its children under a new name each.
const MAX_ALIASES: usize = 10_000;
/// Small enough that a chunk stays in the cache until it is written.
const CHUNK_SIZE: usize = 96 << 10;
/// Records of memory point to earlier ones in their chunk, so a larger one takes much less room.
const HEAP_CHUNK_SIZE: usize = 4 << 20;

/// The definitions that are not yet written.
#[derive(Default)]
struct Pending {
    modules: Vec<u8>,
    segments: Vec<u8>,
    event_types: Vec<u8>,
    pairs: Vec<u8>,
    locks: Vec<u8>,
    names: Vec<u8>,
    code: Vec<u8>,
}

/// Writes a recording. A failed write is not reported at once, but by [`Writer::has_failed`] and
/// [`Writer::finish`].
pub struct Writer {
    output: Output,
    chunk_size: usize,
    heap_chunk_size: usize,
    pending: Pending,
    others: Stream,
    samples: Stream,
    events: Stream,
    syscalls: Stream,
    waits: Stream,
    lock_counts: Stream,
    heap: Stream,
    tasks: Stream,
    /// The records that the tap is still to be given.
    tapped: RecordBatch,
    modules: Vec<Module>,
    module_aliases: FxHashSet<(ModuleId, String)>,
    stack_table: StackTable,
    shapes: Vec<Shape>,
    pairs: FxHashMap<Pair, PairId>,
    locks: FxHashMap<Lock, LockId>,
    names: NameEncoder,
    warned: Vec<Diagnostic>,
    /// Only if files are rotated.
    live_processes: Option<LiveProcesses>,
}

impl Writer {
    /// Starts a recording in an empty file.
    pub fn new(file: File) -> io::Result<Self> {
        Output::new(Some(file)).map(Self::with_output)
    }

    /// Gives everything to `tap`, and stores nothing.
    pub fn without_file(tap: Tap) -> io::Result<Self> {
        let mut writer = Self::with_output(Output::new(None)?);
        writer.tap(tap);
        Ok(writer)
    }

    fn with_output(output: Output) -> Self {
        Self {
            output,
            chunk_size: CHUNK_SIZE,
            heap_chunk_size: HEAP_CHUNK_SIZE,
            pending: Pending::default(),
            others: Stream::new(kind::RECORDS),
            samples: Stream::new(kind::SAMPLES),
            events: Stream::new(kind::EVENTS),
            syscalls: Stream::new(kind::EVENTS),
            waits: Stream::new(kind::WAITS),
            lock_counts: Stream::new(kind::TALLIES),
            heap: Stream::new(kind::HEAP),
            tasks: Stream::new(kind::TASKS),
            tapped: RecordBatch::default(),
            modules: Vec::new(),
            module_aliases: FxHashSet::default(),
            stack_table: StackTable::default(),
            shapes: Vec::new(),
            pairs: FxHashMap::default(),
            locks: FxHashMap::default(),
            names: NameEncoder::default(),
            warned: Vec::new(),
            live_processes: None,
        }
    }

    /// Makes this a flight recorder: of samples and events it keeps only the newest `bytes`,
    /// counted before compression, and it writes nothing until a snapshot or the end.
    pub fn keep_newest(&mut self, bytes: usize) {
        self.chunk_size = CHUNK_SIZE.min(bytes / 16).max(1);
        self.heap_chunk_size = self.chunk_size;
        self.output.keep_newest(bytes);
    }

    /// Prepares for [`Writer::rotate`]. It has to be called before anything is written.
    pub fn expect_rotation(&mut self) {
        self.live_processes = Some(LiveProcesses::default());
        self.output.keep_definitions();
    }

    /// Ends the file at `info.start`, and goes on in `next`, which is complete in itself.
    pub fn rotate(&mut self, next: File, info: &Info) -> io::Result<()> {
        self.flush();
        let ending = Ending { time: info.start, source_was_cut: false };
        self.output.rotate_to(next, &ending, &json(info))?;
        // These bypass the tap, which has been given the processes already.
        for record in self.live_processes.iter_mut().flat_map(|live| live.records_at(info.start)) {
            self.others.push(&record, &self.shapes);
        }
        self.flush();
        Ok(())
    }

    /// How many bytes the records in this file take.
    pub fn stored_records(&self) -> u64 {
        self.output.stored_records
    }

    /// Also gives everything to `tap`.
    pub fn tap(&mut self, tap: Tap) {
        self.output.tap = Some(tap);
    }

    /// Tells the tap that every record before `time` has been flushed.
    pub fn mark_watermark(&mut self, time: u64) {
        if let Some(tap) = &mut self.output.tap {
            tap(TapMessage::Watermark(time));
        }
    }

    /// Chooses whether chunks are barely compressed, which helps a recorder that has fallen behind.
    pub fn set_fast_compression(&mut self, compresses_fast: bool) {
        self.output.compresses_fast = compresses_fast;
    }

    /// Writes the facts about the recording, in place of any earlier ones.
    pub fn describe(&mut self, info: &Info) {
        self.output.has_syscalls = info.has_syscalls;
        self.output.write_definitions(kind::INFO, &json(info));
    }

    /// Stores a warning, unless the same one is there already.
    pub fn warn(&mut self, mut warning: Diagnostic) {
        // A program can cause any number of them, and each is kept.
        if self.warned.len() >= MAX_WARNINGS {
            let message = format!("warnings after the first {MAX_WARNINGS} are left out");
            warning = Diagnostic::new(message, "cure those, and record again");
        }
        if !self.warned.contains(&warning) {
            self.output.write_definitions(kind::WARNING, &json(&warning));
            self.warned.push(warning);
        }
    }

    /// Defines a module, without looking for an equal one.
    pub fn add_module(&mut self, module: &Module) -> ModuleId {
        module.encode(&mut self.pending.modules);
        self.modules.push(module.clone());
        ModuleId(self.modules.len() as u32 - 1)
    }

    /// Says where some of a module's code is in its file.
    pub fn add_segment(&mut self, segment: CodeSegment) {
        segment.encode(&mut self.pending.segments);
    }

    /// Notes the last part of a path that the module was started or loaded under.
    pub fn add_module_alias(&mut self, module: ModuleId, path: &str) {
        let name = path.rsplit('/').next().unwrap_or(path);
        if self.modules[module.0 as usize].name() != name
            && self.module_aliases.len() < MAX_ALIASES
            && self.module_aliases.insert((module, name.into()))
        {
            self.names.encode_alias(&mut self.pending.names, module, name);
        }
    }

    /// Defines an event type, without looking for an equal one.
    pub fn add_event_type(&mut self, event_type: &EventType) -> EventTypeId {
        self.pending.event_types.put_bytes(&json(event_type));
        self.shapes.push(Shape::of(event_type));
        EventTypeId(self.shapes.len() as u32 - 1)
    }

    /// Returns the pair's id, and defines it if it is new.
    pub fn intern_pair(&mut self, pair: Pair) -> PairId {
        let next = PairId(self.pairs.len() as u32);
        *self.pairs.entry(pair).or_insert_with(|| {
            pair.encode(&mut self.pending.pairs);
            next
        })
    }

    /// Returns the lock's id, and defines it if it is new.
    pub fn intern_lock(&mut self, lock: Lock) -> LockId {
        let next = LockId(self.locks.len() as u32);
        *self.locks.entry(lock).or_insert_with(|| {
            lock.encode(&mut self.pending.locks);
            next
        })
    }

    /// The modules, frames, stacks and locks so far, as a reader would have them.
    pub fn definitions(&self) -> Definitions {
        fn in_order<K: Copy, V: Ord>(ids: &FxHashMap<K, V>) -> impl Iterator<Item = K> {
            let mut all: Vec<_> = ids.iter().collect();
            all.shared_sort_by_key(|&(_, id)| id);
            all.into_iter().map(|(key, _)| *key)
        }
        let mut stacks = Stacks::default();
        in_order(&self.stack_table.stacks)
            .for_each(|(caller, frame)| _ = stacks.push(caller, frame));
        let frames = in_order(&self.stack_table.frames).map(|(frame, _)| frame).collect();
        let locks = in_order(&self.locks).collect();
        Definitions {
            modules: self.modules.clone(),
            frames,
            stacks,
            locks,
            ..Definitions::default()
        }
    }

    /// Stores which of a module's functions were hooked, in place of any earlier account of it.
    pub fn describe_hooks(&mut self, hooked: &Hooked) {
        self.output.write_definitions(kind::HOOKED, &json(hooked));
    }

    /// Returns the frame's id, and defines it if it is new. Ids count up from zero, so a caller can
    /// tell a new frame by its id.
    pub fn intern_frame(&mut self, frame: Frame) -> FrameId {
        self.intern_frame_version(frame, 0)
    }

    /// The same for a frame whose code may be replaced. Each version gets an id, and a name, of its own.
    pub fn intern_frame_version(&mut self, frame: Frame, version: u64) -> FrameId {
        self.stack_table.intern_frame(frame, version)
    }

    /// The stack that has `frame` on top of `caller`.
    pub fn intern_stack(&mut self, caller: StackId, frame: FrameId) -> StackId {
        self.stack_table.intern_stack(caller, frame)
    }

    /// The frames and the stacks so far.
    pub fn stack_table(&mut self) -> &mut StackTable {
        &mut self.stack_table
    }

    /// Stores the functions at a frame, innermost first.
    pub fn name_frame(&mut self, frame: FrameId, names: &[Name]) {
        self.names.encode(&mut self.pending.names, frame, names);
        self.flush_if_full();
    }

    /// Stores a function's machine code.
    pub fn add_code(&mut self, code: &CodeBytes) {
        code.encode(&mut self.pending.code);
    }

    /// Adds a record. Records may come in any order, though reading is fastest when they are nearly
    /// sorted.
    pub fn record(&mut self, record: &Record) {
        self.record_for_tap(record);
        if self.output.has_file() {
            self.encode(record);
        }
        self.flush_if_full();
    }

    /// Gives the tap a record that is news only while the recording goes on.
    pub fn record_for_tap(&mut self, record: &Record) {
        if self.output.tap.is_some() {
            self.tapped.push(record);
        }
    }

    fn encode(&mut self, record: &Record) {
        let stream = match record.body {
            Body::Sample { .. } => &mut self.samples,
            Body::Event { .. } | Body::Leave { .. } => &mut self.events,
            Body::Syscall(_) => &mut self.syscalls,
            Body::Wait(_) | Body::StateInterval { .. } => &mut self.waits,
            Body::Allocation(_) | Body::Free(_) | Body::Resident { .. } => &mut self.heap,
            Body::Acquired { .. } => &mut self.lock_counts,
            Body::Task(_) => &mut self.tasks,
            _ => {
                self.live_processes.iter_mut().for_each(|live| live.add(record));
                &mut self.others
            }
        };
        stream.push(record, &self.shapes);
    }

    /// Lets `source` write more of a thread's records, straight after one of its events. This is the
    /// path that a busy thread takes. A writer with both a file and a tap does not ask it, and takes the
    /// records one by one.
    #[inline(always)]
    pub fn record_run(&mut self, thread: Thread, source: &mut impl RunSource) {
        let stacks = &mut self.stack_table;
        if self.output.tap.is_none() {
            let types = self.shapes.len();
            self.events.push_run(thread, types, self.chunk_size, |run| source.fill(run, stacks));
        } else if !self.output.has_file() {
            self.tapped.push_run(thread, |run| source.fill(run, stacks));
        }
        self.flush_if_full();
    }

    #[inline]
    fn flush_if_full(&mut self) {
        let records = self.others.size()
            + self.samples.size()
            + self.events.size()
            + self.syscalls.size()
            + self.waits.size()
            + self.tasks.size()
            + self.lock_counts.size();
        if records >= self.chunk_size
            || self.heap.size() >= self.heap_chunk_size
            || self.tapped.is_full()
            || self.stack_table.pending_stacks.len() + self.pending.names.len() >= CHUNK_SIZE
        {
            self.flush();
        }
    }

    /// Puts everything so far in the file. Each chunk comes after those that it refers to.
    pub fn flush(&mut self) {
        let Self { output, pending, stack_table, tapped, .. } = self;
        let define = |output: &mut Output, kind, payload: &mut Vec<u8>| {
            if !payload.is_empty() {
                output.write_definitions(kind, payload);
                payload.clear();
            }
        };
        define(output, kind::MODULES, &mut pending.modules);
        define(output, kind::SEGMENTS, &mut pending.segments);
        define(output, kind::FRAMES, &mut stack_table.pending_frames);
        define(output, kind::STACKS, &mut stack_table.pending_stacks);
        define(output, kind::EVENT_TYPES, &mut pending.event_types);
        define(output, kind::PAIRS, &mut pending.pairs);
        define(output, kind::LOCKS, &mut pending.locks);
        for stream in [
            &mut self.others,
            &mut self.samples,
            &mut self.events,
            &mut self.syscalls,
            &mut self.waits,
            &mut self.lock_counts,
            &mut self.heap,
            &mut self.tasks,
        ] {
            stream.finish(|batch| output.write_records(batch));
        }
        if let Some(tap) = output.tap.as_mut().filter(|_| !tapped.is_empty()) {
            tap(TapMessage::Records(Box::new(tapped.take())));
        }
        define(output, kind::NAMES, &mut pending.names);
        define(output, kind::CODE, &mut pending.code);
    }

    /// Whether a write has failed, after which nothing more is written.
    pub fn has_failed(&self) -> bool {
        self.output.has_failed()
    }

    /// Writes to `out` a whole recording of what there is now.
    pub fn snapshot(&mut self, out: &mut File, ending: &Ending) -> io::Result<()> {
        self.flush();
        self.output.snapshot(out, ending)
    }

    /// Writes what is left and the recording's end, or returns the first failure to write.
    pub fn finish(mut self, ending: &Ending) -> io::Result<()> {
        self.flush();
        self.mark_watermark(u64::MAX);
        self.output.finish(ending)
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain structs always serialise")
}
