//! Writes the calls of one kernel function.
//!
//! A kretprobe follows only so many calls at once, and the kernel does not report what it has missed.
//! A call whose return never comes is written as unwound. A return whose entry is missing is written
//! with no duration.

use crate::moment::Moment;
use crate::pairing::{CallListener, CallStack, End, EndedCall, OpenCall, Pairing};
use rustc_hash::FxHashMap;
use tracewright_abi::Arch;
use tracewright_binary::{Convention, TermContext};
use tracewright_fetch::Snapshot;
use tracewright_recording::{Body, EventTypeId, Record, Thread, Writer};
use tracewright_schema::Values;
use tracewright_uprobe::kprobes::Payload;

/// The open calls of one site. Sites are paired apart, since two may share a stack pointer.
pub struct SiteCalls {
    function: EventTypeId,
    pairing: Pairing<()>,
    /// Only the threads that have open calls.
    stacks: FxHashMap<Thread, CallStack<()>>,
}

/// Writes the ends of calls.
struct EndWriter<'a> {
    function: EventTypeId,
    writer: &'a mut Writer,
    has_written_return: bool,
}

pub fn write_event(event_type: EventTypeId, at: Moment, payload: &[u8], writer: &mut Writer) {
    let values = Values { words: &[Values::span(0, payload.len(), false)], data: payload };
    let body = Body::Event { event_type, values, stack: None };
    writer.record(&Record { time: at.time, thread: at.thread, body });
}

impl<'a> EndWriter<'a> {
    fn new(function: EventTypeId, writer: &'a mut Writer) -> Self {
        Self { function, writer, has_written_return: false }
    }

    fn write(&mut self, start: u64, at: Moment, end: End) {
        let data = if let End::Returned(payload) = end { payload } else { &[] };
        let unwound = end == End::Unwound;
        let result = Values { words: &[Values::span(0, data.len(), false)], data };
        let duration = at.time.saturating_sub(start);
        let body = Body::Leave { event_type: self.function, duration, unwound, result };
        self.writer.record(&Record { time: at.time, thread: at.thread, body });
        self.has_written_return |= !unwound;
    }

    fn abandon(&mut self, stack: CallStack<()>, at: Moment) {
        stack.open.iter().rev().for_each(|call| self.write(call.time, at, End::Unwound));
    }
}

impl CallListener<()> for EndWriter<'_> {
    fn call_ended(&mut self, ended: EndedCall<()>, _outer: &mut [OpenCall<()>]) {
        self.write(ended.call.time, ended.at, ended.end);
    }
}

/// A probe at a system call has none.
fn stack_pointer(payload: &[u8]) -> Option<u64> {
    let register = Convention::of(Arch::HOST).stack_pointer();
    Snapshot::of(Payload::of(payload).snapshot).register(register).ok()
}

impl SiteCalls {
    pub fn new(function: EventTypeId) -> Self {
        Self { function, pairing: Pairing::default(), stacks: FxHashMap::default() }
    }

    pub fn entered(&mut self, at: Moment, payload: &[u8], writer: &mut Writer) {
        self.enter(stack_pointer(payload).unwrap_or(0), at, writer);
        write_event(self.function, at, payload, writer);
    }

    fn enter(&mut self, sp: u64, at: Moment, writer: &mut Writer) {
        let ends = &mut EndWriter::new(self.function, writer);
        let stack = self.stacks.entry(at.thread).or_default();
        self.pairing.make_way(stack, sp, false, at, ends);
        stack.open.push(OpenCall { sp, time: at.time, state: () });
        self.pairing.settle(&mut [], at.time, false, ends);
    }

    pub fn returned(&mut self, at: Moment, payload: &[u8], writer: &mut Writer) {
        let sp_at_entry = match (Arch::HOST, stack_pointer(payload)) {
            // The return has popped its address.
            (Arch::X86_64, Some(sp)) => sp.wrapping_sub(8),
            // On ARM the kernel does not save the stack pointer at a return.
            (Arch::Arm, _) | (_, None) => {
                let innermost = self.stacks.get(&at.thread).and_then(|stack| stack.open.last());
                innermost.map_or(0, |call| call.sp)
            }
            (_, Some(sp)) => sp,
        };
        self.leave(sp_at_entry, at, payload, writer);
    }

    fn leave(&mut self, sp: u64, at: Moment, payload: &[u8], writer: &mut Writer) {
        let ends = &mut EndWriter::new(self.function, writer);
        let stack = self.stacks.entry(at.thread).or_default();
        self.pairing.returned(stack, sp, at, payload, ends);
        if stack.open.is_empty() {
            self.stacks.remove(&at.thread);
        }
        // Hits come in time order, so an entry that is not known by now never will be.
        self.pairing.settle(&mut [], at.time, false, ends);
        if !ends.has_written_return {
            ends.write(at.time, at, End::Returned(payload));
        }
    }

    pub fn end_thread(&mut self, at: Moment, writer: &mut Writer) {
        if let Some(stack) = self.stacks.remove(&at.thread) {
            EndWriter::new(self.function, writer).abandon(stack, at);
        }
    }

    pub fn end_parked(&mut self, time: u64, writer: &mut Writer) {
        self.pairing.settle(&mut [], time, true, &mut EndWriter::new(self.function, writer));
    }

    pub fn end_all(&mut self, time: u64, writer: &mut Writer) {
        self.end_parked(time, writer);
        for (thread, stack) in self.stacks.drain() {
            EndWriter::new(self.function, writer).abandon(stack, Moment { time, thread });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::convert::Infallible;
    use std::sync::mpsc;
    use tracewright_recording::Follower;

    fn at(time: u64) -> Moment {
        Moment { time, thread: Thread::main_of(1) }
    }

    /// Describes the ends that `hits` cause.
    fn ends(hits: impl FnOnce(&mut SiteCalls, &mut Writer)) -> Vec<String> {
        let (sender, messages) = mpsc::channel();
        let tap = Box::new(move |message| sender.send(message).unwrap());
        let mut writer = Writer::without_file(tap).unwrap();
        hits(&mut SiteCalls::new(EventTypeId(0)), &mut writer);
        writer.flush();
        writer.mark_watermark(u64::MAX);
        let mut follower = Follower::default();
        let mut ends = Vec::new();
        for message in messages.try_iter() {
            let Ok(()) = follower.take(message, |_, record| {
                if let Body::Leave { duration, unwound, .. } = record.body {
                    let how = if unwound { "missed" } else { "returned" };
                    ends.push(format!("{}..{} {how}", record.time - duration, record.time));
                }
                Ok::<_, Infallible>(())
            });
        }
        ends
    }

    #[test]
    fn a_call_whose_return_never_came_is_missed() {
        let ends = ends(|calls, writer| {
            calls.enter(0x9000, at(1), writer);
            calls.enter(0x8f00, at(2), writer);
            calls.enter(0x8f00, at(3), writer);
            calls.leave(0x8f00, at(4), &[], writer);
            calls.end_thread(at(5), writer);
        });
        assert_eq!(ends, ["2..3 missed", "3..4 returned", "1..5 missed"]);
    }

    #[test]
    fn an_interrupt_on_a_higher_stack_does_not_end_the_call_that_it_interrupts() {
        let ends = ends(|calls, writer| {
            calls.enter(0x1000, at(1), writer);
            calls.enter(0x90_0000, at(2), writer);
            calls.leave(0x90_0000, at(3), &[], writer);
            calls.leave(0x1000, at(4), &[], writer);
            calls.end_parked(5, writer);
        });
        assert_eq!(ends, ["2..3 returned", "1..4 returned"]);
    }

    #[test]
    fn a_return_after_a_loss_is_not_paired_with_an_entry_before_it() {
        let ends = ends(|calls, writer| {
            calls.enter(0x1000, at(1), writer);
            calls.end_all(2, writer);
            calls.leave(0x1000, at(3), &[], writer);
        });
        assert_eq!(ends, ["1..2 missed", "3..3 returned"]);
    }
}
