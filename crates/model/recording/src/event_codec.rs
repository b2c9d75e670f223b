//! Events as bytes. A scalar is stored as its difference from a prediction, which is most often the
//! same field of the previous such event, so that counters and addresses take one byte.

use crate::wire::{Decoded, Input, Malformed, Put, from_zigzag, zigzag};
use crate::{Body, Definitions, EventTypeId, PairId, StackId};
use tracewright_schema::{EventType, Field, Values};

/// Each event type has four tags from here on.
pub const FIRST_TAG: u32 = 16;
const PLAIN: u32 = 0;
const WITH_STACK: u32 = 1;
const LEAVE: u32 = 2;
const UNWOUND: u32 = 3;

const PREDICTION_SLOTS: usize = 64;
const MAX_VARINT_SIZE: usize = 10;

/// The last value stored for each field, which predicts the next. Fields may share a slot. A run
/// starts with zeros.
pub struct Predictions([u64; PREDICTION_SLOTS]);

impl Default for Predictions {
    fn default() -> Self {
        Self([0; PREDICTION_SLOTS])
    }
}

impl Predictions {
    #[inline(always)]
    fn slot(&mut self, event_type: EventTypeId, field: usize) -> &mut u64 {
        &mut self.0[(event_type.0 as usize * 5 + field) % PREDICTION_SLOTS]
    }
}

/// What the writer has to know of an event type: which of its fields, and its result, are scalars.
pub struct Shape {
    scalars: Vec<bool>,
    result: Option<bool>,
}

impl Shape {
    pub fn of(event_type: &EventType) -> Self {
        let is_scalar = |field: &Field| field.kind.is_scalar();
        let scalars = event_type.fields.iter().map(is_scalar).collect();
        Self { scalars, result: event_type.result.as_ref().map(is_scalar) }
    }
}

fn tag(event_type: EventTypeId, variant: u32) -> u64 {
    u64::from(FIRST_TAG + 4 * event_type.0 + variant)
}

pub fn put_event(
    out: &mut Vec<u8>,
    predictions: &mut Predictions,
    (event_type, Shape { scalars, .. }): (EventTypeId, &Shape),
    values: Values,
    stack: Option<StackId>,
) {
    out.put_varint(tag(event_type, if stack.is_some() { WITH_STACK } else { PLAIN }));
    stack.into_iter().for_each(|stack| out.put_varint(stack.0.into()));
    assert_eq!(values.words.len(), scalars.len(), "an event has a word for each field");
    for (field, (&word, &is_scalar)) in values.words.iter().zip(scalars).enumerate() {
        if is_scalar {
            let prediction = std::mem::replace(predictions.slot(event_type, field), word);
            out.put_signed(word.wrapping_sub(prediction) as i64);
        } else {
            put_byte_field(out, values, word);
        }
    }
}

fn put_byte_field(out: &mut Vec<u8>, values: Values, word: u64) {
    let bytes = values.bytes(word);
    out.put_varint(bytes.map_or(Values::NULL, |bytes| Values::span(0, bytes.len(), word & 1 != 0)));
    out.extend_from_slice(bytes.unwrap_or_default());
}

pub fn put_leave(
    out: &mut Vec<u8>,
    (event_type, shape): (EventTypeId, &Shape),
    duration: u64,
    unwound: bool,
    result: Values,
) {
    out.put_varint(tag(event_type, if unwound { UNWOUND } else { LEAVE }));
    out.put_varint(duration);
    let Some(is_scalar) = shape.result else { return };
    out.push((!result.words.is_empty()).into());
    match result.words.first() {
        Some(&word) if is_scalar => out.put_signed(word.cast_signed()),
        Some(&word) => put_byte_field(out, result, word),
        None => {}
    }
}

/// Encodes what a [`crate::CallRun`] is given.
pub struct EncodedCalls<'a> {
    pub(crate) out: &'a mut [u8],
    pub(crate) predictions: &'a mut Predictions,
    /// For each event type, its records and its leaves.
    pub(crate) counts: &'a mut [(u64, u64)],
    pub(crate) time: u64,
    pub(crate) end: usize,
    pub(crate) records: u64,
}

impl EncodedCalls<'_> {
    #[inline(always)]
    pub fn takes(&self, time: u64) -> bool {
        time >= self.time && self.end + BURST_EVENT_ROOM <= self.out.len()
    }

    #[inline(always)]
    fn put(&mut self, time: u64, tag: u64, value: u64) {
        let room = self.out[self.end..].first_chunk_mut().expect("`takes` found room");
        let step = time - std::mem::replace(&mut self.time, time);
        self.end += if step | tag | value < 0x80 {
            room[0] = step as u8;
            room[1] = tag as u8;
            room[2] = value as u8;
            3
        } else {
            [step, tag, value].iter().fold(0, |at, &number| write_varint(room, at, number))
        };
        self.records += 1;
    }

    #[inline(always)]
    pub fn enter(&mut self, time: u64, function: EventTypeId, pair: PairId) {
        let prediction = std::mem::replace(self.predictions.slot(function, 0), pair.0.into());
        self.put(
            time,
            tag(function, PLAIN),
            zigzag(u64::from(pair.0).wrapping_sub(prediction) as i64),
        );
        self.counts[function.0 as usize].0 += 1;
    }

    #[inline(always)]
    pub fn leave(&mut self, time: u64, function: EventTypeId, duration: u64) {
        self.put(time, tag(function, LEAVE), duration);
        let (records, leaves) = &mut self.counts[function.0 as usize];
        *records += 1;
        *leaves += 1;
    }
}

/// The most fields that an event in a burst may have.
pub const BURST_FIELDS: usize = 8;
const BURST_EVENT_ROOM: usize = (2 + BURST_FIELDS) * MAX_VARINT_SIZE;

/// The hot path. Writes events with only scalars for as long as `next` has one and `out` has room
/// for one, and gives how many bytes and events that was. `next` is given the last time.
#[inline(always)]
pub fn write_burst<const FIELDS: usize>(
    out: &mut [u8],
    predictions: &mut Predictions,
    event_type: EventTypeId,
    time: &mut u64,
    mut next: impl FnMut(u64) -> Option<(u64, [u64; FIELDS])>,
) -> (usize, u64) {
    const { assert!(FIELDS <= BURST_FIELDS) };
    let mut last: [u64; FIELDS] = std::array::from_fn(|field| *predictions.slot(event_type, field));
    let mut end = 0;
    let mut count = 0;
    let mut last_time = *time;
    let tag = tag(event_type, PLAIN);
    while let Some(room) = out[end..].first_chunk_mut::<BURST_EVENT_ROOM>()
        && let Some((time, words)) = next(last_time)
    {
        let step = time - last_time;
        let changes: [u64; FIELDS] =
            std::array::from_fn(|field| zigzag(words[field].wrapping_sub(last[field]) as i64));
        let start = if step | tag < 0x80 {
            room[0] = step as u8;
            room[1] = tag as u8;
            2
        } else {
            let start = write_varint(room, 0, step);
            write_varint(room, start, tag)
        };
        end += changes.iter().fold(start, |at, &change| write_varint(room, at, change));
        last = words;
        last_time = time;
        count += 1;
    }
    (0..FIELDS).for_each(|field| *predictions.slot(event_type, field) = last[field]);
    *time = last_time;
    (end, count)
}

/// As `put_varint`, but in place, and without a loop for numbers of up to 56 bits.
#[inline(always)]
fn write_varint(out: &mut [u8; BURST_EVENT_ROOM], at: usize, value: u64) -> usize {
    if value < 1 << 14 {
        let is_long = u64::from(value >= 0x80);
        let bytes = (value & 0x7f | is_long << 7 | (value >> 7) << 8) as u16;
        out[at..at + 2].copy_from_slice(&bytes.to_le_bytes());
        return at + 1 + is_long as usize;
    }
    let length = value.ilog2() as usize / 7 + 1;
    let spread = (value & 0x0fff_ffff) | (value & 0x00ff_ffff_f000_0000) << 4;
    let spread = (spread & 0x0000_3fff_0000_3fff) | (spread & 0x0fff_c000_0fff_c000) << 2;
    let spread = (spread & 0x007f_007f_007f_007f) | (spread & 0x3f80_3f80_3f80_3f80) << 1;
    let continued = 0x8080_8080_8080_8080 & !u64::MAX.unbounded_shl(8 * (length as u32 - 1));
    out[at..at + 8].copy_from_slice(&(spread | continued).to_le_bytes());
    if length > 8 {
        // The top bit is a tenth byte, and also the ninth's mark that one follows.
        out[at + 8] = (value >> 56) as u8;
        out[at + 9] = 1;
    }
    at + length
}

/// An entry or a return, with no values, of a call that was not unwound.
#[derive(Clone, Copy)]
pub enum PlainCall {
    /// A function was entered.
    Enter {
        /// The index of the call's [`crate::Pair`]. It has not been checked against the
        /// definitions.
        pair: u64,
    },
    /// A function returned.
    Leave {
        /// How long the call lasted, in nanoseconds.
        duration: u64,
    },
}

/// The hot path of reading calls: the records that come next on one thread.
pub struct PlainCalls<'a, 'input> {
    pub(crate) input: &'a mut Input<'input>,
    /// The time of the next record.
    pub(crate) time: &'a mut u64,
    pub(crate) horizon: u64,
    pub(crate) events: &'a mut EventDecoder,
    pub(crate) start: u64,
}

impl PlainCalls<'_, '_> {
    /// Goes on until `take` declines one, which then comes as a record. It has to decline any whose
    /// type is not a timed call, or has arguments or a result.
    #[inline(always)]
    pub fn take_while(self, mut take: impl FnMut(u64, EventTypeId, PlainCall) -> bool) {
        let predictions = self.events.predictions.get_or_insert_default();
        let mut input = *self.input;
        let mut time = *self.time;
        while time < self.horizon {
            let mut after = input;
            let (tag, value, step) = match *after.0 {
                [tag, value, step, ref rest @ ..] if tag | value | step < 0x80 => {
                    after.0 = rest;
                    (tag.into(), value.into(), step.into())
                }
                _ => match (after.u32(), after.varint(), after.varint()) {
                    (Ok(tag), Ok(value), Ok(step)) => (tag, value, step),
                    _ => break,
                },
            };
            let Some(tag) = tag.checked_sub(FIRST_TAG) else { break };
            let function = EventTypeId(tag / 4);
            let now = time.saturating_sub(self.start);
            if tag % 4 == PLAIN {
                let prediction = predictions.slot(function, 0);
                let pair = prediction.wrapping_add_signed(from_zigzag(value));
                if !take(now, function, PlainCall::Enter { pair }) {
                    break;
                }
                *prediction = pair;
            } else if tag % 4 != LEAVE || !take(now, function, PlainCall::Leave { duration: value })
            {
                break;
            }
            input = after;
            time = time.saturating_add(step);
        }
        *self.input = input;
        *self.time = time;
    }
}

#[derive(Default)]
pub struct EventDecoder {
    /// Made when first needed: thousands of runs may be open, and not all have events.
    predictions: Option<Box<Predictions>>,
    words: Vec<u64>,
}

impl EventDecoder {
    fn decode_result<'a, 'input: 'a>(
        &'a mut self,
        field: &Field,
        input: &mut Input<'input>,
    ) -> Decoded<Values<'a>> {
        let (word, data) = if field.kind.is_scalar() {
            (input.signed()?.cast_unsigned(), &[][..])
        } else {
            let shape = u64::from(input.u32()?);
            (shape, input.take(shape >> 2)?)
        };
        self.words.splice(.., [word]);
        Ok(Values { words: &self.words, data })
    }

    #[inline(always)]
    pub fn decode<'a, 'input: 'a>(
        &'a mut self,
        tag: u32,
        input: &mut Input<'input>,
        defined: &Definitions,
    ) -> Decoded<Body<'a>> {
        let event_type = EventTypeId((tag - FIRST_TAG) / 4);
        let variant = (tag - FIRST_TAG) % 4;
        let found = defined.event_types.get(event_type.0 as usize);
        let found = found.ok_or(Malformed("an event's type was never defined"))?;
        let fields = &found.fields;
        let stack = match variant {
            PLAIN => None,
            WITH_STACK => Some(StackId(input.index(defined.stacks.count())?)),
            _ => {
                let duration = input.varint()?;
                let unwound = variant == UNWOUND;
                let result = match &found.result {
                    Some(field) if input.byte()? != 0 => self.decode_result(field, input)?,
                    _ => Values::default(),
                };
                return Ok(Body::Leave { event_type, duration, unwound, result });
            }
        };
        let data = input.0;
        let predictions = self.predictions.get_or_insert_default();
        if self.words.len() != fields.len() {
            self.words.resize(fields.len(), 0);
        }
        for (index, (field, word)) in fields.iter().zip(&mut self.words).enumerate() {
            *word = if field.kind.is_scalar() {
                let slot = predictions.slot(event_type, index);
                *slot = slot.wrapping_add_signed(input.signed()?);
                *slot
            } else {
                let shape = u64::from(input.u32()?);
                let offset = data.len() - input.0.len();
                input.take(shape >> 2)?;
                Values::span(offset, 0, false) | shape
            };
        }
        let values = Values { words: &self.words, data: &data[..data.len() - input.0.len()] };
        Ok(Body::Event { event_type, values, stack })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_varint_writer_agrees_with_the_plain_one() {
        for number in (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit]).chain([u64::MAX]) {
            let mut expected = Vec::new();
            expected.put_varint(number);
            let mut out = [0; BURST_EVENT_ROOM];
            let end = write_varint(&mut out, 0, number);
            assert_eq!(out[..end], expected, "{number:#x}");
        }
    }
}
