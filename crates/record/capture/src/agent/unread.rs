//! The messages of a chunk that are still to be read, as the hot loops see them.

use super::timeline::ClockInterval;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_channel::message::{HEADER_SIZE, Head};
use tracewright_recording::EventRun;

#[derive(Clone, Copy)]
pub struct Unread<'a> {
    pub words: &'a [AtomicU64],
    /// It gives the times of their stamps. A message after its end has to wait.
    pub interval: ClockInterval,
    /// How many messages have been read.
    pub taken: u64,
}

/// A whole message that a run has room for.
#[derive(Clone, Copy)]
pub struct NextMessage<'a> {
    pub head: Head,
    pub time: u64,
    pub body: &'a [AtomicU64],
    /// The words that follow it.
    pub after: &'a [AtomicU64],
}

#[inline(always)]
pub fn loaded(words: &[AtomicU64]) -> impl ExactSizeIterator<Item = u64> {
    words.iter().map(|word| word.load(Relaxed))
}

impl<'a> Unread<'a> {
    /// Returns 0 if there is no message.
    #[inline(always)]
    pub fn next_kind(&self) -> u8 {
        loaded(self.words).next().map_or(0, |head| Head(head).kind())
    }

    /// Returns the next message, unless it is cut, is too late, or does not fit in the run.
    #[inline(always)]
    pub fn peek(&self, run: &impl EventRun) -> Option<NextMessage<'a>> {
        self.peek_with(Head(loaded(self.words).next()?), run)
    }

    /// Does the same if the next message has that head. Its end is then known without waiting for it.
    #[inline(always)]
    pub fn peek_if(&self, head: Head, run: &impl EventRun) -> Option<NextMessage<'a>> {
        self.peek_with(head, run).filter(|_| loaded(self.words).next() == Some(head.0))
    }

    #[inline(always)]
    fn peek_with(&self, head: Head, run: &impl EventRun) -> Option<NextMessage<'a>> {
        let ([_, stamp], after) = self.words.split_first_chunk()?;
        let stamp = stamp.load(Relaxed);
        let (body, after) = after.split_at_checked((head.size()? - HEADER_SIZE) / 8)?;
        fetch_beyond(body);
        let time = self.interval.time(stamp);
        let is_taken = stamp <= self.interval.last_stamp && run.takes(time);
        is_taken.then_some(NextMessage { head, time, body, after })
    }

    /// Goes past one message, which `after` follows.
    #[inline(always)]
    pub fn advance_to(&mut self, after: &'a [AtomicU64]) {
        self.words = after;
        self.taken += 1;
    }
}

/// The program's CPU wrote these lines, and fetching each only when it is read would take longer
/// than all else that we do with an event.
#[inline(always)]
pub fn fetch_beyond(words: &[AtomicU64]) {
    let _ahead = words.as_ptr().wrapping_byte_add(2048);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_ahead.cast())
    }
}
