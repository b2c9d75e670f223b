//! Merges a recording's runs into one stream in time order. Only the chunks that span the
//! current moment are in memory.

use crate::reader::StoredChunk;
use crate::wire::{Decoded, Input};
use crate::{Record, Recording, Thread, Warning, codec};
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::rc::Rc;

struct Cursor {
    /// The time of the next record, which has already been read.
    time: u64,
    thread: Thread,
    chunk: StoredChunk,
    payload: Rc<Vec<u8>>,
    rest: Range<usize>,
}

impl Cursor {
    /// Records with equal times come out in the order in which they were written.
    fn key(&self) -> (u64, u64, usize) {
        (self.time, self.chunk.offset, self.rest.end)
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

pub fn visit<E>(
    recording: &Recording,
    mut visitor: impl FnMut(&Record) -> Result<(), E>,
) -> Result<Vec<Warning>, E> {
    let mut unopened = recording.record_chunks.iter().peekable();
    let mut cursors = BinaryHeap::<Cursor>::new();
    let mut damage = Vec::new();
    loop {
        while let Some(chunk) = unopened
            .next_if(|chunk| cursors.peek().is_none_or(|top| chunk.header.first_time <= top.time))
        {
            if let Err(cause) = open(recording, chunk, &mut cursors) {
                damage.push(gap(recording, chunk, cause.0));
            }
        }
        let Some(mut cursor) = cursors.pop() else { return Ok(damage) };
        let next_chunk = unopened.peek().map_or(u64::MAX, |chunk| chunk.header.first_time);
        let horizon = next_chunk.min(cursors.peek().map_or(u64::MAX, |next| next.time));
        match advance(recording, &mut cursor, horizon, &mut visitor)? {
            Ok(true) => cursors.push(cursor),
            Ok(false) => {}
            Err(cause) => damage.push(gap(recording, &cursor.chunk, cause.0)),
        }
    }
}

fn open(
    recording: &Recording,
    chunk: &StoredChunk,
    cursors: &mut BinaryHeap<Cursor>,
) -> Decoded<()> {
    let payload = Rc::new(chunk.load(&recording.file)?);
    let mut input = Input(&payload);
    while !input.is_empty() {
        let mut run = Input(input.bytes()?);
        let (time, end) = (run.varint()?, payload.len() - input.0.len());
        let (rest, payload) = (end - run.0.len()..end, payload.clone());
        cursors.push(Cursor { time, thread: Thread::default(), chunk: *chunk, payload, rest });
    }
    Ok(())
}

/// Gives out the next record and those after it that come before `horizon`, and says whether the
/// run has more.
fn advance<E>(
    recording: &Recording,
    cursor: &mut Cursor,
    horizon: u64,
    visitor: &mut impl FnMut(&Record) -> Result<(), E>,
) -> Result<Decoded<bool>, E> {
    let mut input = Input(&cursor.payload[cursor.rest.clone()]);
    loop {
        let body = match codec::body(&mut input, &mut cursor.thread, &recording.definitions) {
            Ok(body) => body,
            Err(cause) => return Ok(Err(cause)),
        };
        let time = cursor.time.saturating_sub(recording.info.start);
        visitor(&Record { time, thread: cursor.thread, body })?;
        if input.is_empty() {
            return Ok(Ok(false));
        }
        match input.varint() {
            Ok(delta) => cursor.time = cursor.time.saturating_add(delta),
            Err(cause) => return Ok(Err(cause)),
        }
        if cursor.time >= horizon {
            cursor.rest.start = cursor.rest.end - input.0.len();
            return Ok(Ok(true));
        }
    }
}

fn gap(recording: &Recording, chunk: &StoredChunk, cause: &str) -> Warning {
    let seconds = |time: u64| time.saturating_sub(recording.info.start) as f64 / 1e9;
    let (from, to) = (seconds(chunk.header.first_time), seconds(chunk.header.last_time));
    Warning::new(
        format!("the recording is damaged at byte {}: {cause}", chunk.offset),
        format!("records from {from:.3}s to {to:.3}s are missing; copy or record the file again"),
    )
}
