//! Writes the messages about waits.

use super::LockTracker;
use super::holds::{self, MAX_HOLDS};
use super::table::Lock;
use crate::stack::{Stack, Visitor};
use crate::{arch, thread};
#[cfg(attached)]
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::Setting;
use tracewright_channel::locks::step;
use tracewright_channel::message::{HEADER_SIZE, Head, kind};
use tracewright_channel::waits::{HeldLock, WaitContext, WaitHeader, WaitOutcome, WaitStep};

/// A new lock's stack only has to name it: this much reaches from the agent, through a C++
/// library's wrappers, to the program.
const NAMING_STACK_BYTES: usize = 1536;

/// How much of the stack a message has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StackPart {
    None,
    Naming,
    Whole,
}

impl LockTracker {
    #[inline(never)]
    pub fn now(self) -> u64 {
        thread::current().stamp(self.process)
    }

    /// Reports a step, with a stack if the step has one. It is inlined, so the step costs nothing.
    #[inline(always)]
    pub fn report(self, step: WaitStep, held_since: u64, lock: Lock, flags: u64) {
        let part = match step {
            WaitStep::New { .. } => StackPart::Naming,
            _ if step.has_stack() => StackPart::Whole,
            _ => StackPart::None,
        };
        step.encode(|words| self.write(step.id(), held_since, lock, flags, words, part));
    }

    #[inline(never)]
    fn write(
        self,
        step: u16,
        held_since: u64,
        lock: Lock,
        flags: u64,
        words: &[u64],
        part: StackPart,
    ) {
        let process = self.process;
        let thread = thread::current();
        let is_about_holds = matches!(step, step::NEW | step::RELEASE | step::SIGNAL);
        if !process.is_recorded()
            || (is_about_holds && !process.channel.header().has(Setting::Holds))
        {
            return;
        }
        thread.ensure_initialized(process);
        let address = lock.address as u64;
        let first = WaitHeader { held_since, address, lock_type: lock.lock_type, flags }.encode();
        let head = Head::new(kind::WAITING, step, HEADER_SIZE + 8 * (first.len() + words.len()));
        let write = |stack: Option<&mut Stack>| {
            thread.write_with_stack(process, head, stack, |message, stack| {
                first.iter().chain(words).for_each(|&word| message.put_word(word));
                stack.into_iter().for_each(|stack| stack.write(message));
            });
        };
        if part == StackPart::None {
            return write(None);
        }
        let inner_bytes = (part == StackPart::Naming).then_some(NAMING_STACK_BYTES);
        let mut visitor: Visitor = &mut |registers| {
            let mut stack = Stack::new(registers, true);
            stack.inner_bytes = inner_bytes;
            write(Some(&mut stack));
        };
        // SAFETY: that is a visitor, and it outlives the call.
        unsafe { arch::visit_registers(&raw mut visitor as usize) };
    }

    /// Reports a wait and its end. `sleep` does the waiting, and returns the program's result too.
    #[inline(always)]
    pub fn wait<T>(
        self,
        lock: Lock,
        flags: u64,
        context: WaitContext,
        sleep: impl FnOnce() -> (T, WaitOutcome),
    ) -> (T, WaitOutcome) {
        let queue = self.queue_of(lock, flags);
        self.locks.queue(queue).join();
        self.report_wait(lock, flags, queue, context);
        #[cfg(attached)]
        let joined_at = crate::attached::JOINED_AT.load(Relaxed);
        let (result, ended) = sleep();
        // The queue is another recorder's by now.
        #[cfg(attached)]
        if joined_at != crate::attached::JOINED_AT.load(Relaxed) {
            return (result, ended);
        }
        self.report(WaitStep::Done(ended), 0, lock, flags);
        // A waiter that gave up still needs the release, to learn who held the lock.
        self.locks.queue(queue).leave(ended == WaitOutcome::GaveUp);
        (result, ended)
    }

    #[inline(never)]
    fn report_wait(self, lock: Lock, flags: u64, queue: u32, context: WaitContext) {
        let mut words = [0; 4 + 2 * MAX_HOLDS];
        let holds = holds::current();
        let count = holds.iter().len();
        let held = holds.iter().flat_map(|hold| {
            HeldLock { address: hold.address as u64, lock_type: hold.lock_type }.encode()
        });
        WaitStep::Wait { queue, context, held_count: count }.encode(|first| {
            let all = first.iter().copied().chain(held);
            words.iter_mut().zip(all).for_each(|(place, word)| *place = word);
        });
        self.write(
            step::WAIT,
            0,
            lock,
            flags,
            words.get(..4 + 2 * count).unwrap_or(&words),
            StackPart::Whole,
        );
    }
}
