//! Turns the agent's messages into records.
//!
//! This file finds where each message begins and ends, and passes it on by its kind: to [`events`]
//! for what the program did, and to [`announcements`] for its processes and modules. The commonest
//! messages take the shorter path of [`run`].

mod announcements;
mod events;
mod heap;
mod run;
mod tasks;

use super::coverage::Coverage;
use super::hooks::Hooks;
use super::inner_ids::InnerIds;
use super::process_tracker::ProcessTracker;
use super::shared_locks::SharedMemory;
use super::stacks::AgentStacks;
use super::timeline::Timeline;
use super::types::Types;
use super::unread::fetch_beyond;
use super::writers::WriterState;
use crate::moment::Moment;
use crate::sink::Sink;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_channel::message::{HEADER_SIZE, Head, kind};
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::Planted;
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_recording::{Body, LossSource, Record, Thread, Writer};

/// How many bytes of stacks may wait to be unwound.
const MAX_WAITING_STACK_BYTES: usize = 16 << 20;

/// Where a pass stops. It moves back to an event after which something else has to happen first.
pub struct Limit {
    pub stamp: u64,
    pub was_triggered: bool,
    pub is_backed_up: bool,
}

impl Limit {
    fn stop_if_backed_up(&mut self, stamp: u64, sink: &Sink) {
        if sink.order.stack_bytes() > MAX_WAITING_STACK_BYTES {
            self.stamp = self.stamp.min(stamp);
            self.is_backed_up = true;
        }
    }

    fn stop_for_trigger(&mut self, stamp: u64) {
        self.stamp = self.stamp.min(stamp);
        self.was_triggered = true;
    }
}

/// A whole message, copied out of the shared memory.
struct Message<'a> {
    head: Head,
    stamp: u64,
    body: &'a mut [u8],
}

/// Decodes the messages of all threads, and keeps the state that they share.
pub struct MessageDecoder {
    pub types: Types,
    pub hooks: Option<Hooks>,
    pub timeline: Timeline,
    pub stacks: AgentStacks,
    pub heap: heap::HeapMessages,
    /// How many events and messages about calls have been read.
    pub events: u64,
    /// How many events the agent has dropped.
    pub lost: u64,
    /// Whether the shared memory has held something that the agent cannot have written.
    pub is_overwritten: bool,
    /// None for a running process that only the kernel probes.
    pub coverage: Option<Coverage>,
    /// It is `None` if perf events report processes and modules.
    pub process_tracker: Option<ProcessTracker>,
    pub ids: InnerIds,
    /// The one process whose messages are wanted, if not all are.
    pub only_pids: Option<Vec<u32>>,
    /// While the agent is injected into a running process, the stubs whose jumps are still to be
    /// written.
    pub planted: Option<Vec<Planted>>,
    has_foreign_ids: bool,
    shared: SharedMemory,
    /// Our own copy of the message being read, which the program cannot change under us.
    copy: Vec<u8>,
    words: Vec<u64>,
    run_values: run::RunValues,
}

fn append(bytes: &mut Vec<u8>, words: &[AtomicU64]) {
    let start = bytes.len();
    bytes.resize(start + 8 * words.len(), 0);
    let places = bytes[start..].as_chunks_mut().0.iter_mut();
    places.zip(words).for_each(|(place, word)| *place = word.load(Relaxed).to_ne_bytes());
}

impl MessageDecoder {
    pub fn new(
        types: Types,
        hooks: Option<Hooks>,
        timeline: Timeline,
        kernel_follows_processes: bool,
    ) -> Self {
        Self {
            types,
            hooks,
            timeline,
            stacks: AgentStacks::default(),
            heap: heap::HeapMessages::default(),
            events: 0,
            lost: 0,
            is_overwritten: false,
            coverage: None,
            process_tracker: (!kernel_follows_processes).then(ProcessTracker::new),
            ids: InnerIds::default(),
            only_pids: None,
            planted: None,
            has_foreign_ids: false,
            shared: SharedMemory::default(),
            copy: Vec::new(),
            words: Vec::new(),
            run_values: run::RunValues::default(),
        }
    }

    /// `lost` counts all that the writer has ever lost, and `since` is when it last began to.
    pub fn write_loss(
        &mut self,
        thread: Thread,
        written: &mut u64,
        lost: u64,
        since: u64,
        writer: &mut Writer,
    ) {
        // No thread drops more than an event for each tick of the clock.
        self.is_overwritten |= lost > *written && lost > self.timeline.ticks_so_far();
        if let count @ 1.. = lost.saturating_sub(*written)
            && !self.is_overwritten
        {
            *written = lost;
            self.lost = self.lost.saturating_add(count);
            let time = self.timeline.time(since);
            let body = Body::Lost { count, source: LossSource::Events, duration: 0 };
            writer.record(&Record { time, thread, body });
        }
    }

    /// Reads messages up to the limit, and says how many words they took.
    pub fn read(
        &mut self,
        words: &[AtomicU64],
        from: &mut WriterState,
        limit: &mut Limit,
        sink: &mut Sink,
    ) -> usize {
        if self.only_pids.as_ref().is_some_and(|pids| !pids.contains(&from.thread.pid)) {
            return words.len();
        }
        let mut rest = words;
        let mut body = std::mem::take(&mut self.copy);
        while !rest.is_empty() {
            fetch_beyond(rest);
            let (head, stamp, size) = match (from.partial.take(), rest) {
                (Some((head, stamp, start)), _) => {
                    body = start;
                    (head, stamp, head.size())
                }
                (None, [head, stamp, after @ ..]) => {
                    let head = Head(head.load(Relaxed));
                    let stamp = stamp.load(Relaxed);
                    let is_later = stamp > limit.stamp;
                    if is_later && stamp <= self.timeline.stamp() {
                        break;
                    }
                    rest = after;
                    body.clear();
                    (head, stamp, head.size().filter(|_| !is_later))
                }
                (None, _) => (Head(0), 0, None),
            };
            let read = size.ok_or(Short).and_then(|size| {
                let missing = (size - HEADER_SIZE - body.len()) / 8;
                let present = rest.split_off(..missing.min(rest.len())).unwrap_or_default();
                append(&mut body, present);
                if present.len() < missing {
                    from.partial = Some((head, stamp, std::mem::take(&mut body)));
                    return Ok(());
                }
                self.read_one(Message { head, stamp, body: &mut body }, from, limit, sink)?;
                match head.kind() {
                    kind::HEAP => {
                        let interval = self.timeline.interval(stamp).until(limit.stamp);
                        self.events += self.heap.read_run(&mut rest, interval, from, sink.writer);
                    }
                    kind::TASK => {
                        let interval = self.timeline.interval(stamp).until(limit.stamp);
                        self.read_tasks(&mut rest, interval, from.thread, sink.writer);
                    }
                    _ => self.read_run(&mut rest, stamp, from, limit, sink.writer),
                }
                Ok(())
            });
            if read.is_err() {
                self.is_overwritten = true;
                rest = &[];
            }
        }
        self.copy = body;
        words.len() - rest.len()
    }

    fn read_one(
        &mut self,
        message: Message,
        from: &mut WriterState,
        limit: &mut Limit,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let Message { head, stamp, .. } = message;
        let at = Moment { time: self.timeline.time(stamp), thread: from.thread };
        if std::mem::take(&mut from.is_new) && head.kind() != kind::EXEC {
            self.name_thread(from, at.time, head.kind() == kind::FORK, sink.writer);
        }
        match head.kind() {
            kind::EVENT | kind::EVENT_WITH_STACK | kind::LEAVE => {
                self.read_event(message, at, from, limit, sink)?;
            }
            kind::WAITING => self.read_wait(message, at, from, sink)?,
            kind::SAMPLE => events::read_sample(message, at, sink)?,
            // A call that an earlier recorder timed.
            kind::RETURN | kind::UNWIND | kind::JUMP if self.hooks.is_none() => return Ok(()),
            kind::POINT => self.read_point(message, at, from, limit, sink)?,
            kind::SYSCALL => self.read_syscall(message, at, from, sink)?,
            kind::HEAP => {
                let parts = (message.head, Fields(message.body));
                self.heap.read_step(parts, at, from, &mut self.stacks, sink)?;
                self.events += 1;
            }
            kind::TASK => self.read_task((head, Fields(message.body)), at, from, sink)?,
            kind::CALL.. => self.read_call(message, at, from, sink)?,
            kind => return self.read_announcement(kind, Fields(message.body), at.time, from, sink),
        }
        limit.stop_if_backed_up(stamp, sink);
        Ok(())
    }

    pub fn into_warnings(self, coverage: Vec<Diagnostic>) -> Vec<Diagnostic> {
        // Any other finding may rest on what was overwritten.
        if self.is_overwritten {
            return vec![Diagnostic::new(
                "the program overwrote the memory that it shares with the recorder",
                "events may be missing or wrong; look for a stray write, as with AddressSanitizer",
            )];
        }
        let foreign = self.has_foreign_ids.then(|| {
            Diagnostic::new(
                "some events come from another pid namespace, and have its pids and tids",
                "run `tracewright record` inside that namespace, for stacks and for ids that agree",
            )
        });
        let known = [coverage, self.types.into_warnings()].concat();
        foreign.into_iter().chain(known).chain(self.stacks.check.outcome("walked stacks")).collect()
    }
}
