//! Reads a file's records in time order. Only the chunks that span the current moment are in memory.

use crate::event_codec::{EventDecoder, PlainCalls};
use crate::heap_codec::{EXTENDED, PlainBlocks};
use crate::merge::{Merge, Run, RunKey};
use crate::reader::StoredChunk;
use crate::wire::{Decoded, Input, Malformed};
use crate::{Record, Recording, Thread, codec};
use std::ops::Range;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use tracewright_diagnostic::Diagnostic;

/// Another thread decompresses this many chunks before they are needed.
const CHUNKS_AHEAD: usize = 4;
/// The most memory that the chunks which span one moment may take.
const MAX_MERGE_BYTES: usize = 1 << 30;
/// About what a [`Cursor`] takes once it has its predictions. Its run may be only three bytes.
const CURSOR_SIZE: usize = 640;

/// What a visitor of [`Recording::visit_steps`] is given next.
pub enum Step<'a, 'input> {
    /// The next record in time order.
    Record(&'a Record<'a>),
    /// A chance to take the next few more quickly. They are on the last record's thread.
    Calls(PlainCalls<'a, 'input>),
    /// The same, for allocations and frees.
    Blocks(PlainBlocks<'a, 'input>),
}

impl<'a> Step<'a, '_> {
    /// The record, or `None` for an offer. What is not taken comes as records.
    #[inline(always)]
    pub fn record(self) -> Option<&'a Record<'a>> {
        if let Self::Record(record) = self { Some(record) } else { None }
    }
}

/// A position in one run of records.
struct Cursor {
    /// The time of the next record, which has already been read.
    time: u64,
    /// Where its chunk comes among the others.
    position: u64,
    rest: Range<usize>,
    payload: Rc<Vec<u8>>,
    thread: Thread,
    events: EventDecoder,
}

impl Run for Cursor {
    fn key(&self) -> RunKey {
        RunKey { time: self.time, batch: self.position, end: self.rest.end }
    }
}

impl Cursor {
    /// Gives out the next record and those after it that come before `horizon`, and says whether
    /// the run has more.
    fn advance<E>(
        &mut self,
        recording: &Recording,
        horizon: u64,
        visitor: &mut impl FnMut(Step) -> Result<(), E>,
    ) -> Result<Decoded<bool>, E> {
        let mut input = Input(&self.payload[self.rest.clone()]);
        loop {
            let defined = &recording.definitions;
            let body = match codec::body(&mut input, &mut self.thread, defined, &mut self.events) {
                Ok(body) => body,
                Err(cause) => return Ok(Err(cause)),
            };
            let time = self.time.saturating_sub(recording.info.start);
            visitor(Step::Record(&Record { time, thread: self.thread, body }))?;
            if input.is_empty() {
                return Ok(Ok(false));
            }
            match input.varint() {
                Ok(delta) => self.time = self.time.saturating_add(delta),
                Err(cause) => return Ok(Err(cause)),
            }
            if recording.info.times_calls && !recording.info.has_arguments {
                let time = &mut self.time;
                let events = &mut self.events;
                let start = recording.info.start;
                visitor(Step::Calls(PlainCalls {
                    input: &mut input,
                    time,
                    horizon,
                    events,
                    start,
                }))?;
            }
            if let Some(decoder) = &mut self.events.heap
                && input.0.first() == Some(&(EXTENDED as u8))
            {
                let mut outcome = Ok(());
                visitor(Step::Blocks(PlainBlocks {
                    input: &mut input,
                    time: &mut self.time,
                    horizon,
                    decoder,
                    recording,
                    outcome: &mut outcome,
                }))?;
                if outcome.is_err() || input.is_empty() {
                    return Ok(outcome.map(|()| false));
                }
            }
            if self.time >= horizon {
                self.rest.start = self.rest.end - input.0.len();
                return Ok(Ok(true));
            }
        }
    }
}

struct OpenChunks {
    cursors: Merge<Cursor>,
    /// The size of the chunks that the cursors are in.
    payload_bytes: usize,
    /// Takes memory back for later chunks. New blocks of such sizes would fragment the heap.
    emptied: mpsc::SyncSender<Vec<u8>>,
}

impl OpenChunks {
    fn check_room_for(&self, payload: &[u8]) -> Decoded<()> {
        let mut input = Input(payload);
        let runs = self.cursors.len() + std::iter::from_fn(|| input.bytes().ok()).count();
        let held = runs.saturating_mul(CURSOR_SIZE).saturating_add(self.payload_bytes);
        if held.saturating_add(payload.len()) > MAX_MERGE_BYTES {
            return Err(Malformed("the chunks that span one moment are over the limit of 1 GiB"));
        }
        Ok(())
    }

    fn add_chunk(&mut self, position: u64, payload: Vec<u8>) -> Decoded<()> {
        let payload = Rc::new(payload);
        let mut input = Input(&payload);
        while !input.is_empty() {
            let mut run = Input(input.bytes()?);
            let time = run.varint()?;
            let end = payload.len() - input.0.len();
            if Rc::strong_count(&payload) == 1 {
                self.payload_bytes += payload.len();
            }
            let rest = end - run.0.len()..end;
            let payload = payload.clone();
            let thread = Thread::default();
            let events = EventDecoder::default();
            self.cursors.push(Cursor { time, position, rest, payload, thread, events });
        }
        Ok(())
    }

    /// Gives out the records before `horizon`, or all. `damaged` is called for each bad chunk.
    fn advance<E>(
        &mut self,
        recording: &Recording,
        horizon: Option<u64>,
        visitor: &mut impl FnMut(Step) -> Result<(), E>,
        mut damaged: impl FnMut(u64, &'static str),
    ) -> Result<(), E> {
        let read = |cursor: &mut Cursor, until| {
            let has_more = cursor.advance(recording, until, visitor)?;
            Ok(has_more.inspect_err(|cause| damaged(cursor.position, cause.0)).unwrap_or(false))
        };
        self.cursors.advance(horizon, read, |ended| {
            if let Some(payload) = Rc::into_inner(ended.payload) {
                self.payload_bytes -= payload.len();
                _ = self.emptied.try_send(payload);
            }
        })
    }
}

pub fn visit<E>(
    recording: &Recording,
    mut visitor: impl FnMut(Step) -> Result<(), E>,
) -> Result<Vec<Diagnostic>, E> {
    let (emptied, spare) = mpsc::sync_channel(CHUNKS_AHEAD);
    let mut merge = OpenChunks { cursors: Merge::default(), payload_bytes: 0, emptied };
    let mut damage = Vec::new();
    let chunks = &recording.record_chunks;
    let Some(file) = &recording.file else {
        return Ok(damage);
    };
    let mut damaged = |offset, cause| {
        let chunk = chunks.iter().find(|chunk| chunk.offset == offset);
        damage.extend(chunk.map(|chunk| gap(recording, chunk, cause)));
    };
    let report = |part| recording.on_progress.iter().for_each(|callback| callback(part));
    thread::scope(|scope| {
        let (sender, loaded) = mpsc::sync_channel(CHUNKS_AHEAD);
        let load =
            move |chunk: &StoredChunk| chunk.load(file, spare.try_recv().unwrap_or_default());
        scope.spawn(move || chunks.iter().try_for_each(|chunk| sender.send(load(chunk))));
        for (done, (chunk, runs)) in chunks.iter().zip(loaded).enumerate() {
            report(done as f64 / chunks.len() as f64);
            merge.advance(recording, Some(chunk.header.first_time), &mut visitor, &mut damaged)?;
            let added = runs.and_then(|runs| {
                merge.check_room_for(&runs)?;
                merge.add_chunk(chunk.offset, runs)
            });
            if let Err(cause) = added {
                damaged(chunk.offset, cause.0);
            }
        }
        Ok(())
    })?;
    merge.advance(recording, None, &mut visitor, &mut damaged)?;
    report(1.0);
    damage.dedup();
    Ok(damage)
}

fn gap(recording: &Recording, chunk: &StoredChunk, cause: &str) -> Diagnostic {
    let seconds = |time: u64| time.saturating_sub(recording.info.start) as f64 / 1e9;
    let from = seconds(chunk.header.first_time);
    let to = seconds(chunk.header.last_time);
    Diagnostic::new(
        format!("the recording is damaged at byte {}: {cause}", chunk.offset),
        format!("records from {from:.3}s to {to:.3}s are missing; copy or record the file again"),
    )
}
