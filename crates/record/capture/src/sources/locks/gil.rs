//! Turns the condition waits inside CPython's global lock into waits for that lock.
//!
//! A thread that wants the GIL waits on a condition, a few milliseconds at a time. The holder signals that
//! as it lets go, under a mutex whose release the agent then reports with its stack.

use super::queue::{Blame, Hold};
use crate::agent::wait_message::WaitMessage;
use crate::moment::Moment;
use rustc_hash::{FxHashMap, FxHashSet};
use tracewright_abi::RuntimeAddress;
use tracewright_channel::locks::{LockType, Locks};
use tracewright_channel::waits::{WaitOutcome, WaitStep};
use tracewright_ingest::Converter;
use tracewright_recording::{Holder, Lock, LockKind, Origin, StackId, Thread, WaitEnd, Writer};

/// A thread that waits again within so many nanoseconds of a time-out has not had the GIL in between.
const RETRY_TIME: u64 = 1_000_000;

struct Waiter {
    lock: Lock,
    stack: StackId,
    blame: Blame,
    /// When the hold began that it is waiting for now, or else the wait itself.
    hold_start: u64,
    /// Its number in the agent's table.
    queue: u32,
    /// When its last condition wait ran out, unless it has begun another.
    timed_out: Option<u64>,
}

#[derive(Default)]
pub struct GilWaits {
    waiters: FxHashMap<Thread, Waiter>,
    /// The threads that have signalled, and are about to release the mutex.
    dropping: FxHashSet<Thread>,
}

impl GilWaits {
    /// Returns whether the message is about a GIL, and so for nobody else.
    pub fn take(&mut self, message: &mut WaitMessage, converter: &mut Converter) -> bool {
        let Moment { time, thread } = message.at;
        let Some(name) = converter.gil_at(thread.pid, RuntimeAddress(message.address)) else {
            return false;
        };
        match message.step {
            WaitStep::Release { .. } if self.dropping.remove(&thread) => {
                let stack = Some(message.unwind(thread.pid, converter, |_| {}));
                self.blame(Holder { tid: thread.tid, stack }, message.at);
                return false;
            }
            _ if message.lock_type != LockType::Condition => return false,
            WaitStep::Wait { queue, .. } => {
                let stack = *message.unwound.insert(message.unwind(thread.pid, converter, |_| {}));
                let is_retry = |it: &&mut Waiter| {
                    it.stack == stack && it.timed_out.is_some_and(|then| time < then + RETRY_TIME)
                };
                if let Some(waiter) = self.waiters.get_mut(&thread).filter(is_retry) {
                    waiter.timed_out = None;
                    return true;
                }
                self.end(message.at, WaitEnd::Taken, converter.writer());
                let lock = Lock { kind: LockKind::Gil, origin: Origin::Variable(name) };
                let blame = Blame::since(time);
                self.waiters.insert(
                    thread,
                    Waiter { lock, stack, blame, hold_start: time, queue, timed_out: None },
                );
            }
            WaitStep::Done(WaitOutcome::GaveUp) => {
                self.waiters.entry(thread).and_modify(|waiter| waiter.timed_out = Some(time));
            }
            WaitStep::Done(_) => self.end(message.at, WaitEnd::Taken, converter.writer()),
            WaitStep::Signal => _ = self.dropping.insert(thread),
            _ => return false,
        }
        true
    }

    fn blame(&mut self, holder: Holder, Moment { time, thread }: Moment) {
        for (other, waiter) in &mut self.waiters {
            if other.pid == thread.pid && *other != thread && waiter.timed_out.is_none() {
                let start = std::mem::replace(&mut waiter.hold_start, time);
                waiter.blame.add(Hold { holder, start, end: time });
            }
        }
    }

    /// A wait that timed out and was not begun again has found the GIL free just then.
    fn end(&mut self, at: Moment, end: WaitEnd, writer: &mut Writer) {
        if let Some(Waiter { lock, stack, blame, timed_out, .. }) = self.waiters.remove(&at.thread)
        {
            let (time, end) = timed_out.map_or((at.time, end), |time| (time, WaitEnd::Taken));
            blame.write(Moment { time, ..at }, lock, stack, end, writer);
        }
    }

    /// Ends the waits of those threads where they stand. `table` is given if the threads are gone.
    pub fn end_waits(
        &mut self,
        time: u64,
        is_ending: impl Fn(Thread) -> bool,
        table: Option<&Locks>,
        writer: &mut Writer,
    ) {
        self.dropping.retain(|&thread| !is_ending(thread));
        let ending: Vec<_> = self.waiters.keys().copied().filter(|&it| is_ending(it)).collect();
        for thread in ending {
            let Waiter { queue, timed_out, .. } = self.waiters[&thread];
            table
                .filter(|_| timed_out.is_none())
                .into_iter()
                .for_each(|it| it.queue(queue).leave(false));
            self.end(Moment { time, thread }, WaitEnd::Unfinished, writer);
        }
    }
}
