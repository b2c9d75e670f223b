//! Copies the calling thread's stack for the recorder to unwind, without reading past its end.

use crate::lane::Message;
use crate::process::Process;
use crate::thread::{Owner, Thread};
use crate::{arch, sys};
use tracewright_channel::message::LONGEST_STACK;

/// For a fiber or an alternate signal stack, whose top is not known.
const LONGEST_OTHER_STACK: usize = 64 << 10;

/// Whether the call whose stack pointer was `then` is sure to be gone, now that it is `here`.
pub fn has_left(process: &Process, owner: &Owner, then: usize, here: usize) -> bool {
    // A signal's frame is larger than this, so a handler is never so near to what it interrupted.
    const SAME_DEPTH: usize = 512;
    let top = if owner.tid == owner.pid { process.main_stack_top } else { arch::thread_storage() };
    // Higher up means returned only within one stack: not between fibers, nor on an alternate one.
    // An odd one is an LTTng probe, whose fields may reach another tracepoint just below it.
    (then.abs_diff(here) < SAME_DEPTH && (then & 1 == 0 || here >= then))
        || ((then..top).contains(&here)
            && top - then <= 64 * LONGEST_STACK
            && sys::is_on_alternate_stack() == Some(false)
            && (then..top).step_by(process.page_size).all(|at| sys::is_readable(at) == Some(true)))
}

pub struct StackCopy<'a> {
    registers: &'a [usize; arch::SAVED_REGISTERS],
    length: usize,
    hit_limit: bool,
    /// The return address of the frame that the stack should start with, or 0 for the first.
    call_site: usize,
}

impl<'a> StackCopy<'a> {
    pub fn measure(
        process: &Process,
        thread: &Thread,
        registers: &'a [usize; arch::SAVED_REGISTERS],
        call_site: usize,
    ) -> Self {
        let start = registers[arch::SAVED_STACK_POINTER];
        // libc puts a thread's own storage just above its stack.
        let is_above = |top: &usize| top.wrapping_sub(start) <= 64 * LONGEST_STACK;
        let top =
            [arch::thread_storage(), process.main_stack_top].into_iter().filter(is_above).min();
        let wanted = top.map_or(LONGEST_OTHER_STACK, |top| (top - start).min(LONGEST_STACK));
        let (end, known) = (start + wanted, thread.mapped_stack.get());

        let known = Some(known).filter(|&known| {
            known != 0 && top.is_some_and(|top| top.wrapping_sub(known) <= LONGEST_STACK)
        });
        let unknown = (start.next_multiple_of(process.page_size)
            ..known.map_or(end, |known| known.min(end)))
            .step_by(process.page_size);
        // A sandbox rules out asking, but the main thread's stack has no holes.
        let is_main_stack = top == Some(process.main_stack_top);
        let hole =
            unknown.into_iter().find(|&page| !sys::is_readable(page).unwrap_or(is_main_stack));
        if hole.is_none() && top == Some(end) {
            thread.mapped_stack.set(known.map_or(start, |known| known.min(start)));
        }
        let length = (hole.unwrap_or(end) - start) & !7;
        Self { registers, length, call_site, hit_limit: hole.is_none() && top != Some(end) }
    }

    #[cfg(waits)]
    pub fn cut_to(self, limit: usize) -> Self {
        Self {
            length: self.length.min(limit),
            hit_limit: self.hit_limit || self.length > limit,
            ..self
        }
    }

    pub fn size(&self) -> usize {
        8 * (4 + arch::SAVED_REGISTERS) + self.length
    }

    pub fn write(&self, message: &mut Message) {
        let about = [
            self.length as u64,
            self.hit_limit.into(),
            self.call_site as u64,
            arch::SAVED_REGISTER_MASK,
        ];
        about
            .into_iter()
            .chain(self.registers.map(|it| it as u64))
            .for_each(|word| message.put_word(word));
        // SAFETY: `measure` found each page readable.
        unsafe {
            message.copy(self.registers[arch::SAVED_STACK_POINTER] as *const u8, self.length)
        };
    }
}

#[cfg(waits)]
pub type Visitor<'a> = &'a mut dyn FnMut(&[usize; arch::SAVED_REGISTERS]);

/// What [`arch::visit_registers`] calls.
#[cfg(waits)]
pub extern "C" fn visit(
    visitor: &mut Visitor,
    _: usize,
    registers: &[usize; arch::SAVED_REGISTERS],
) {
    visitor(registers);
}
