//! Appends to a recording.

use crate::chunk::{self, Header, kind};
use crate::names::NameEncoder;
use crate::wire::Put;
use crate::{
    CodeBytes, Ending, Frame, FrameId, Info, Module, ModuleId, Name, Record, StackId, Stacks,
    Thread, Warning, codec,
};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::io::{self, Write};

const CHUNK_TARGET: usize = 256 << 10;
const COMPRESSION_LEVEL: i32 = 1;

/// Records in time order. A record that is earlier than the one before starts another run.
#[derive(Default)]
struct Run {
    bytes: Vec<u8>,
    time: u64,
    thread: Option<Thread>,
}

/// The chunks being filled, in the order in which they refer to each other.
#[derive(Default)]
struct Pending {
    modules: Vec<u8>,
    frames: Vec<u8>,
    stacks: Vec<u8>,
    names: Vec<u8>,
    code: Vec<u8>,
    runs: Vec<u8>,
    times: Option<(u64, u64)>,
}

/// After a failed write nothing more is written, so the file stays readable up to that point.
/// The failure waits in [`Writer::has_failed`] and [`Writer::finish`].
pub struct Writer {
    out: Box<dyn Write + Send>,
    failure: Option<io::Error>,
    compressor: zstd::bulk::Compressor<'static>,
    pending: Pending,
    run: Run,
    modules: u32,
    frames: FxHashMap<Frame, FrameId>,
    stacks: FxHashMap<(StackId, FrameId), StackId>,
    names: NameEncoder,
    warned: Vec<Warning>,
}

impl Writer {
    pub fn new(mut out: impl Write + Send + 'static) -> io::Result<Self> {
        out.write_all(&[&chunk::MAGIC[..], &chunk::FORMAT_VERSION.to_le_bytes()].concat())?;
        Ok(Self {
            out: Box::new(out),
            failure: None,
            compressor: zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?,
            pending: Pending::default(),
            run: Run::default(),
            modules: 0,
            frames: FxHashMap::default(),
            stacks: FxHashMap::default(),
            names: NameEncoder::default(),
            warned: Vec::new(),
        })
    }

    pub fn describe(&mut self, info: &Info) {
        self.write_json(kind::INFO, info);
    }

    pub fn warn(&mut self, warning: Warning) {
        if !self.warned.contains(&warning) {
            self.write_json(kind::WARNING, &warning);
            self.warned.push(warning);
        }
    }

    pub fn add_module(&mut self, module: &Module) -> ModuleId {
        module.encode(&mut self.pending.modules);
        self.modules += 1;
        ModuleId(self.modules - 1)
    }

    /// Ids count up from zero, so a caller can tell a new frame by its id.
    pub fn intern_frame(&mut self, frame: Frame) -> FrameId {
        let next = FrameId(self.frames.len() as u32);
        *self.frames.entry(frame).or_insert_with(|| {
            frame.encode(&mut self.pending.frames);
            next
        })
    }

    /// The stack that has `frame` on top of `caller`.
    pub fn intern_stack(&mut self, caller: StackId, frame: FrameId) -> StackId {
        let next = StackId(StackId::FIRST_WITH_FRAMES.0 + self.stacks.len() as u32);
        *self.stacks.entry((caller, frame)).or_insert_with(|| {
            Stacks::encode(&mut self.pending.stacks, next, caller, frame);
            next
        })
    }

    pub fn name_frame(&mut self, frame: FrameId, names: &[Name]) {
        self.names.encode(&mut self.pending.names, frame, names);
        self.flush_if_full();
    }

    pub fn add_code(&mut self, code: &CodeBytes) {
        code.encode(&mut self.pending.code);
    }

    /// Records may come in any order, though reading is fastest when they are nearly sorted.
    pub fn record(&mut self, record: &Record) {
        if record.time < self.run.time {
            self.end_run();
        }
        let run = &mut self.run;
        run.bytes.put_varint(record.time - run.time);
        run.time = record.time;
        if run.thread.replace(record.thread) != Some(record.thread) {
            codec::put_thread(&mut run.bytes, record.thread);
        }
        codec::put_body(&mut run.bytes, &record.body);
        let (first, last) = self.pending.times.unwrap_or((u64::MAX, 0));
        self.pending.times = Some((first.min(record.time), last.max(record.time)));
        self.flush_if_full();
    }

    fn end_run(&mut self) {
        if !self.run.bytes.is_empty() {
            self.pending.runs.put_bytes(&self.run.bytes);
        }
        self.run.bytes.clear();
        (self.run.time, self.run.thread) = (0, None);
    }

    fn flush_if_full(&mut self) {
        let Pending { stacks, names, runs, .. } = &self.pending;
        if stacks.len() + names.len() + runs.len() + self.run.bytes.len() >= CHUNK_TARGET {
            self.flush();
        }
    }

    /// Puts everything so far in the file.
    pub fn flush(&mut self) {
        self.end_run();
        let mut pending = std::mem::take(&mut self.pending);
        let times = pending.times.take().unwrap_or_default();
        for (kind, payload, times) in [
            (kind::MODULES, &mut pending.modules, (0, 0)),
            (kind::FRAMES, &mut pending.frames, (0, 0)),
            (kind::STACKS, &mut pending.stacks, (0, 0)),
            (kind::RECORDS, &mut pending.runs, times),
            (kind::NAMES, &mut pending.names, (0, 0)),
            (kind::CODE, &mut pending.code, (0, 0)),
        ] {
            if !payload.is_empty() {
                self.write_chunk(kind, payload, times);
                payload.clear();
            }
        }
        self.pending = pending;
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn finish(mut self, ending: &Ending) -> io::Result<()> {
        self.flush();
        self.write_json(kind::END, ending);
        self.failure.map_or_else(|| self.out.flush(), Err)
    }

    fn write_json(&mut self, kind: u16, value: &impl Serialize) {
        let json = serde_json::to_vec(value).expect("plain structs always serialise");
        self.write_chunk(kind, &json, (0, 0));
    }

    fn write_chunk(&mut self, kind: u16, payload: &[u8], times: (u64, u64)) {
        if self.failure.is_none() {
            let written = self.compressor.compress(payload).and_then(|stored| {
                let mut bytes = Header::describing(kind, payload.len(), &stored, times).to_bytes();
                bytes.extend(stored);
                self.out.write_all(&bytes)
            });
            self.failure = written.err();
        }
    }
}
