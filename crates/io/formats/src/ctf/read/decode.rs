//! Runs steps over a packet. Text and arrays are left where they are, and slots point at them.

use super::plan::{Count, Layout, Slot, Step, TagRange};
use super::stringify;
use tracewright_schema::{Scalar, Values};

pub type Decoded<T> = Result<T, &'static str>;

pub const OVERRUN: &str = "a value runs past the end of its packet";
/// This many zero bytes follow the content, so that any number can be read with one wide load.
const SLACK: usize = 16;
/// The limit on the text and arrays that are built for one event.
const MAX_SCRATCH_BYTES: usize = 64 << 20;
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
}

impl Decoder {
    /// Call this once `bytes` holds the packet. A packet that is cut short has fewer than
    /// `content_bits`.
    pub fn finish_loading(&mut self, content_bits: u64) {
        self.end = content_bits.min(8 * self.bytes.len() as u64);
        self.bytes.extend([0; SLACK]);
        self.scratch_start = self.bytes.len();
    }

    #[inline]
    pub fn clear_scratch(&mut self) {
        self.bytes.truncate(self.scratch_start);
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
            Step::Stringify(ref steps, slot) => {
                self.text_buffer.clear();
                self.run(steps)?;
                self.slots[slot] = Values::span(self.bytes.len(), self.text_buffer.len(), false);
                self.bytes.append(&mut self.text_buffer);
            }
            Step::Repeat(count, ref steps) => {
                self.text_buffer.push(b'[');
                for index in 0..self.count(count) {
                    let start = self.position;
                    self.text_buffer.extend(if index == 0 { "" } else { ", " }.bytes());
                    self.run(steps)?;
                    if self.position == start && index > 0 {
                        return Err("an array's elements take no room");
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
        Ok(if layout.extends_sign { (at_top as i64 >> unused) as u64 } else { at_top >> unused })
    }

    /// Updates the clock from its low bits. If those are less than before, they have wrapped once.
    #[inline(always)]
    fn time(&mut self, layout: Layout) -> Decoded<()> {
        let low = self.number(layout)?;
        let mask = u64::MAX >> (64 - layout.size);
        self.clock = self.clock.wrapping_add(low.wrapping_sub(self.clock) & mask);
        Ok(())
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
            self.bytes.extend(&bits.to_le_bytes()[..scalar.size()]);
        }
        Ok(Values::span(start, self.bytes.len() - start, false))
    }
}

#[inline]
fn text_length(bytes: &[u8]) -> usize {
    std::ffi::CStr::from_bytes_until_nul(bytes).map_or(bytes.len(), |text| text.count_bytes())
}
