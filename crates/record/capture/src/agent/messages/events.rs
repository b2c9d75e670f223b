//! Messages about what the program did: tracepoints, probes, calls, waits and samples.
//!
//! Each function here has one caller, the loop over messages, and the hot ones are inlined into it.

use super::{Limit, Message, MessageDecoder};
use crate::agent::body::{StackCopy, words_of};
use crate::agent::burst::Burst;
use crate::agent::hooks::{CallWriter, CapturedValues, Hooks, PointHit, write_point};
use crate::agent::types::Shape;
use crate::agent::wait_message::WaitMessage;
use crate::agent::writers::WriterState;
use crate::item::Item;
use crate::moment::Moment;
use crate::sink::Sink;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_channel::body::{Leave, SampleHeader};
use tracewright_channel::locks::{LockType, flag};
use tracewright_channel::message::kind;
use tracewright_channel::waits::{WaitContext, WaitStep};
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{InputRecord, Kind, Sample, StackedEvent};
use tracewright_recording::{Body, Record};
use tracewright_schema::Values;

impl MessageDecoder {
    /// Reads a tracepoint's event or the end of its span, and any like events that `rest` starts with.
    #[inline(always)]
    pub(super) fn read_event(
        &mut self,
        Message { head, stamp, body: bytes }: Message,
        Moment { time, thread }: Moment,
        rest: &mut &[AtomicU64],
        limit: &mut Limit,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let mut body = Fields(bytes);
        let (Shape { id: event_type, fields, is_all_scalars, is_trigger }, layout) =
            self.types.shape(head.id()).ok_or(Short)?;
        self.events += 1;
        if head.kind() == kind::LEAVE {
            let leave = Leave::decode(&mut words_of(&mut body)).ok_or(Short)?;
            let duration = time.saturating_sub(self.timeline.time(leave.entered));
            let body = Body::Leave {
                event_type,
                duration,
                unwound: leave.is_unwound,
                result: Values::default(),
            };
            sink.writer.record(&Record { time, thread, body });
            return Ok(());
        }
        let stack = (head.kind() == kind::EVENT_WITH_STACK)
            .then(|| StackCopy::read(&mut body))
            .transpose()?;
        self.words.clear();
        let data = match layout {
            Some(layout) => {
                let start = bytes.len() - body.0.len();
                layout.unpack(&mut bytes[start..], &mut self.words)?;
                &bytes[start..]
            }
            None => {
                self.words.extend(body.words(fields as u64)?);
                body.0
            }
        };
        let values = Values { words: &self.words, data };
        let places = layout.map(|layout| layout.places.as_deref());
        let can_burst = places.map_or(is_all_scalars && data.is_empty(), |places| places.is_some());
        let record = Record { time, thread, body: Body::Event { event_type, values, stack: None } };
        let is_repeated = rest.first().is_some_and(|next| next.load(Relaxed) == head.0);
        if let Some(StackCopy { user, call_site }) = stack {
            let event = StackedEvent {
                event_type,
                words: values.words.into(),
                data: values.data.into(),
                user,
                call_site: Some(call_site),
            };
            sink.push_stacked(time, thread, event);
            limit.stop_if_backed_up(stamp, sink);
        } else if can_burst && is_repeated && !is_trigger {
            let interval = self.timeline.interval(stamp);
            let places = places.flatten();
            let burst = Burst {
                rest,
                head,
                interval,
                last_stamp: interval.last_stamp.min(limit.stamp),
                places,
            };
            self.events += burst.write(&record, fields, sink.writer);
        } else {
            sink.writer.record(&record);
        }
        if is_trigger {
            limit.stop_for_trigger(stamp);
        }
        Ok(())
    }

    /// Reads a timed call's entry or end, and the plain calls that `rest` starts with.
    #[inline(always)]
    pub(super) fn read_calls(
        &mut self,
        Message { head, stamp, body }: Message,
        at: Moment,
        rest: &mut &[AtomicU64],
        from: &mut WriterState,
        limit: &Limit,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let Some(Hooks { planner, calls, .. }) = &mut self.hooks else { return Err(Short) };
        calls.read_message(
            head,
            Fields(body),
            at,
            &mut from.calls,
            &mut CallWriter { planner, sink },
        )?;
        let interval = self.timeline.interval(stamp);
        let span = (interval, interval.last_stamp.min(limit.stamp));
        let following = calls.read_plain_calls(
            rest,
            span,
            at.thread,
            &mut from.calls,
            &planner.options,
            sink.writer,
        );
        self.events += 1 + following;
        Ok(())
    }

    /// Reads a hit at a probe inside a function.
    #[inline(always)]
    pub(super) fn read_point(
        &mut self,
        message: Message,
        at: Moment,
        from: &WriterState,
        limit: &mut Limit,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let Some(hooks) = &mut self.hooks else { return Err(Short) };
        let mut body = Fields(message.body);
        let _stack_pointer = body.u64()?;
        let captured = CapturedValues::read(body, hooks.planner.kernel.with_stacks)?;
        let hit = PointHit { number: message.head.pair(), at, captured, comm: &from.comm };
        if write_point(hit, &mut hooks.planner, &self.types, sink)? {
            limit.stop_for_trigger(message.stamp);
        }
        self.events += 1;
        Ok(())
    }

    /// Decodes a step of a wait, and looks up what may be gone by the time that its turn comes.
    #[inline]
    pub(super) fn read_wait(
        &mut self,
        message: Message,
        at: Moment,
        from: &WriterState,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let pid = at.thread.pid;
        let mut wait = WaitMessage::read(message.head.id(), Fields(message.body), at)?;
        if wait.held_since != 0 {
            wait.held_since = self.timeline.time(wait.held_since);
        }
        if wait.has(flag::SHARED) {
            wait.shared = self.shared.locate(pid, wait.address, wait.has(flag::MADE));
        }
        if from.uses_inner_ids
            && wait.lock_type == LockType::Mutex
            && let WaitStep::Wait { context: WaitContext::Lock { owner_tid }, .. } = &mut wait.step
        {
            *owner_tid = self.ids.thread_of(pid, *owner_tid).unwrap_or(*owner_tid);
        }
        sink.order.push(Item::Wait(Box::new(wait)));
        Ok(())
    }
}

/// Reads a sample from one of the agent's timers.
pub(super) fn read_sample(
    message: Message,
    Moment { time, thread }: Moment,
    sink: &mut Sink,
) -> Result<(), Short> {
    let mut body = Fields(message.body);
    let header = SampleHeader::decode(&mut words_of(&mut body)).ok_or(Short)?;
    let outer_stack = Some((header.outer_start, body.take(header.outer_length)?.into()));
    let user = StackCopy::read(&mut body)?.user;
    let sample = Sample { weight: header.weight, kernel_chain: Vec::new(), user, outer_stack };
    sink.push(InputRecord { time, thread, kind: Kind::Sample(Box::new(sample)) });
    Ok(())
}
