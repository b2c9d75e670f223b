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

/// The most fields that an event in a burst may have.
pub const BURST_FIELDS: usize = 8;
const BURST_EVENT_ROOM: usize = (2 + BURST_FIELDS) * LONGEST_NUMBER;

/// The hot path. Writes events with only scalars for as long as `next` has one and `out` has room
/// for one, and gives how many bytes and events that was. `next` is given the last time.
#[inline(always)]
pub fn write_burst<const FIELDS: usize>(
    out: &mut [u8],
    guesses: &mut Guesses,
    event_type: EventTypeId,
    time: &mut u64,
    mut next: impl FnMut(u64) -> Option<(u64, [u64; FIELDS])>,
) -> (usize, u64) {
    const { assert!(FIELDS <= BURST_FIELDS) };
    let mut last: [u64; FIELDS] = std::array::from_fn(|field| *guesses.place(event_type, field));
    let (mut end, mut count, mut last_time, tag) = (0, 0, *time, tag(event_type, PLAIN));
    while let Some(room) = out[end..].first_chunk_mut::<BURST_EVENT_ROOM>()
        && let Some((time, words)) = next(last_time)
    {
        let step = time - last_time;
        let changes: [u64; FIELDS] =
            std::array::from_fn(|field| zigzag(words[field].wrapping_sub(last[field]) as i64));
        let start = if step | tag < 0x80 {
            (room[0], room[1]) = (step as u8, tag as u8);
            2
        } else {
            let start = write_number(room, 0, step);
            write_number(room, start, tag)
        };
        end += changes.iter().fold(start, |at, &change| write_number(room, at, change));
        (last, last_time, count) = (words, time, count + 1);
    }
    (0..FIELDS).for_each(|field| *guesses.place(event_type, field) = last[field]);
    *time = last_time;
    (end, count)
}

/// As `put_varint`, but in place, and without a loop for numbers of up to 56 bits.
#[inline(always)]
fn write_number(out: &mut [u8; BURST_EVENT_ROOM], at: usize, value: u64) -> usize {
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
        (out[at + 8], out[at + 9]) = ((value >> 56) as u8, 1);
    }
    at + length
}

#[derive(Default)]
pub struct EventDecoder {
    /// Made when first needed: thousands of runs may be open, and not all have events.
    guesses: Option<Box<Guesses>>,
    words: Vec<u64>,
}

impl EventDecoder {
    #[inline(always)]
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
        if self.words.len() != fields.len() {
            self.words.resize(fields.len(), 0);
        }
        for (index, (field, word)) in fields.iter().zip(&mut self.words).enumerate() {
            *word = if field.kind.is_scalar() {
                let place = guesses.place(event_type, index);
                *place = place.wrapping_add_signed(input.signed()?);
                *place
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
