//! Runs a fetch program. A pointer may be anything, so memory is read only from pages that the
//! kernel has just found readable.

use crate::arch::hooks::{Frame, Vectors};
use crate::writer::Message;
use crate::{arch, sys};
use core::mem::MaybeUninit;
use tracewright_channel::snapshot::{BIAS, ENTRY_SIZE, EntryInfo, entry_kind};
use tracewright_channel::steps::{MAX_STEPS, Operation, Step};

const SMALLEST_PAGE: usize = 4096;
/// Under seccomp the kernel cannot be asked, but memory this near the stack pointer is the stack.
const NEAR: usize = 256;

/// The results of a fetch program. It is large, so it is made in place and only as much of it is
/// written as is used.
pub struct Snapshot {
    steps: &'static [Step],
    /// Each step's result. For a string or a block, that is its length.
    words: [MaybeUninit<u64>; MAX_STEPS],
    /// The kind of entry that each step adds to the snapshot, or 0 for none.
    entry_kind: [MaybeUninit<u8>; MAX_STEPS],
    /// The last two pages that were found readable.
    pages: [usize; 2],
    stack_pointer: usize,
    /// How many bytes [`Self::write`] will add to a message.
    pub size: usize,
}

impl Snapshot {
    #[inline(always)]
    pub fn empty() -> Self {
        let words = [const { MaybeUninit::uninit() }; _];
        let entry_kind = [const { MaybeUninit::uninit() }; _];
        Self { steps: &[], words, entry_kind, pages: [usize::MAX; 2], stack_pointer: 0, size: 0 }
    }

    pub fn take(&mut self, steps: &'static [Step], frame: &Frame, vectors: &Vectors) {
        self.steps = steps.get(..MAX_STEPS).unwrap_or(steps);
        self.stack_pointer = frame.stack_pointer();
        self.pages[0] = self.stack_pointer / SMALLEST_PAGE;
        for (index, step) in self.steps.iter().enumerate() {
            let [a, b] = step.operands.map(|operand| self.word_before(index, operand));
            let (entry_kind, word) = match step.operation {
                Operation::Constant => (0, step.number),
                Operation::Bias => (entry_kind::REGISTER, step.number),
                Operation::Register => frame
                    .register(step.number, vectors)
                    .map_or((0, 0), |it| (entry_kind::REGISTER, it)),
                Operation::Load => self.load(a.wrapping_add(step.number) as usize, step.size),
                Operation::Text => self.measure_text(a as usize, step.number as usize),
                Operation::Block if self.can_read(a as usize, step.number as usize) => {
                    (entry_kind::MEMORY, step.number)
                }
                Operation::Block => (entry_kind::FAULT, 0),
                Operation::Add => (0, a.wrapping_add(b)),
                Operation::Subtract => (0, a.wrapping_sub(b)),
                Operation::Multiply => (0, a.wrapping_mul(b)),
                Operation::And => (0, a & b),
                Operation::Or => (0, a | b),
                Operation::ShiftLeft => (0, a.wrapping_shl(b as u32)),
                Operation::ShiftRight => (0, a.wrapping_shr(b as u32)),
                Operation::ShiftRightSigned => (0, (a as i64).wrapping_shr(b as u32) as u64),
            };
            self.words[index % MAX_STEPS].write(word);
            self.entry_kind[index % MAX_STEPS].write(entry_kind);
            self.size += if entry_kind == 0 { 0 } else { ENTRY_SIZE + room(step, word) };
        }
    }

    #[inline(always)]
    fn word_before(&self, index: usize, operand: u8) -> u64 {
        let word = self.words.get(usize::from(operand)).filter(|_| usize::from(operand) < index);
        // SAFETY: every earlier step has written its word.
        word.map_or(0, |word| unsafe { word.assume_init() })
    }

    fn can_read(&mut self, start: usize, length: usize) -> bool {
        let Some(last) = start.checked_add(length.max(1) - 1) else { return false };
        let is_in_frame = start.abs_diff(self.stack_pointer).max(length) <= NEAR;
        (start / SMALLEST_PAGE..last / SMALLEST_PAGE + 1).all(|page| {
            let is_known = page == self.pages[0] || page == self.pages[1];
            let is_readable =
                is_known || sys::is_readable(page * SMALLEST_PAGE).unwrap_or(is_in_frame);
            if is_readable && !is_known {
                self.pages[1] = page;
            }
            is_readable
        })
    }

    fn load(&mut self, first: usize, size: u8) -> (u8, u64) {
        let size = usize::from(size).clamp(1, 8);
        if !self.can_read(first, size) {
            return (entry_kind::FAULT, 0);
        }
        // SAFETY: an aligned word lies in one page, which was found readable, and is read in one
        // piece.
        let [low, high] = [first, first + size - 1]
            .map(|at| unsafe { ((at & !7) as *const u64).read_volatile() });
        let word = ((u128::from(high) << 64 | u128::from(low)) >> (8 * (first % 8))) as u64;
        (entry_kind::MEMORY, word & u64::MAX >> (64 - 8 * size))
    }

    fn measure_text(&mut self, start: usize, limit: usize) -> (u8, u64) {
        let mut length = 0;
        while length <= limit && self.can_read(start.wrapping_add(length), 1) {
            let here = start + length;
            let most = (SMALLEST_PAGE - here % SMALLEST_PAGE).min(limit + 1 - length);
            // SAFETY: that much lies in the page that was found readable.
            let found = unsafe { arch::text_length(here as *const u8, most) };
            length += found;
            if found < most {
                return (entry_kind::TEXT, length as u64);
            }
        }
        (
            if length == 0 { entry_kind::FAULT } else { entry_kind::CUT_TEXT },
            length.min(limit) as u64,
        )
    }

    pub fn write(&self, message: &mut Message) {
        for (index, (step, entry_kind)) in self.steps.iter().zip(&self.entry_kind).enumerate() {
            // SAFETY: `take` has written one of each for every step.
            let (entry_kind, word) =
                unsafe { (entry_kind.assume_init(), self.words[index % MAX_STEPS].assume_init()) };
            let address = self.word_before(index, step.operands[0]);
            let (key, length) = match step.operation {
                _ if entry_kind == 0 => continue,
                Operation::Bias => (word, BIAS.into()),
                Operation::Register => (word, step.number),
                Operation::Load => (address.wrapping_add(step.number), step.size.into()),
                Operation::Block => (address, step.number),
                _ => (address, if entry_kind == entry_kind::FAULT { 1 } else { word }),
            };
            let info = EntryInfo::new(entry_kind, length as usize, room(step, word));
            message.put_words([key, info.0]);
            match step.operation {
                Operation::Load => message.put_word(word),
                Operation::Text | Operation::Block => {
                    // SAFETY: `take` found that many bytes readable.
                    unsafe { message.copy(address as usize as *const u8, word as usize) };
                    message.put(&[0; 8][..(word.wrapping_neg() % 8) as usize]);
                }
                _ => {}
            }
        }
    }
}

fn room(step: &Step, word: u64) -> usize {
    match step.operation {
        Operation::Load => 8,
        Operation::Text | Operation::Block => (word as usize).next_multiple_of(8),
        _ => 0,
    }
}
