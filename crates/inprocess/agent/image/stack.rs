//! Copies the calling thread's stack for the recorder to unwind, without reading past its end.

use crate::process::Process;
use crate::thread::{Owner, Thread};
use crate::writer::Message;
use crate::{arch, sys};
use tracewright_channel::Setting;
use tracewright_channel::body::StackHeader;
use tracewright_channel::message::{DEEPEST_STACK, LONGEST_STACK};

/// The most bytes to copy from a fiber's or an alternate signal stack, whose top is not known.
const LONGEST_OTHER_STACK: usize = 64 << 10;

/// Returns whether the call whose stack pointer was `then` is sure to be gone, now that the stack
/// pointer is `here`.
pub fn has_left(process: &Process, owner: &Owner, then: usize, here: usize) -> bool {
    // A signal's frame is larger than this, so a handler is never so near to what it interrupted.
    const SAME_DEPTH: usize = 512;
    let top = if owner.tid == owner.pid { process.main_stack_top } else { arch::thread_storage() };
    // Higher up means returned only within one stack: not between fibers, nor on an alternate one.
    // An odd one is an LTTng probe, whose fields may reach another tracepoint just below it.
    (then.abs_diff(here) < SAME_DEPTH && (then & 1 == 0 || here >= then))
        || ((then..top).contains(&here)
            && top - then <= DEEPEST_STACK
            && sys::is_on_alternate_stack() == Some(false)
            && (then..top).step_by(process.page_size).all(|at| sys::is_readable(at) == Some(true)))
}

/// Part of a stack, from a stack pointer up.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub start: usize,
    pub length: usize,
    hit_limit: bool,
    /// It may reach into memory that another thread can unmap meanwhile.
    is_unsure: bool,
}

/// Returns the top of the stack that the calling thread began with.
pub fn initial_stack_top(process: &Process) -> usize {
    let is_first = arch::thread_pointer() == process.first_thread_pointer;
    // libc puts any other thread's storage just above its stack, and a guard below.
    if is_first { process.main_stack_top } else { arch::thread_storage() }
}

/// Returns that top, or `None` if `start` is on some other stack.
fn top_of_own_stack(process: &Process, thread: &Thread, start: usize) -> Option<usize> {
    let is_first = arch::thread_pointer() == process.first_thread_pointer;
    let top = initial_stack_top(process);
    (top.wrapping_sub(start) <= DEEPEST_STACK).then_some(())?;
    let mut known = Some(thread.mapped_stack.get()).filter(|&it| it != 0).unwrap_or(top);
    while known > start {
        known = (known - 1) & !(process.page_size - 1);
        // A sandbox rules out asking, but the first thread's stack has no holes.
        sys::is_readable(known).unwrap_or(is_first).then_some(())?;
        thread.mapped_stack.set(known);
    }
    Some(top)
}

impl Extent {
    /// Covers a stack whose top is known.
    pub fn up_to(start: usize, top: usize) -> Self {
        Self { start, length: (top - start) & !7, ..Self::default() }
    }

    /// Covers the stack from `start` to its top or, if that is not known, to the first unreadable
    /// page.
    pub fn above(process: &Process, thread: &Thread, start: usize) -> Self {
        if let Some(top) = top_of_own_stack(process, thread, start) {
            return Self::up_to(start, top);
        }
        let end = start.saturating_add(LONGEST_OTHER_STACK);
        let mut pages = (start.next_multiple_of(process.page_size)..end).step_by(process.page_size);
        let hole = pages.find(|&page| sys::is_readable(page) != Some(true));
        Self {
            hit_limit: hole.is_none(),
            is_unsure: true,
            ..Self::up_to(start, hole.unwrap_or(end))
        }
    }

    pub fn cut_to(self, limit: usize) -> Self {
        let hit_limit = self.hit_limit || self.length > limit;
        Self { length: self.length.min(limit), hit_limit, ..self }
    }

    /// Returns the words that come before the registers in a message.
    pub fn header(&self, call_site: usize, register_mask: u64) -> StackHeader {
        StackHeader {
            length: self.length as u64,
            is_truncated: self.hit_limit,
            call_site: call_site as u64,
            register_mask,
        }
    }

    pub fn write(&self, message: &mut Message) {
        let can_read_itself =
            |process: &&Process| process.channel.header().has(Setting::CanReadItself);
        let process = crate::process::get().filter(|_| self.is_unsure).filter(can_read_itself);
        match process.and_then(|_| sys::pid()) {
            // SAFETY: each part is the message's.
            Some(pid) => message.fill(self.length, |to, done, part| unsafe {
                sys::copy_what_is_mapped(pid, self.start + done, to, part)
            }),
            // SAFETY: each page is of a stack that is in use, or was found readable.
            None => unsafe { message.copy(self.start as *const u8, self.length) },
        }
    }
}

/// The registers and the part of the stack that a message is going to carry.
pub struct StackCopy<'a> {
    registers: &'a [usize; arch::SAVED_REGISTERS],
    extent: Extent,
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
        let extent = Extent::above(process, thread, registers[arch::SAVED_STACK_POINTER]);
        Self { registers, extent: extent.cut_to(LONGEST_STACK), call_site }
    }

    #[cfg(waits)]
    pub fn cut_to(self, limit: usize) -> Self {
        Self { extent: self.extent.cut_to(limit), ..self }
    }

    pub fn size(&self) -> usize {
        StackHeader::SIZE + 8 * arch::SAVED_REGISTERS + self.extent.length
    }

    pub fn write(&self, message: &mut Message) {
        let header = self.extent.header(self.call_site, arch::SAVED_REGISTER_MASK);
        header
            .encode()
            .into_iter()
            .chain(self.registers.map(|it| it as u64))
            .for_each(|word| message.put_word(word));
        self.extent.write(message);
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
