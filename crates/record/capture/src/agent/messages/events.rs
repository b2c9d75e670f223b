//! Messages about what the program did: tracepoints, probes, calls, waits and samples.
//!
//! Each function here has one caller, the loop over messages, and the hot ones are inlined into it.

use super::{Limit, Message, MessageDecoder};
use crate::agent::body::{StackCopy, words_of};
use crate::agent::hooks::{CallWriter, CapturedValues, Hooks, PointHit, write_point};
use crate::agent::stacks::{read_extras, write_event};
use crate::agent::types::Shape;
use crate::agent::wait_message::WaitMessage;
use crate::agent::writers::WriterState;
use crate::item::{Item, SyscallMessage};
use crate::moment::Moment;
use crate::sink::Sink;
use tracewright_channel::body::{Leave, SampleHeader};
use tracewright_channel::locks::{LockType, flag};
use tracewright_channel::message::kind;
use tracewright_channel::waits::{WaitContext, WaitStep};
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{InputRecord, Kind, Sample};
use tracewright_recording::{Body, Record};
use tracewright_schema::Values;

impl MessageDecoder {
    /// Reads a tracepoint's event or the end of its span.
    #[inline(always)]
    pub(super) fn read_event(
        &mut self,
        Message { head, stamp, body: bytes }: Message,
        at: Moment,
        from: &mut WriterState,
        limit: &mut Limit,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let Moment { time, thread } = at;
        let mut body = Fields(bytes);
        let (Shape { id: event_type, fields, is_trigger, .. }, layout) =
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
            .then(|| self.stacks.read(&mut body, (at, true), &mut from.last_walk, sink))
            .transpose()?
            .map(|stack| stack.for_record(sink.writer));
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
        write_event(event_type, values, stack, at, sink);
        if is_trigger {
            limit.stop_for_trigger(stamp);
        }
        Ok(())
    }

    /// Reads the stack pointer of a message from a probe, and what the probe has captured.
    #[inline(always)]
    fn read_captured<'a>(
        &mut self,
        Message { head, body, .. }: Message<'a>,
        at: Moment,
        from: &mut WriterState,
        sink: &mut Sink,
    ) -> Result<(u64, CapturedValues<'a>), Short> {
        let mut body = Fields(body);
        let sp = body.u64()?;
        let is_end = matches!(head.kind(), kind::RETURN | kind::UNWIND | kind::JUMP);
        let with_stacks = self.hooks.as_ref().is_some_and(|hooks| hooks.planner.kernel.with_stacks);
        let stack = (with_stacks && !is_end && !body.0.is_empty())
            .then(|| self.stacks.read(&mut body, (at, false), &mut from.last_walk, sink))
            .transpose()?
            .map(|stack| stack.for_record(sink.writer));
        Ok((sp, CapturedValues { stack, snapshot: body.0 }))
    }

    /// Reads a timed call's entry or end.
    #[inline(always)]
    pub(super) fn read_call(
        &mut self,
        message: Message,
        at: Moment,
        from: &mut WriterState,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let head = message.head;
        let (sp, captured) = self.read_captured(message, at, from, sink)?;
        let Some(Hooks { planner, calls, .. }) = &mut self.hooks else { return Err(Short) };
        self.events += 1;
        let out = &mut CallWriter { planner, sink };
        calls.read_message((head, sp), captured, at, &mut from.calls, out)
    }

    /// Reads a hit at a probe inside a function.
    #[inline(always)]
    pub(super) fn read_point(
        &mut self,
        message: Message,
        at: Moment,
        from: &mut WriterState,
        limit: &mut Limit,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let Message { head, stamp, .. } = message;
        let (_, captured) = self.read_captured(message, at, from, sink)?;
        let Some(hooks) = &mut self.hooks else { return Err(Short) };
        let hit = PointHit { number: head.pair(), at, captured, comm: &from.comm };
        if write_point(hit, &mut hooks.planner, &self.types, sink)? {
            limit.stop_for_trigger(stamp);
        }
        self.events += 1;
        Ok(())
    }

    /// Queues the entry or the return of a system call.
    #[inline]
    pub(super) fn read_syscall(
        &mut self,
        message: Message,
        at: Moment,
        from: &mut WriterState,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let mut body = Fields(message.body);
        let stack = (message.head.id() == 1)
            .then(|| self.stacks.read(&mut body, (at, false), &mut from.last_walk, sink))
            .transpose()?
            .map(|stack| stack.for_record(sink.writer));
        self.events += 1;
        sink.order.push(Item::Syscall(SyscallMessage { at, step: body.0.into(), stack }));
        Ok(())
    }

    /// Decodes a step of a wait, and looks up what may be gone by the time that its turn comes.
    #[inline]
    pub(super) fn read_wait(
        &mut self,
        message: Message,
        at: Moment,
        from: &mut WriterState,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let pid = at.thread.pid;
        let mut body = Fields(message.body);
        let mut wait = WaitMessage::read(message.head.id(), &mut body, at)?;
        if wait.step.has_stack() {
            let stack = self.stacks.read(&mut body, (at, true), &mut from.last_walk, sink)?;
            wait.stack = Some(stack.into_user_state());
        }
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
    let mut extras = read_extras(body.take(header.extras_length)?, thread, sink)?;
    let outer_stack = body.take(header.outer_length)?;
    extras
        .memory
        .extend((!outer_stack.is_empty()).then(|| (header.outer_start, outer_stack.into())));
    let user = StackCopy::read(&mut body)?.user.with(extras);
    let sample = Sample { weight: header.weight, user, is_agents: true, ..Sample::default() };
    sink.push(InputRecord { time, thread, kind: Kind::Sample(Box::new(sample)) });
    Ok(())
}
