//! Puts together the stacks that BPF programs send through a ring, in several records each.

use super::kernel_stacks::KernelStacks;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tracewright_abi::Arch;
use tracewright_channel::rules::KnownFrame;
use tracewright_ingest::{Converter, Extras, UserState, registers_as_sampled};
use tracewright_recording::{StackId, Thread};
use tracewright_uprobe::{SavedRegisters, StackPart, WalkRules};

pub struct StackParts {
    stacks: KernelStacks,
    /// The part of each thread's stack that has come so far.
    copies: FxHashMap<Thread, Vec<u8>>,
    /// The extras of the stack that is coming for each thread.
    extras: FxHashMap<Thread, Extras>,
}

fn copied_stack(registers: &SavedRegisters, stack: Vec<u8>, is_narrow: bool) -> Option<UserState> {
    let (register_mask, values) =
        registers_as_sampled(Arch::HOST, registers.pc(), |it| registers.get(it))?;
    Some(UserState::Copy {
        is_32_bit: is_narrow || Arch::HOST.word_size() == 4,
        registers: values,
        register_mask,
        hit_limit: stack.len() > StackPart::FULL_COPY,
        stack,
    })
}

fn walked_stack(bytes: &[u8]) -> UserState {
    let mut words = bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
    let mut frames = Vec::with_capacity(bytes.len() / KnownFrame::SIZE);
    frames.extend(std::iter::from_fn(|| KnownFrame::decode(&mut words)));
    UserState::Walked(frames)
}

impl StackParts {
    pub fn new(rules: Option<Rc<WalkRules>>) -> Self {
        Self {
            stacks: KernelStacks::new(rules),
            copies: FxHashMap::default(),
            extras: FxHashMap::default(),
        }
    }

    /// Returns the stack if that was its last part. `is_narrow` says that the thread runs 32-bit code.
    pub fn take(
        &mut self,
        thread: Thread,
        part: StackPart,
        is_narrow: bool,
        converter: &mut Converter,
    ) -> Option<StackId> {
        let user = match part {
            StackPart::Extras(stream) => {
                let extras = self.extras.entry(thread).or_default();
                extras.read(stream).expect("the program writes whole entries");
                extras.take_definitions(thread).into_iter().for_each(|it| converter.take(it));
                return None;
            }
            StackPart::StackBytes(bytes) => {
                self.copies.entry(thread).or_default().extend(bytes);
                return None;
            }
            StackPart::Frames(bytes) => walked_stack(bytes),
            StackPart::Registers(registers) => {
                let stack = self.copies.remove(&thread).unwrap_or_default();
                copied_stack(&registers, stack, is_narrow)?
            }
        };
        let user = user.with(self.extras.remove(&thread).unwrap_or_default());
        Some(self.stacks.intern(thread.pid, &user, None, converter).id)
    }

    /// Drops what has come of a stack whose end was lost, or is not wanted.
    #[inline]
    pub fn forget(&mut self, thread: Thread) {
        if !self.copies.is_empty() || !self.extras.is_empty() {
            self.copies.remove(&thread);
            self.extras.remove(&thread);
        }
    }
}
