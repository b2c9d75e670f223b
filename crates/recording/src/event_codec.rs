//! Events as bytes. A scalar is stored as its difference from a guess, which is most often the
//! same field of the previous such event, so that counters and addresses take one byte.

use crate::wire::{Decoded, Input, Malformed, Put, zigzag};
use crate::{Body, Definitions, EventTypeId, StackId};
use tracewright_schema::Values;

/// Each event type has four tags from here on.
pub const FIRST_TAG: u32 = 16;
const PLAIN: u32 = 0;
const WITH_STACK: u32 = 1;
const LEAVE: u32 = 2;
const UNWOUND: u32 = 3;

const GUESSES: usize = 64;
const LONGEST_NUMBER: usize = 10;

/// The last value stored in each place. A run starts with zeros.
pub struct Guesses([u64; GUESSES]);

impl Default for Guesses {
    fn default() -> Self {
        Self([0; GUESSES])
    }
}

impl Guesses {
    #[inline(always)]
    fn place(&mut self, event_type: EventTypeId, field: usize) -> &mut u64 {
        &mut self.0[(event_type.0 as usize * 5 + field) % GUESSES]
    }
}

fn tag(event_type: EventTypeId, variant: u32) -> u64 {
    u64::from(FIRST_TAG + 4 * event_type.0 + variant)
}

pub fn put_event(
    out: &mut Vec<u8>,
    guesses: &mut Guesses,
    (event_type, scalars): (EventTypeId, &[bool]),
    values: Values,
    stack: Option<StackId>,
) {
    out.put_varint(tag(event_type, if stack.is_some() { WITH_STACK } else { PLAIN }));
    stack.into_iter().for_each(|stack| out.put_varint(stack.0.into()));
    assert_eq!(values.words.len(), scalars.len(), "an event has a word for each field");
    for (field, (&word, &is_scalar)) in values.words.iter().zip(scalars).enumerate() {
        if is_scalar {
            let guess = std::mem::replace(guesses.place(event_type, field), word);
            out.put_signed(word.wrapping_sub(guess) as i64);
        } else if let Some(bytes) = values.bytes(word) {
            out.put_varint(Values::span(0, bytes.len(), word & 1 != 0));
            out.extend_from_slice(bytes);
        } else {
            out.put_varint(Values::NULL);
        }
    }
}

pub fn put_leave(out: &mut Vec<u8>, event_type: EventTypeId, duration: u64, unwound: bool) {
    out.put_varint(tag(event_type, if unwound { UNWOUND } else { LEAVE }));
    out.put_varint(duration);
}

/// The most that [`write_scalar_event`] writes.
pub const fn scalar_event_room(fields: usize) -> usize {
    (2 + fields) * LONGEST_NUMBER
}

/// The hot path: a time step and an event with only scalars, written at `at`. Returns the end.
#[inline(always)]
pub fn write_scalar_event(
    out: &mut [u8],
    mut at: usize,
    guesses: &mut Guesses,
    (time_step, event_type): (u64, EventTypeId),
    words: impl Iterator<Item = u64>,
) -> usize {
    let mut write = |mut value: u64| {
        while value >= 0x80 {
            out[at] = value as u8 | 0x80;
            (at, value) = (at + 1, value >> 7);
        }
        out[at] = value as u8;
        at += 1;
    };
    write(time_step);
    write(tag(event_type, PLAIN));
    for (field, word) in words.enumerate() {
        let guess = std::mem::replace(guesses.place(event_type, field), word);
        write(zigzag(word.wrapping_sub(guess) as i64));
    }
    at
}

#[derive(Default)]
pub struct EventDecoder {
    /// Made when first needed: thousands of runs may be open, and not all have events.
    guesses: Option<Box<Guesses>>,
    words: Vec<u64>,
}

impl EventDecoder {
    #[inline]
    pub fn decode<'a, 'input: 'a>(
        &'a mut self,
        tag: u32,
        input: &mut Input<'input>,
        defined: &Definitions,
    ) -> Decoded<Body<'a>> {
        let (event_type, variant) = (EventTypeId((tag - FIRST_TAG) / 4), (tag - FIRST_TAG) % 4);
        let found = defined.event_types.get(event_type.0 as usize);
        let fields = &found.ok_or(Malformed("an event's type was never defined"))?.fields;
        let stack = match variant {
            PLAIN => None,
            WITH_STACK => Some(StackId(input.index(defined.stacks.count())?)),
            _ => {
                return Ok(Body::Leave {
                    event_type,
                    duration: input.varint()?,
                    unwound: variant == UNWOUND,
                });
            }
        };
        let (data, guesses) = (input.0, self.guesses.get_or_insert_default());
        self.words.clear();
        for (index, field) in fields.iter().enumerate() {
            self.words.push(if field.kind.is_scalar() {
                let place = guesses.place(event_type, index);
                *place = place.wrapping_add_signed(input.signed()?);
                *place
            } else {
                let shape = u64::from(input.u32()?);
                let offset = data.len() - input.0.len();
                input.take(shape >> 2)?;
                Values::span(offset, 0, false) | shape
            });
        }
        let values = Values { words: &self.words, data: &data[..data.len() - input.0.len()] };
        Ok(Body::Event { event_type, values, stack })
    }
}
