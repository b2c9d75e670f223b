//! Runs a fetch program.

use super::readable::{Readable, TextExtent};
use crate::arch::hooks::{Frame, Vectors};
use crate::writer::Message;
use core::mem::MaybeUninit;
use tracewright_channel::snapshot::{BIAS, ENTRY_SIZE, EntryInfo, entry_kind};
use tracewright_channel::steps::{MAX_STEPS, Operation, Step};

/// The results of a fetch program. It is large, so it is made in place and only as much of it is
/// written as is used.
pub struct Snapshot {
    steps: &'static [Step],
    /// Each step's result. For a string or a block, that is its length.
    words: [MaybeUninit<u64>; MAX_STEPS],
    /// The kind of entry that each step adds to the snapshot, or 0 for none.
    entry_kind: [MaybeUninit<u8>; MAX_STEPS],
    /// How many bytes [`Self::write`] will add to a message.
    pub size: usize,
}

impl Snapshot {
    #[inline(always)]
    pub fn empty() -> Self {
        let words = [const { MaybeUninit::uninit() }; _];
        let entry_kind = [const { MaybeUninit::uninit() }; _];
        Self { steps: &[], words, entry_kind, size: 0 }
    }

    pub fn take(&mut self, steps: &'static [Step], frame: &Frame, vectors: &Vectors) {
        self.steps = steps.get(..MAX_STEPS).unwrap_or(steps);
        let mut memory = Readable::new(frame.stack_pointer());
        for (index, step) in self.steps.iter().enumerate() {
            let [a, b] = step.operands.map(|operand| self.word_before(index, operand));
            let (entry_kind, word) = match step.operation {
                Operation::Constant => (0, step.number),
                Operation::Bias => (entry_kind::REGISTER, step.number),
                Operation::Register => frame
                    .register(step.number, vectors)
                    .map_or((0, 0), |it| (entry_kind::REGISTER, it)),
                Operation::Load => memory
                    .load(a.wrapping_add(step.number) as usize, step.size.clamp(1, 8).into())
                    .map_or((entry_kind::FAULT, 0), |word| (entry_kind::MEMORY, word)),
                Operation::Text => match memory.text(a as usize, step.number as usize) {
                    Some(TextExtent { length, is_whole: true }) => {
                        (entry_kind::TEXT, length as u64)
                    }
                    Some(TextExtent { length, .. }) => (entry_kind::CUT_TEXT, length as u64),
                    None => (entry_kind::FAULT, 0),
                },
                Operation::Block if memory.has(a as usize, step.number as usize) => {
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
