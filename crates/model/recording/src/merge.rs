//! Merges a recording's runs into one stream in time order. Only the chunks that span the
//! current moment are in memory.

use crate::event_codec::{EventDecoder, PlainCalls};
use crate::reader::{StoredChunk, holds_records};
use crate::wire::{Decoded, Input, Malformed};
use crate::{Record, Recording, TapMessage, Thread, codec};
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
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
}

impl<'a> Step<'a, '_> {
    /// The record, or `None` for an offer of calls. Calls that are not taken come as records.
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

impl Cursor {
    /// Records with equal times come out in the order in which they were written.
    fn key(&self) -> (u64, u64, usize) {
        (self.time, self.position, self.rest.end)
    }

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
            if self.time >= horizon {
                self.rest.start = self.rest.end - input.0.len();
                return Ok(Ok(true));
            }
        }
    }
}

impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> Ordering {
        other.key().cmp(&self.key())
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Cursor {}

#[derive(Default)]
struct Merge {
    cursors: BinaryHeap<Cursor>,
    /// The size of the chunks that the cursors are in.
    payload_bytes: usize,
}

impl Merge {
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
        loop {
            // The runner-up in a binary heap is one of the root's two children.
            let runner_up =
                self.cursors.as_slice().iter().skip(1).take(2).map(|next| next.time).min();
            let Some(mut first) = self.cursors.peek_mut() else { return Ok(()) };
            if horizon.is_some_and(|horizon| first.time >= horizon) {
                return Ok(());
            }
            let until = horizon.unwrap_or(u64::MAX).min(runner_up.unwrap_or(u64::MAX));
            let has_more = first.advance(recording, until, visitor)?;
            if !has_more.inspect_err(|cause| damaged(first.position, cause.0)).unwrap_or(false) {
                let last_use = Rc::into_inner(PeekMut::pop(first).payload);
                self.payload_bytes -= last_use.map_or(0, |payload| payload.len());
            }
        }
    }
}

pub fn visit<E>(
    recording: &Recording,
    mut visitor: impl FnMut(Step) -> Result<(), E>,
) -> Result<Vec<Diagnostic>, E> {
    let mut merge = Merge::default();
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
        scope.spawn(move || chunks.iter().try_for_each(|chunk| sender.send(chunk.load(file))));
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

/// Reads a recording as it is made, from its writer's [`crate::Tap`].
#[derive(Default)]
pub struct Follower {
    recording: Recording,
    merge: Merge,
    chunks: u64,
}

impl Follower {
    /// Its definitions and warnings so far.
    pub fn recording(&self) -> &Recording {
        &self.recording
    }
    /// Takes the tap's next message, and visits the records that are now known to be in order.
    pub fn take<E>(
        &mut self,
        message: TapMessage,
        mut visitor: impl FnMut(&Recording, Step) -> Result<(), E>,
    ) -> Result<(), E> {
        const SOUND: &str = "a writer's chunks are sound";
        let Self { recording, merge, chunks } = self;
        *chunks += 1;
        match message {
            TapMessage::Chunk { kind, payload } if holds_records(kind) => {
                merge.add_chunk(*chunks, payload).expect(SOUND);
            }
            TapMessage::Chunk { kind, payload } => recording.define(kind, &payload).expect(SOUND),
            TapMessage::Watermark(time) => {
                let visitor = &mut |step: Step| visitor(recording, step);
                merge.advance(recording, Some(time), visitor, |_, _| unreachable!("{SOUND}"))?;
            }
        }
        Ok(())
    }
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
