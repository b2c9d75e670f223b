//! Runs steps over a packet. Text and arrays are left where they are, and slots point at them.

use super::metadata::{Encoding, WideEncoding};
use super::plan::{Count, Layout, Slot, Step, TagRange};
use super::stringify;
use tracewright_schema::{Scalar, Values};

pub type Decoded<T> = Result<T, &'static str>;

pub const OVERRUN: &str = "a value runs past the end of its packet";
/// This many zero bytes follow the content, so that any number can be read with one wide load.
const SLACK: usize = 16;
/// The limit on the text and arrays that are built for one event.
const MAX_SCRATCH_BYTES: usize = 64 << 20;
/// The limit on one event's elements that take no room, of which a few bytes could ask for any number.
const MAX_EMPTY_ELEMENTS: usize = 4096;
const TOO_LARGE: &str = "an event takes over 64 MiB once it is unpacked";

#[derive(Default)]
pub struct Decoder {
    /// The packet, then the slack, and then scratch space for the current event's text and arrays.
    pub bytes: Vec<u8>,
    /// The offset of the next value in the packet. It is in bits, as `end` is.
    pub position: u64,
    pub end: u64,
    pub slots: Vec<u64>,
    /// The trace's clock at the latest event, in ticks.
    pub clock: u64,
    scratch_start: usize,
    text_buffer: Vec<u8>,
    /// The word that takes the place of that text, if there is one.
    whole_value: Option<u64>,
    empty_elements: usize,
}

impl Decoder {
    /// Call this once `bytes` holds the packet. A packet that is cut short has fewer than
    /// `content_bits`.
    pub fn finish_loading(&mut self, content_bits: u64) {
        self.end = content_bits.min(8 * self.bytes.len() as u64);
        self.bytes.extend([0; SLACK]);
        self.scratch_start = self.bytes.len();
        self.empty_elements = 0;
    }

    #[inline]
    pub fn clear_scratch(&mut self) {
        self.bytes.truncate(self.scratch_start);
        self.empty_elements = 0;
    }

    #[inline]
    pub fn values<'a>(&'a self, words: &'a [u64]) -> Values<'a> {
        Values { words, data: &self.bytes }
    }

    #[inline(always)]
    pub fn run(&mut self, steps: &[Step]) -> Decoded<()> {
        for step in steps {
            match *step {
                Step::Number(layout, slot) => self.slots[slot] = self.number(layout)?,
                _ => self.run_other(step)?,
            }
        }
        Ok(())
    }

    fn run_other(&mut self, step: &Step) -> Decoded<()> {
        match *step {
            Step::Align(alignment) => _ = self.take(alignment, 0)?,
            Step::Number(layout, slot) => self.slots[slot] = self.number(layout)?,
            Step::Time(layout) => self.time(layout)?,
            Step::Copy(from, to) => self.slots[to] = self.slots[from],
            Step::String(slot) => {
                let start = (self.take(8, 0)? / 8) as usize;
                let length = text_length(&self.bytes[start..]);
                self.take(8, 8 * (length as u64 + 1))?;
                self.slots[slot] = Values::span(start, length, false);
            }
            Step::Characters(count, slot) => {
                let count = self.count(count);
                let start = (self.take(8, count.saturating_mul(8))? / 8) as usize;
                let length = text_length(&self.bytes[start..][..count as usize]);
                self.slots[slot] = Values::span(start, length, false);
            }
            Step::Variant(slot, ref choices) => {
                let tag = self.slots[slot];
                let holds = |range: &TagRange| tag.wrapping_sub(range.first) <= range.width;
                let chosen = choices.iter().find(|choice| choice.tags.iter().any(holds));
                for step in &chosen.ok_or("a variant's tag chooses no option")?.steps {
                    match *step {
                        Step::Time(layout) => self.time(layout)?,
                        _ => self.run_other(step)?,
                    }
                }
            }
            _ => self.run_rare(step)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn run_rare(&mut self, step: &Step) -> Decoded<()> {
        match *step {
            Step::PackedArray(layout, count, slot) => self.elements(layout, count, slot)?,
            Step::UnpackedArray(layout, count, scalar, slot) => {
                self.slots[slot] = self.gather(layout, count, scalar)?;
            }
            Step::Encoded(encoding, layout, slot) => {
                let (number, bits) = match encoding {
                    Encoding::Leb128 => self.leb128(layout.extends_sign)?,
                    _ => (self.reversed(layout)?, layout.size),
                };
                match slot {
                    Some(slot) => self.slots[slot] = number,
                    None => self.advance_clock(number, u64::MAX >> (64 - bits)),
                }
            }
            Step::WideString(encoding, count, slot) => {
                self.slots[slot] = self.wide_string(encoding, count)?;
            }
            Step::Stringify(ref steps, slot) => {
                self.text_buffer.clear();
                self.whole_value = None;
                self.run(steps)?;
                let text = Values::span(self.bytes.len(), self.text_buffer.len(), false);
                self.slots[slot] = self.whole_value.unwrap_or(text);
                self.bytes.append(&mut self.text_buffer);
            }
            Step::Become(slot) => self.whole_value = Some(self.slots[slot]),
            Step::BecomeNull => self.whole_value = Some(Values::NULL),
            Step::Repeat(count, ref steps) => {
                self.text_buffer.push(b'[');
                for index in 0..self.count(count) {
                    let start = self.position;
                    self.text_buffer.extend(if index == 0 { "" } else { ", " }.bytes());
                    self.run(steps)?;
                    self.empty_elements += usize::from(self.position == start);
                    if self.empty_elements > MAX_EMPTY_ELEMENTS {
                        return Err("over 4096 of an event's elements take no room");
                    }
                }
                self.text_buffer.push(b']');
            }
            Step::Literal(ref text) => self.text_buffer.extend(text.bytes()),
            Step::FormatField(ref field, slot) => {
                let values = Values { words: &[], data: &self.bytes };
                stringify::put(&mut self.text_buffer, values.value(field, self.slots[slot]));
            }
            _ => unreachable!("the common steps are run before this"),
        }
        let scratch_bytes = self.bytes.len() - self.scratch_start + self.text_buffer.len();
        if scratch_bytes > MAX_SCRATCH_BYTES { Err(TOO_LARGE) } else { Ok(()) }
    }

    /// Moves past a value, and gives where it starts.
    #[inline(always)]
    fn take(&mut self, alignment: u64, bits: u64) -> Decoded<u64> {
        let start = (self.position + alignment - 1) & !(alignment - 1);
        self.position = start.checked_add(bits).filter(|&end| end <= self.end).ok_or(OVERRUN)?;
        Ok(start)
    }

    #[inline(always)]
    fn number(&mut self, layout: Layout) -> Decoded<u64> {
        let start = self.take(layout.alignment, layout.size.into())?;
        let window = self.bytes[(start / 8) as usize..].first_chunk::<SLACK>().ok_or(OVERRUN)?;
        let skipped = start % 8;
        let unused = 64 - layout.size;
        let at_top = match layout.is_big_endian {
            true => (u128::from_be_bytes(*window) << skipped >> 64) as u64,
            false => ((u128::from_le_bytes(*window) >> skipped) as u64) << unused,
        };
        Ok(shift_down(at_top, layout))
    }

    #[inline(always)]
    fn time(&mut self, layout: Layout) -> Decoded<()> {
        let low = self.number(layout)?;
        self.advance_clock(low, u64::MAX >> (64 - layout.size));
        Ok(())
    }

    /// Updates the clock from its low bits. If those are less than before, they have wrapped once.
    #[inline(always)]
    pub fn advance_clock(&mut self, low: u64, mask: u64) {
        self.clock = self.clock.wrapping_add(low.wrapping_sub(self.clock) & mask);
    }

    fn reversed(&mut self, layout: Layout) -> Decoded<u64> {
        let at_top = self.number(Layout { extends_sign: false, ..layout })?.reverse_bits();
        Ok(shift_down(at_top, layout))
    }

    /// Returns the number, and how many bits it was stored with.
    fn leb128(&mut self, extends_sign: bool) -> Decoded<(u64, u8)> {
        const MAX_BYTES: u8 = 10;
        let mut number = 0;
        for size in (1..=MAX_BYTES).map(|count| 7 * count) {
            let start = self.take(8, 8)?;
            let byte = self.bytes[(start / 8) as usize];
            number |= u64::from(byte & 0x7f) << (size - 7);
            if byte < 0x80 {
                let size = size.min(64);
                let layout = Layout { alignment: 8, size, is_big_endian: false, extends_sign };
                return Ok((shift_down(number << (64 - size), layout), size));
            }
        }
        Err("a number of variable length has over 64 bits")
    }

    fn wide_string(&mut self, encoding: WideEncoding, count: Option<Count>) -> Decoded<u64> {
        let WideEncoding { unit, is_big_endian } = encoding;
        let layout = Layout { alignment: 8, size: 8 * unit, is_big_endian, extends_sign: false };
        let start = self.take(8, 0)?;
        let bits = count.map(|count| self.count(count).saturating_mul(8));
        let mut units = Vec::new();
        while bits.is_none_or(|bits| self.position - start + u64::from(layout.size) <= bits)
            && let code @ 1.. = self.number(layout)?
        {
            units.push(code as u32);
        }
        if let Some(bits) = bits {
            self.position = start;
            self.take(8, bits)?;
        }
        let text: String = if unit == 2 {
            let characters = char::decode_utf16(units.into_iter().map(|code| code as u16));
            characters.map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
        } else {
            let characters = units.into_iter().map(char::from_u32);
            characters.map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
        };
        self.bytes.extend(text.bytes());
        Ok(Values::span(self.bytes.len() - text.len(), text.len(), false))
    }

    fn count(&self, count: Count) -> u64 {
        match count {
            Count::Fixed(count) => count.into(),
            Count::In(slot) => self.slots[slot],
        }
    }

    fn elements(&mut self, layout: Layout, count: Count, slot: Slot) -> Decoded<()> {
        let bits = self.count(count).saturating_mul(layout.size.into());
        let start = (self.take(layout.alignment, bits)? / 8) as usize;
        let elements = &mut self.bytes[start..][..(bits / 8) as usize];
        if layout.is_big_endian {
            elements.chunks_exact_mut(usize::from(layout.size / 8)).for_each(<[u8]>::reverse);
        }
        self.slots[slot] = Values::span(start, elements.len(), false);
        Ok(())
    }

    fn gather(&mut self, layout: Layout, count: Count, scalar: Scalar) -> Decoded<u64> {
        let start = self.bytes.len();
        let count = self.count(count);
        if count > (MAX_SCRATCH_BYTES / scalar.size()) as u64 {
            return Err(TOO_LARGE);
        }
        self.take(layout.alignment, 0)?;
        for _ in 0..count {
            let bits = self.number(layout)?;
            let bits = if scalar == Scalar::Bool { bits.min(1) } else { bits };
            self.bytes.extend(&bits.to_le_bytes()[..scalar.size()]);
        }
        Ok(Values::span(start, self.bytes.len() - start, false))
    }
}

/// Moves a number down from the top of its word.
#[inline(always)]
fn shift_down(at_top: u64, layout: Layout) -> u64 {
    let unused = 64 - layout.size;
    if layout.extends_sign { (at_top as i64 >> unused) as u64 } else { at_top >> unused }
}

#[inline]
fn text_length(bytes: &[u8]) -> usize {
    std::ffi::CStr::from_bytes_until_nul(bytes).map_or(bytes.len(), |text| text.count_bytes())
}
