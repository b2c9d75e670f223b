//! Takes apart a payload as an LTTng probe writes it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_ingest::perf_event::Short;
use tracewright_schema::Values;

#[derive(Clone, Copy)]
pub struct Number {
    /// Both in bytes.
    pub size: usize,
    pub alignment: usize,
    pub is_signed: bool,
    pub is_swapped: bool,
}

#[derive(Clone, Copy)]
pub enum Part {
    Number(Number),
    String,
    /// With no length, the part before it has that.
    Elements {
        of: Number,
        length: Option<u32>,
        is_text: bool,
    },
}

/// Where a number is in a message's words, for an event that has only numbers.
#[derive(Clone, Copy, Default)]
pub struct Placed {
    word: usize,
    shift: u32,
    unused_bits: u32,
    is_signed: bool,
}

pub struct Layout {
    parts: Vec<Part>,
    /// None unless all parts are numbers in the usual byte order.
    pub places: Option<Vec<Placed>>,
}

#[inline(always)]
fn extend(bits: u64, unused_bits: u32, is_signed: bool) -> u64 {
    let high = bits << unused_bits;
    if is_signed { (high as i64 >> unused_bits) as u64 } else { high >> unused_bits }
}

impl Placed {
    #[inline(always)]
    pub fn read(&self, body: &[AtomicU64]) -> u64 {
        let word = |index: usize| body.get(index).map_or(0, |word| word.load(Relaxed));
        let mut bits = word(self.word) >> self.shift;
        if self.shift > self.unused_bits {
            bits |= word(self.word + 1) << (64 - self.shift);
        }
        extend(bits, self.unused_bits, self.is_signed)
    }
}

impl Number {
    fn unused_bits(self) -> u32 {
        64 - 8 * self.size as u32
    }
}

impl Layout {
    pub fn new(parts: Vec<Part>) -> Self {
        let mut end = 0usize;
        let places = parts.iter().map(|part| match *part {
            Part::Number(number @ Number { is_signed, is_swapped: false, .. }) => {
                let start = end.next_multiple_of(number.alignment);
                end = start + number.size;
                let word = start / 8;
                let shift = 8 * (start % 8) as u32;
                Some(Placed { word, shift, unused_bits: number.unused_bits(), is_signed })
            }
            _ => None,
        });
        Self { places: places.collect(), parts }
    }

    /// Gives a word for each part, pointing into the payload, whose arrays it makes little-endian.
    pub fn unpack(&self, payload: &mut [u8], words: &mut Vec<u64>) -> Result<(), Short> {
        let mut at = 0usize;
        for &part in &self.parts {
            let (alignment, size) = match part {
                Part::Number(number) => (number.alignment, number.size),
                Part::String => {
                    let rest = payload.get(at..).ok_or(Short)?;
                    (1, rest.iter().position(|&byte| byte == 0).ok_or(Short)? + 1)
                }
                Part::Elements { of, length, .. } => {
                    let count = length.map(u64::from).or(words.last().copied()).ok_or(Short)?;
                    (of.alignment, (count as usize).checked_mul(of.size).ok_or(Short)?)
                }
            };
            at = at.next_multiple_of(alignment);
            let bytes = payload.get_mut(at..).and_then(|rest| rest.get_mut(..size)).ok_or(Short)?;
            if let Part::Number(of) | Part::Elements { of, .. } = part
                && of.is_swapped
            {
                bytes.chunks_exact_mut(of.size).for_each(<[u8]>::reverse);
            }
            words.push(match part {
                Part::Number(number) => {
                    let bits =
                        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    extend(bits, number.unused_bits(), number.is_signed)
                }
                Part::Elements { is_text: false, .. } => Values::span(at, size, false),
                _ => Values::span(
                    at,
                    bytes.iter().position(|&byte| byte == 0).unwrap_or(size),
                    false,
                ),
            });
            at += size;
        }
        Ok(())
    }
}
