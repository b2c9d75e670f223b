//! Takes the calling thread's stack for a message, without reading past its end. It is walked if
//! possible, and otherwise copied for the recorder to unwind.

use crate::process::Process;
use crate::thread::{Owner, Thread};
use crate::walk::Walk;
use crate::writer::{ChunkWriter, Message};
use crate::{arch, python, sys};
use core::cell::Cell;
use tracewright_channel::Setting;
use tracewright_channel::body::{MissingRule, StackHeader, StackParts};
use tracewright_channel::message::{DEEPEST_STACK, LONGEST_STACK};
use tracewright_channel::rules::KnownFrame;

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
#[inline]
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

/// The words of a stack that a walk may read.
pub struct StackMemory {
    /// The stack pointer.
    start: usize,
    /// This many bytes from there are known to be mapped.
    mapped: Cell<usize>,
    /// How many bytes from there may turn out to be.
    limit: usize,
    page_size: usize,
}

impl StackMemory {
    #[inline(always)]
    fn above(process: &Process, thread: &Thread, start: usize) -> Self {
        let page_size = process.page_size;
        let own = top_of_own_stack(process, thread, start).map(|top| top - start);
        let mapped = own.unwrap_or(start.wrapping_neg() & (page_size - 1));
        Self {
            start,
            mapped: Cell::new(mapped),
            limit: own.unwrap_or(LONGEST_OTHER_STACK),
            page_size,
        }
    }

    /// Returns whether all from the stack pointer up to `end` is mapped.
    #[inline(always)]
    pub fn reaches(&self, end: u64) -> bool {
        let length = (end as usize).wrapping_sub(self.start);
        length <= self.mapped.get() || self.extend_to(length)
    }

    #[inline(always)]
    pub fn read(&self, address: u64) -> Option<u64> {
        let has_word = address as usize >= self.start && self.reaches(address.checked_add(8)?);
        // SAFETY: the word is in a stack that is in use, or in a page that was found readable.
        has_word.then(|| unsafe { (address as usize as *const u64).read_unaligned() })
    }

    #[cold]
    fn extend_to(&self, length: usize) -> bool {
        if length > self.limit {
            return false;
        }
        while self.mapped.get() < length {
            if sys::is_readable(self.start + self.mapped.get()) != Some(true) {
                return false;
            }
            self.mapped.set(self.mapped.get() + self.page_size);
        }
        true
    }
}

/// The stack of a message. Its maker says where it begins, and it is taken as the message is opened.
pub struct Stack<'a> {
    registers: &'a [usize; arch::SAVED_REGISTERS],
    /// Whether the registers are those after a call, and not those at a probed instruction.
    follows_call: bool,
    /// The return address of the frame that the stack should start with, or 0 for the first.
    pub call_site: usize,
    /// If only the innermost frames are wanted, how many bytes of the stack to copy.
    pub inner_bytes: Option<usize>,
    /// Whether the thread is in an allocator.
    pub is_allocating: bool,
    walk: Option<Walk>,
    missing_rule: Option<MissingRule>,
    copy: Option<Extent>,
    python: Option<python::Frames>,
}

impl<'a> Stack<'a> {
    /// `follows_call` is true for the registers that a caller will resume with, and false for those at
    /// a probed instruction.
    #[inline(always)]
    pub fn new(registers: &'a [usize; arch::SAVED_REGISTERS], follows_call: bool) -> Self {
        Self {
            registers,
            follows_call,
            call_site: 0,
            inner_bytes: None,
            is_allocating: false,
            walk: None,
            missing_rule: None,
            copy: None,
            python: None,
        }
    }

    /// Walks or measures it, for the message that the caller is about to write with `writer`.
    pub fn take(&mut self, process: &Process, thread: &Thread, writer: &ChunkWriter) {
        let start = self.registers[arch::SAVED_STACK_POINTER];
        if let (Some(cursor), None) = (arch::cursor_of(self.registers), self.inner_bytes) {
            let memory = StackMemory::above(process, thread, start);
            match Walk::new(process, writer, cursor, self.follows_call, &memory) {
                Ok(walk) => self.walk = Some(walk),
                Err(failure) => self.missing_rule = failure,
            }
        }
        if let Some(walk) = self.walk.as_mut().filter(|_| self.call_site != 0) {
            walk.start_at(self.call_site as u64);
        }
        if self.walk.is_none() || process.channel.header().has(Setting::CheckWalks) {
            let limit = self.inner_bytes.unwrap_or(LONGEST_STACK);
            self.copy = Some(Extent::above(process, thread, start).cut_to(limit));
        }
        self.python = python::Frames::take(self.is_allocating);
    }

    /// Frees its walkers, which has to happen while the caller is still using the writer.
    #[inline(always)]
    pub fn release(&mut self) {
        self.walk = None;
        self.python = None;
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        let added = self.walk.as_ref().map_or(0, |walk| usize::from(walk.change.added));
        let copy_size = |copy: Extent| StackHeader::SIZE + 8 * arch::SAVED_REGISTERS + copy.length;
        StackParts::SIZE
            + self.python.as_ref().map_or(0, |frames| 8 + frames.size())
            + added * KnownFrame::SIZE
            + self.missing_rule.map_or(0, |_| MissingRule::SIZE)
            + self.copy.map_or(0, copy_size)
    }

    /// Writes it, and releases it.
    #[inline(always)]
    pub fn write(&mut self, message: &mut Message) {
        let parts = StackParts {
            has_extras: self.python.is_some(),
            walk: self.walk.as_ref().map(|walk| walk.change),
            has_missing_rule: self.missing_rule.is_some(),
            has_copy: self.copy.is_some(),
        };
        message.put_words(parts.encode());
        if let Some(frames) = self.python.take() {
            message.put_word(frames.size() as u64);
            frames.write(message);
        }
        self.walk.iter().for_each(|walk| walk.write(message));
        self.release();
        if self.copy.is_some() {
            self.write_copy(message);
        }
    }

    fn write_copy(&self, message: &mut Message) {
        let Some(copy) = self.copy else { return };
        self.missing_rule.iter().for_each(|missing| message.put_words(missing.encode()));
        let header = copy.header(self.call_site, arch::SAVED_REGISTER_MASK);
        let registers = self.registers.map(|register| register as u64);
        header.encode().into_iter().chain(registers).for_each(|word| message.put_word(word));
        copy.write(message);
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
