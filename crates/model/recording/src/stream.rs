//! A chunk of records that is being filled.

use crate::event_codec::{self, EncodedRun, Predictions, Shape};
use crate::heap_codec::HeapEncoder;
use crate::syscall_codec::PreviousSyscalls;
use crate::wire::{Put, ROOM_SIZE, Room, RoomBytes};
use crate::{Body, EventTypeId, Record, SyscallEnd, Thread, codec};

/// A finished chunk of records.
#[derive(Clone)]
pub struct Batch {
    pub kind: u16,
    pub runs: Vec<u8>,
    pub times: (u64, u64),
    pub records: u64,
    /// For each event type, its records and how many of them left a span.
    pub events: Vec<(u64, u64)>,
}

pub struct Stream {
    batch: Batch,
    /// Records in time order. A record that is earlier than the one before starts another run.
    run: Vec<u8>,
    time: u64,
    thread: Option<Thread>,
    predictions: Predictions,
    syscalls: PreviousSyscalls,
    heap: HeapEncoder,
    /// A run is encoded here, where there is no capacity to check, and then appended whole.
    room: Box<RoomBytes>,
}

impl Batch {
    fn new(kind: u16) -> Self {
        Self { kind, runs: Vec::new(), times: (u64::MAX, 0), records: 0, events: Vec::new() }
    }

    #[inline]
    fn count(&mut self, event_type: EventTypeId) -> &mut (u64, u64) {
        let index = event_type.0 as usize;
        if index >= self.events.len() {
            self.events.resize(index + 1, (0, 0));
        }
        &mut self.events[index]
    }
}

impl Stream {
    pub fn new(kind: u16) -> Self {
        Self {
            batch: Batch::new(kind),
            run: Vec::new(),
            time: 0,
            thread: None,
            predictions: Predictions::default(),
            syscalls: PreviousSyscalls::default(),
            heap: HeapEncoder::default(),
            room: Box::new([0; _]),
        }
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.batch.runs.len() + self.run.len()
    }

    pub fn push(&mut self, &Record { time, thread, body }: &Record, shapes: &[Shape]) {
        if time < self.time {
            self.end_run();
        }
        self.run.put_varint(time - self.time);
        self.time = time;
        if self.thread.replace(thread) != Some(thread) {
            codec::put_thread(&mut self.run, thread);
        }
        self.batch.times.0 = self.batch.times.0.min(time);
        self.batch.records += 1;
        match body {
            Body::Event { event_type, values, stack } => {
                let shape = (event_type, &shapes[event_type.0 as usize]);
                event_codec::put_event(&mut self.run, &mut self.predictions, shape, values, stack);
                self.batch.count(event_type).0 += 1;
            }
            Body::Leave { event_type, duration, unwound, result } => {
                let shape = (event_type, &shapes[event_type.0 as usize]);
                event_codec::put_leave(&mut self.run, shape, duration, unwound, result);
                let (records, leaves) = self.batch.count(event_type);
                *records += 1;
                *leaves += 1;
            }
            Body::Syscall(call) => {
                self.syscalls.encode(&mut self.run, &call);
                self.batch.count(call.event_type).0 += u64::from(call.end != SyscallEnd::Blocked);
            }
            Body::Allocation(_) | Body::Free(_) | Body::Resident { .. } => {
                self.heap.encode(&mut self.run, &body)
            }
            _ => codec::put_body(&mut self.run, &body),
        }
    }

    /// Lets `fill` add records, up to about `limit` bytes in the chunk. There is no room for them unless
    /// the previous record was on that thread.
    #[inline(always)]
    pub fn push_run(
        &mut self,
        thread: Thread,
        types: usize,
        limit: usize,
        fill: impl for<'run> FnOnce(EncodedRun<'run>) -> EncodedRun<'run>,
    ) {
        let room = if self.thread == Some(thread) { ROOM_SIZE } else { 0 };
        let limit = room.min(limit.saturating_sub(self.size()));
        self.batch.events.resize(types, (0, 0));
        let run = fill(EncodedRun {
            out: Room { bytes: &mut self.room, used: 0, limit },
            predictions: &mut self.predictions,
            counts: &mut self.batch.events,
            time: self.time,
            records: 0,
        });
        self.run.extend_from_slice(&run.out.bytes[..run.out.used]);
        self.time = run.time;
        self.batch.records += run.records;
    }

    fn end_run(&mut self) {
        if !self.run.is_empty() {
            self.batch.runs.put_bytes(&self.run);
            self.batch.times.1 = self.batch.times.1.max(self.time);
            self.run.clear();
            self.time = 0;
            self.thread = None;
            self.predictions = Predictions::default();
            self.syscalls = PreviousSyscalls::default();
            self.heap.end_run();
        }
    }

    /// Lends out the chunk, if it has any records, and starts the next in the same memory.
    pub fn finish(&mut self, write: impl FnOnce(&Batch)) {
        self.end_run();
        if self.batch.records > 0 {
            write(&self.batch);
            let mut runs = std::mem::take(&mut self.batch.runs);
            runs.clear();
            self.batch = Batch { runs, ..Batch::new(self.batch.kind) };
        }
    }
}
