//! Events as bytes. A scalar is stored as its difference from a prediction, which is most often the
//! same field of the previous such event, so that counters and addresses take one byte.

use crate::heap_codec::HeapDecoder;
use crate::syscall_codec::PreviousSyscalls;
use crate::wire::{Decoded, Input, MAX_VARINT_SIZE, Malformed, Put, Room, from_zigzag, zigzag};
use crate::{Body, Definitions, EventRun, EventTypeId, PairId, RunType, StackId};
use tracewright_schema::{EventKind, EventType, Field, Values};

/// Each event type has four tags from here on.
pub const FIRST_TAG: u32 = 16;
const PLAIN: u32 = 0;
const WITH_STACK: u32 = 1;
const LEAVE: u32 = 2;
const UNWOUND: u32 = 3;

const PREDICTION_SLOTS: usize = 64;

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

    /// Returns the number that stands for a scalar, which then predicts the next.
    #[inline(always)]
    fn change(&mut self, event_type: EventTypeId, field: usize, word: u64) -> u64 {
        let prediction = std::mem::replace(self.slot(event_type, field), word);
        zigzag(word.wrapping_sub(prediction).cast_signed())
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

#[inline(always)]
pub fn tag(event_type: EventTypeId, variant: u32) -> u64 {
    u64::from(FIRST_TAG + 4 * event_type.0 + variant)
}

#[inline(always)]
fn event_tag(event_type: EventTypeId, stack: Option<StackId>) -> u64 {
    tag(event_type, if stack.is_some() { WITH_STACK } else { PLAIN })
}

pub fn put_event(
    out: &mut Vec<u8>,
    predictions: &mut Predictions,
    (event_type, Shape { scalars, .. }): (EventTypeId, &Shape),
    values: Values,
    stack: Option<StackId>,
) {
    assert_eq!(values.words.len(), scalars.len(), "an event has a word for each field");
    out.put_varint(event_tag(event_type, stack));
    put_after_tag(out, predictions, event_type, |field| scalars[field], values, stack);
}

#[inline(always)]
fn put_after_tag(
    out: &mut impl Put,
    predictions: &mut Predictions,
    event_type: EventTypeId,
    is_scalar: impl Fn(usize) -> bool,
    values: Values,
    stack: Option<StackId>,
) {
    if let Some(stack) = stack {
        out.put_varint(stack.0.into());
    }
    for (field, &word) in values.words.iter().enumerate() {
        if is_scalar(field) {
            out.put_varint(predictions.change(event_type, field, word));
        } else {
            put_byte_field(out, values.data, word);
        }
    }
}

#[inline(always)]
fn put_byte_field(out: &mut impl Put, data: &[u8], word: u64) {
    let values = Values { words: &[], data };
    let Some(bytes) = values.bytes(word) else { return out.put_varint(Values::NULL) };
    out.put_varint(Values::span(0, bytes.len(), word & 1 != 0));
    out.put_start_of(&data[Values::offset(word)..], bytes.len());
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
    shape.result.into_iter().for_each(|is_scalar| put_result(out, is_scalar, result));
}

#[inline(always)]
fn put_result(out: &mut impl Put, is_scalar: bool, result: Values) {
    out.put_varint((!result.words.is_empty()).into());
    match result.words.first() {
        Some(&word) if is_scalar => out.put_signed(word.cast_signed()),
        Some(&word) => put_byte_field(out, result.data, word),
        None => {}
    }
}

/// A run that is being encoded.
pub struct EncodedRun<'a> {
    pub(crate) out: Room<'a>,
    pub(crate) predictions: &'a mut Predictions,
    /// For each event type, its records and its leaves.
    pub(crate) counts: &'a mut [(u64, u64)],
    pub(crate) time: u64,
    pub(crate) records: u64,
}

/// Room for a record's time, its tag and two more numbers.
const SMALLEST_ROOM: usize = 4 * MAX_VARINT_SIZE;

impl EncodedRun<'_> {
    #[inline(always)]
    fn has_room_for(&self, of: RunType, fields: usize, data: &[u8]) -> bool {
        // Each field may refer to all of the data.
        let size = MAX_VARINT_SIZE * fields + of.byte_field_count as usize * data.len();
        self.out.has(SMALLEST_ROOM + size)
    }

    /// Counts a record, and returns the time since the one before.
    #[inline(always)]
    fn advance(&mut self, time: u64, event_type: EventTypeId) -> u64 {
        self.records += 1;
        self.counts[event_type.0 as usize].0 += 1;
        time - std::mem::replace(&mut self.time, time)
    }
}

impl EventRun for EncodedRun<'_> {
    #[inline(always)]
    fn takes(&self, time: u64) -> bool {
        time >= self.time && self.out.has(SMALLEST_ROOM)
    }

    #[inline(always)]
    fn event(&mut self, time: u64, of: RunType, values: Values, stack: Option<StackId>) -> bool {
        if !self.has_room_for(of, values.words.len(), values.data) {
            return false;
        }
        let step = self.advance(time, of.id);
        self.out.put_small([step, event_tag(of.id, stack)]);
        let is_scalar = |field| of.is_scalar(field);
        put_after_tag(&mut self.out, self.predictions, of.id, is_scalar, values, stack);
        true
    }

    #[inline(always)]
    fn short_event<const FIELDS: usize>(
        &mut self,
        time: u64,
        of: RunType,
        mut words: [u64; FIELDS],
        data: &[u8],
    ) -> bool {
        if !self.has_room_for(of, FIELDS, data) {
            return false;
        }
        // Loading the predictions first keeps them from waiting for our stores, on CPUs that never guess.
        for (field, word) in words.iter_mut().enumerate() {
            if of.is_scalar(field) {
                *word = self.predictions.change(of.id, field, *word);
            }
        }
        let step = self.advance(time, of.id);
        self.out.put_small([step, tag(of.id, PLAIN)]);
        for (field, &word) in words.iter().enumerate() {
            if of.is_scalar(field) {
                self.out.put_varint(word);
            } else {
                put_byte_field(&mut self.out, data, word);
            }
        }
        true
    }

    #[inline(always)]
    fn enter(&mut self, time: u64, function: EventTypeId, pair: PairId, stack: Option<StackId>) {
        let change = self.predictions.change(function, 0, pair.0.into());
        let step = self.advance(time, function);
        let tag = event_tag(function, stack);
        match stack {
            None => self.out.put_small([step, tag, change]),
            Some(stack) => self.out.put_small([step, tag, stack.0.into(), change]),
        }
    }

    #[inline(always)]
    fn leave(&mut self, time: u64, event_type: EventTypeId, duration: u64) {
        let step = self.advance(time, event_type);
        self.counts[event_type.0 as usize].1 += 1;
        self.out.put_small([step, tag(event_type, LEAVE), duration]);
    }

    #[inline(always)]
    fn leave_with(
        &mut self,
        time: u64,
        function: EventTypeId,
        duration: u64,
        (field, result): (&Field, Values),
    ) -> bool {
        let has_room = self.out.has(SMALLEST_ROOM + MAX_VARINT_SIZE + result.data.len());
        if has_room {
            self.leave(time, function, duration);
            put_result(&mut self.out, field.kind.is_scalar(), result);
        }
        has_room
    }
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
    syscalls: PreviousSyscalls,
    pub heap: Option<Box<HeapDecoder>>,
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
        if found.kind == EventKind::Syscall {
            return self.syscalls.decode((event_type, variant), input, defined).map(Body::Syscall);
        }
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
            let mut room = Room { bytes: &mut [0; _], used: 0, limit: MAX_VARINT_SIZE };
            room.put_varint(number);
            assert_eq!(room.bytes[..room.used], expected, "{number:#x}");
        }
    }
}
