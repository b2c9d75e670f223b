//! System calls as bytes. Each has only what differs from the previous call of its type in the run.

use crate::event_codec::tag;
use crate::wire::{Decoded, Input, Put, UNDEFINED};
use crate::{Definitions, EventTypeId, StackId, Syscall, SyscallEnd};
use rustc_hash::FxHashMap;
use tracewright_syscalls::Memory;

/// The arguments and the result each have a bit in the mask of changes, and these come after them.
const WORDS: usize = 7;
const MEMORY: u64 = 1 << 7;
const PATHS: u64 = 1 << 8;
const STACK: u64 = 1 << 9;

#[derive(Default)]
struct Previous {
    words: [u64; 8],
    memory: Vec<u8>,
    paths: String,
    stack: Option<StackId>,
}

/// The last call of each type in a run. A run starts with calls that are all zeros.
#[derive(Default)]
pub struct PreviousSyscalls {
    by_type: FxHashMap<EventTypeId, Box<Previous>>,
    /// The last paths that were written, for any type. The next are mostly the same, or near them.
    paths: String,
}

impl PreviousSyscalls {
    pub fn encode(&mut self, out: &mut Vec<u8>, call: &Syscall) {
        let previous = self.by_type.entry(call.event_type).or_default();
        let differs = |index: &usize| call.words[*index] != previous.words[*index];
        let mut changes: u64 = (0..WORDS).filter(differs).map(|index| 1 << index).sum();
        changes |= if call.memory.0 != previous.memory { MEMORY } else { 0 };
        changes |= if call.paths != previous.paths { PATHS } else { 0 };
        changes |= if call.stack != previous.stack { STACK } else { 0 };
        out.put_varint(tag(call.event_type, call.end.number()));
        out.put_varint(changes);
        for index in (0..WORDS).filter(|index| changes >> index & 1 == 1) {
            out.put_signed(call.words[index].wrapping_sub(previous.words[index]).cast_signed());
            previous.words[index] = call.words[index];
        }
        if changes & MEMORY != 0 {
            out.put_bytes(call.memory.0);
            call.memory.0.clone_into(&mut previous.memory);
        }
        if changes & PATHS != 0 {
            let pairs = call.paths.bytes().zip(self.paths.bytes());
            let shared = call.paths.floor_char_boundary(pairs.take_while(|(a, b)| a == b).count());
            out.put_varint((self.paths.len() - shared) as u64);
            out.put_bytes(&call.paths.as_bytes()[shared..]);
            call.paths.clone_into(&mut self.paths);
            call.paths.clone_into(&mut previous.paths);
        }
        if changes & STACK != 0 {
            out.put_optional(call.stack.map(|stack| stack.0));
            previous.stack = call.stack;
        }
        out.put_varint(call.elapsed());
    }

    pub fn decode(
        &mut self,
        (event_type, variant): (EventTypeId, u32),
        input: &mut Input,
        defined: &Definitions,
    ) -> Decoded<Syscall<'_>> {
        let end = SyscallEnd::from_number(variant).ok_or(UNDEFINED)?;
        let Previous { words, memory, paths, stack } =
            &mut **self.by_type.entry(event_type).or_default();
        let changes = input.varint()?;
        for index in (0..WORDS).filter(|index| changes >> index & 1 == 1) {
            words[index] = words[index].wrapping_add_signed(input.signed()?);
        }
        if changes & MEMORY != 0 {
            input.bytes()?.clone_into(memory);
        }
        if changes & PATHS != 0 {
            let shared = (self.paths.len() as u64).checked_sub(input.varint()?);
            let shared = shared.filter(|&end| self.paths.is_char_boundary(end as usize));
            self.paths.truncate(shared.ok_or(UNDEFINED)? as usize);
            self.paths.push_str(input.text()?);
            paths.clone_from(&self.paths);
        }
        if changes & STACK != 0 {
            *stack = input.optional()?.map(StackId);
            if stack.is_some_and(|stack| stack.0 as usize >= defined.stacks.count()) {
                return Err(UNDEFINED);
            }
        }
        words[WORDS] = input.varint()?;
        Ok(Syscall { event_type, end, stack: *stack, words, memory: Memory(memory), paths })
    }
}
