//! Messages about allocations and frees. They are too many to wait in line one by one, so those of
//! a pass are sorted together, and go on as one item.

use super::{Limit, Message, MessageDecoder};
use crate::agent::stacks::RecordStack;
use crate::agent::unread::fetch_beyond;
use crate::agent::writers::WriterState;
use crate::item::{HeapStack, HeapStep, Item, StepStack};
use crate::moment::Moment;
use crate::sink::Sink;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_channel::heap::Step;
use tracewright_channel::message::{Head, kind};
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_recording::Writer;

#[derive(Default)]
pub struct HeapMessages {
    /// Those of this pass.
    steps: Vec<HeapStep>,
    /// How many stacks have come as copies.
    copies: u32,
}

impl HeapMessages {
    pub fn end_pass(&mut self, sink: &mut Sink) {
        if !self.steps.is_empty() {
            let room = Vec::with_capacity(self.steps.len() + self.steps.len() / 4);
            let mut steps = std::mem::replace(&mut self.steps, room);
            if !steps.is_sorted_by_key(|step| step.at.time) {
                HeapStep::sort(&mut steps);
            }
            sink.order.push(Item::HeapSteps(steps));
        }
    }
}

impl MessageDecoder {
    pub(super) fn read_heap_step(
        &mut self,
        message: Message,
        at: Moment,
        from: &mut WriterState,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let step = Step::from_id(message.head.id()).ok_or(Short)?;
        let mut body = Fields(message.body);
        let address = body.u64()?;
        let size = body.u64()?;
        let mut stack = StepStack::None;
        if step.has_stack() {
            let read = self.stacks.read(&mut body, (at, true), &mut from.last_walk, sink)?;
            stack = match read.for_record(sink.writer) {
                RecordStack::Interned(stack) => StepStack::Interned(stack),
                RecordStack::Copied(copy) => {
                    self.heap.copies = self.heap.copies.wrapping_add(1);
                    let number = self.heap.copies;
                    sink.order.push(Item::HeapStack(HeapStack { at, number, copy }));
                    StepStack::Copied(number)
                }
            };
        }
        self.events += 1;
        self.heap.steps.push(HeapStep { at, step, address, size, stack });
        Ok(())
    }

    /// The hot path: reads such messages from the start of `rest`, up to one whose stack is a copy.
    /// `stamp` is that of the message before them.
    #[inline(never)]
    pub(super) fn read_heap_run(
        &mut self,
        rest: &mut &[AtomicU64],
        stamp: u64,
        from: &mut WriterState,
        limit: &Limit,
        writer: &mut Writer,
    ) {
        let interval = self.timeline.interval(stamp).until(limit.stamp);
        let mut read_next = || {
            let ([head, stamp, address, size], after) = rest.split_first_chunk()?;
            let head = Head(head.load(Relaxed));
            let stamp = stamp.load(Relaxed);
            (head.kind() == kind::HEAP && interval.holds(stamp)).then_some(())?;
            let step = Step::from_id(head.id())?;
            let (mut body, after) = after.split_at_checked((head.size()? / 8).checked_sub(4)?)?;
            fetch_beyond(after);
            let stack = match step.has_stack() {
                true => {
                    StepStack::Interned(from.last_walk.read_plain(&mut body, writer.stack_table())?)
                }
                false => StepStack::None,
            };
            *rest = after;
            let at = Moment { time: interval.time(stamp), thread: from.thread };
            Some(HeapStep {
                at,
                step,
                address: address.load(Relaxed),
                size: size.load(Relaxed),
                stack,
            })
        };
        while let Some(step) = read_next() {
            self.heap.steps.push(step);
            self.events += 1;
        }
    }
}
