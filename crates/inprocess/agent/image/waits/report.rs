//! The messages about waits.

use super::LockTracker;
use super::holds::{self, MOST_HOLDS};
use super::table::Lock;
use crate::stack::{StackCopy, Visitor};
use crate::{arch, thread};
#[cfg(attached)]
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::Setting;
use tracewright_channel::locks::{outcome, step};
use tracewright_channel::message::{HEADER_SIZE, Head, LONGEST_STACK, kind};

impl LockTracker {
    #[inline(never)]
    pub fn now(self) -> u64 {
        thread::current().stamp(self.process)
    }

    /// With at most `stack_limit` bytes of the stack, or none for 0.
    #[inline(never)]
    pub fn report(
        self,
        step: u16,
        stamp: u64,
        lock: Lock,
        flags: u64,
        words: &[u64],
        stack_limit: usize,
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
        let first = [stamp, lock.address as u64, lock.lock_type as u64, flags];
        let write = |stack: Option<StackCopy>| {
            let size = 8 * (first.len() + words.len()) + stack.as_ref().map_or(0, StackCopy::size);
            thread.write(process, Head::new(kind::WAITING, step, HEADER_SIZE + size), |message| {
                first.iter().chain(words).for_each(|&word| message.put_word(word));
                stack.iter().for_each(|stack| stack.write(message));
            });
        };
        if stack_limit == 0 {
            return write(None);
        }
        let mut visitor: Visitor = &mut |registers| {
            write(Some(StackCopy::measure(process, thread, registers, 0).cut_to(stack_limit)))
        };
        // SAFETY: that is a visitor, and it outlives the call.
        unsafe { arch::visit_registers(&raw mut visitor as usize) };
    }

    /// `sleep` does the waiting, and gives a result and an [`outcome`].
    #[inline(always)]
    pub fn wait<T>(
        self,
        lock: Lock,
        flags: u64,
        about: [u64; 2],
        sleep: impl FnOnce() -> (T, u64),
    ) -> (T, u64) {
        let queue = self.queue_of(lock, flags);
        self.locks.queue(queue).join();
        self.report_wait(lock, flags, [queue.into(), about[0], about[1]]);
        #[cfg(attached)]
        let joined_at = crate::attached::JOINED_AT.load(Relaxed);
        let (result, ended) = sleep();
        // The queue is another recorder's by now.
        #[cfg(attached)]
        if joined_at != crate::attached::JOINED_AT.load(Relaxed) {
            return (result, ended);
        }
        self.report(step::DONE, 0, lock, flags, &[ended], 0);
        // Its holder has yet to be heard from.
        self.locks.queue(queue).leave(ended == outcome::GAVE_UP);
        (result, ended)
    }

    #[inline(never)]
    fn report_wait(self, lock: Lock, flags: u64, first: [u64; 3]) {
        let mut words = [0; 4 + 2 * MOST_HOLDS];
        let holds = holds::current();
        let count = holds.iter().len();
        let held = holds.iter().flat_map(|hold| [hold.address as u64, hold.lock_type as u64]);
        let all = first.into_iter().chain([count as u64]).chain(held);
        words.iter_mut().zip(all).for_each(|(place, word)| *place = word);
        self.report(
            step::WAIT,
            0,
            lock,
            flags,
            words.get(..4 + 2 * count).unwrap_or(&words),
            LONGEST_STACK,
        );
    }
}
