//! Messages about allocations and frees. They are too many to wait in line one by one, so those of
//! a pass are sorted together, and go on as one item.

use crate::agent::stacks::{AgentStacks, RecordStack};
use crate::agent::timeline::ClockInterval;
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

    pub fn read_step(
        &mut self,
        (head, mut body): (Head, Fields),
        at: Moment,
        from: &mut WriterState,
        stacks: &mut AgentStacks,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let step = Step::from_id(head.id()).ok_or(Short)?;
        let address = body.u64()?;
        let size = body.u64()?;
        let mut stack = StepStack::None;
        if step.has_stack() {
            let read = stacks.read(&mut body, (at, true), &mut from.last_walk, sink)?;
            stack = match read.for_record(sink.writer) {
                RecordStack::Interned(stack) => StepStack::Interned(stack),
                RecordStack::Copied(copy) => {
                    self.copies = self.copies.wrapping_add(1);
                    let number = self.copies;
                    sink.order.push(Item::HeapStack(HeapStack { at, number, copy }));
                    StepStack::Copied(number)
                }
            };
        }
        self.steps.push(HeapStep { at, step, address, size, stack });
        Ok(())
    }

    /// The hot path: reads such messages from the start of `rest`, up to one whose stack is a copy.
    /// Returns how many it has read.
    #[inline(never)]
    pub fn read_run(
        &mut self,
        rest: &mut &[AtomicU64],
        interval: ClockInterval,
        from: &mut WriterState,
        writer: &mut Writer,
    ) -> u64 {
        let before = self.steps.len();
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
            self.steps.push(step);
        }
        (self.steps.len() - before) as u64
    }
}
