//! Turns the agent's messages into records.

use super::burst::{Burst, fetch_beyond};
use super::coverage::Coverage;
use super::family::Family;
use super::hooks::{CallWriter, Hooks, PointHit, Taken, write_point};
use super::inner_ids::InnerIds;
use super::stack_copy::stack_copy;
use super::timeline::Timeline;
use super::types::{Shape, Types};
use super::writers::WriterState;
use crate::agent::wait_message::WaitMessage;
use crate::item::Item;
use crate::moment::Moment;
use crate::sink::Sink;
use tracewright_diagnostic::Diagnostic;

use super::shared_locks::SharedMemory;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_abi::{FileOffset, RuntimeAddress};

use tracewright_channel::locks::{LockType, flag, step};
use tracewright_channel::message::{HEADER_SIZE, Head, kind};
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{
    Backing, Identity, KernelRecord, Kind, Mapping, Planted, Sample, StackedEvent,
};
use tracewright_recording::{Body, LossSource, Record, Thread, Writer};
use tracewright_schema::Values;

/// How many bytes of stacks may wait to be unwound.
const MOST_WAITING_STACKS: usize = 16 << 20;

/// Where a pass stops. It moves back to an event after which something else has to happen first.
pub struct Limit {
    pub stamp: u64,
    pub was_triggered: bool,
    pub is_backed_up: bool,
}

impl Limit {
    fn stop_if_backed_up(&mut self, stamp: u64, sink: &Sink) {
        if sink.order.stack_bytes() > MOST_WAITING_STACKS {
            (self.stamp, self.is_backed_up) = (self.stamp.min(stamp), true);
        }
    }
}

pub struct Interpreter {
    pub types: Types,
    pub hooks: Option<Hooks>,
    pub timeline: Timeline,
    pub events: u64,
    pub lost: u64,
    pub is_overwritten: bool,
    /// None for a running process that only the kernel probes.
    pub coverage: Option<Coverage>,
    /// Only when the kernel does not tell of processes and modules.
    pub family: Option<Family>,
    pub ids: InnerIds,
    /// The one process whose messages are wanted, if not all are.
    pub only_pid: Option<u32>,
    /// Only while a running process is entered: the stubs whose jumps are still to be written.
    pub planted: Option<Vec<Planted>>,
    has_foreign_ids: bool,
    shared: SharedMemory,
    /// Our own copy of the message being read, which the program cannot change under us.
    copy: Vec<u8>,
    words: Vec<u64>,
}

fn append(bytes: &mut Vec<u8>, words: &[AtomicU64]) {
    let start = bytes.len();
    bytes.resize(start + 8 * words.len(), 0);
    let places = bytes[start..].as_chunks_mut().0.iter_mut();
    places.zip(words).for_each(|(place, word)| *place = word.load(Relaxed).to_ne_bytes());
}

impl Interpreter {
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
            events: 0,
            lost: 0,
            is_overwritten: false,
            coverage: None,
            family: (!kernel_follows_processes).then(Family::new),
            ids: InnerIds::default(),
            only_pid: None,
            planted: None,
            has_foreign_ids: false,
            shared: SharedMemory::default(),
            copy: Vec::new(),
            words: Vec::new(),
        }
    }

    /// `lost` counts all that the writer has ever lost, and `since` is when it last began to.
    pub fn write_loss(
        &mut self,
        thread: Thread,
        written: &mut u64,
        (lost, since): (u64, u64),
        writer: &mut Writer,
    ) {
        // No thread drops more than an event for each tick of the clock.
        self.is_overwritten |= lost > *written && lost > self.timeline.ticks_so_far();
        if let count @ 1.. = lost.saturating_sub(*written)
            && !self.is_overwritten
        {
            (*written, self.lost) = (lost, self.lost.saturating_add(count));
            let (time, body) =
                (self.timeline.time(since), Body::Lost { count, source: LossSource::Events });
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
        if self.only_pid.is_some_and(|pid| pid != from.thread.pid) {
            return words.len();
        }
        let (mut rest, mut body) = (words, std::mem::take(&mut self.copy));
        while !rest.is_empty() {
            fetch_beyond(rest);
            let (head, stamp, size) = match (from.partial.take(), rest) {
                (Some((head, stamp, start)), _) => {
                    body = start;
                    (head, stamp, head.size())
                }
                (None, [head, stamp, after @ ..]) => {
                    let (head, stamp) = (Head(head.load(Relaxed)), stamp.load(Relaxed));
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
                self.read_one((head, stamp, &mut body), &mut rest, from, limit, sink)
            });
            if read.is_err() {
                (self.is_overwritten, rest) = (true, &[]);
            }
        }
        self.copy = body;
        words.len() - rest.len()
    }

    /// Reads a message, and any like it that `rest` starts with.
    fn read_one(
        &mut self,
        (head, stamp, bytes): (Head, u64, &mut [u8]),
        rest: &mut &[AtomicU64],
        from: &mut WriterState,
        limit: &mut Limit,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let (time, thread, mut body) = (self.timeline.time(stamp), from.thread, Fields(bytes));
        let at = Moment { time, thread };
        if std::mem::take(&mut from.is_new) && head.kind() != kind::EXEC {
            self.introduce(from, time, head.kind() == kind::FORK, sink.writer);
        }
        if head.kind() == kind::WAITING {
            let message = self.read_wait(head.id(), body, at, from)?;
            sink.order.push(Item::Wait(Box::new(message)));
            limit.stop_if_backed_up(stamp, sink);
            return Ok(());
        } else if head.kind() == kind::SAMPLE {
            sink.push(KernelRecord { time, thread, kind: Kind::Sample(Box::new(sample(body)?)) });
            limit.stop_if_backed_up(stamp, sink);
            return Ok(());
        } else if let (kind::RETURN | kind::UNWIND | kind::JUMP, None) = (head.kind(), &self.hooks)
        {
            // A call that an earlier recorder timed.
            return Ok(());
        } else if let (kind::POINT, Some(hooks)) = (head.kind(), &mut self.hooks) {
            let _stack_pointer = body.u64()?;
            let taken = Taken::read(body, hooks.planner.kernel.with_stacks)?;
            let hit = PointHit { number: head.pair(), at, taken, comm: &from.comm };
            if write_point(hit, &mut hooks.planner, &self.types, sink)? {
                (limit.stamp, limit.was_triggered) = (limit.stamp.min(stamp), true);
            }
            self.events += 1;
            limit.stop_if_backed_up(stamp, sink);
            return Ok(());
        } else if let (kind::CALL.., Some(hooks)) = (head.kind(), &mut self.hooks) {
            let Hooks { planner, calls, .. } = hooks;
            calls.read_message(
                head,
                body,
                at,
                &mut from.calls,
                &mut CallWriter { planner, sink },
            )?;
            let stretch = self.timeline.stretch(stamp);
            let span = (stretch, stretch.last_stamp.min(limit.stamp));
            self.events += 1 + calls.read_plain_calls(
                rest,
                span,
                thread,
                &mut from.calls,
                &planner.options,
                sink.writer,
            );
            limit.stop_if_backed_up(stamp, sink);
            return Ok(());
        } else if !matches!(head.kind(), kind::EVENT | kind::EVENT_WITH_STACK | kind::LEAVE) {
            return self.read_announcement(head.kind(), body, time, from, sink);
        }
        let (Shape { id: event_type, fields, is_all_scalars, is_trigger }, layout) =
            self.types.shape(head.id()).ok_or(Short)?;
        self.events += 1;
        if head.kind() == kind::LEAVE {
            let duration = time.saturating_sub(self.timeline.time(body.u64()?));
            let body = Body::Leave {
                event_type,
                duration,
                unwound: body.u64()? != 0,
                result: Values::default(),
            };
            sink.writer.record(&Record { time, thread, body });
            return Ok(());
        }
        let stack =
            (head.kind() == kind::EVENT_WITH_STACK).then(|| stack_copy(&mut body)).transpose()?;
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
        if let Some((user, call_site)) = stack {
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
            let (stretch, places) = (self.timeline.stretch(stamp), places.flatten());
            let burst = Burst {
                rest,
                head,
                stretch,
                last_stamp: stretch.last_stamp.min(limit.stamp),
                places,
            };
            self.events += burst.write(&record, fields, sink.writer);
        } else {
            sink.writer.record(&record);
        }
        if is_trigger {
            (limit.stamp, limit.was_triggered) = (limit.stamp.min(stamp), true);
        }
        Ok(())
    }

    /// Decodes a step of a wait, and looks up what may be gone by the time that its turn comes.
    fn read_wait(
        &mut self,
        step: u16,
        body: Fields,
        at: Moment,
        from: &WriterState,
    ) -> Result<WaitMessage, Short> {
        let pid = at.thread.pid;
        let mut told = WaitMessage::read(step, body, at)?;
        if told.since != 0 {
            told.since = self.timeline.time(told.since);
        }
        if told.has(flag::SHARED) {
            told.shared = self.shared.locate(pid, told.address, told.has(flag::MADE));
        }
        if from.speaks_foreign && (step, told.sort) == (step::WAIT, LockType::Mutex) {
            let owner = told.words[1] as u32;
            told.words[1] = self.ids.thread_of(pid, owner).unwrap_or(owner).into();
        }
        Ok(told)
    }

    /// Names a thread that the kernel will not.
    fn introduce(&mut self, from: &WriterState, time: u64, is_fork: bool, writer: &mut Writer) {
        self.has_foreign_ids |= from.is_foreign;
        if let Some(family) =
            self.family.as_mut().filter(|_| !from.is_foreign && !is_fork && !from.thread.is_main())
        {
            family.add(from.thread);
        }
        if (self.family.is_some() || from.is_foreign) && !from.comm.is_empty() {
            writer.record(&Record {
                time,
                thread: from.thread,
                body: Body::Rename { comm: &from.comm },
            });
        }
    }

    fn read_announcement(
        &mut self,
        kind: u8,
        mut body: Fields,
        time: u64,
        from: &WriterState,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let (thread, pid) = (from.thread, from.thread.pid);
        let mut push =
            |thread, kind| sink.order.push(Item::Record(KernelRecord { time, thread, kind }));
        match (kind, &mut self.family) {
            (kind::EXEC, family) => {
                let (parent, sees_plugins, length) =
                    (body.u64()? as u32, body.u64()? != 0, body.u64()?);
                if let Some(coverage) = &mut self.coverage {
                    coverage.greet((!from.is_foreign).then_some(pid), time);
                    if !sees_plugins {
                        coverage.cannot_see_plugins(from.comm.clone());
                    }
                }
                if let Some(family) = family {
                    if (from.is_foreign || family.add(Thread::main_of(pid)))
                        && parent != std::process::id()
                    {
                        push(thread, Kind::Fork { parent: Thread::main_of(parent) });
                    }
                    push(thread, Kind::Exec { comm: from.comm.clone() });
                }
                // Unlike a read of /proc, this cannot come too late. Very long ones are not sent.
                if length > 0 && (family.is_some() || !from.is_foreign) {
                    let bytes = body.take(length)?.into();
                    push(thread, Kind::Arguments { bytes, read_by: time });
                }
            }
            (kind::FORK, Some(family)) => {
                if !from.is_foreign {
                    family.add(Thread::main_of(pid));
                    family.add(thread);
                }
                let parent = body.u64()? as u32;
                let parent =
                    self.ids.process(parent).filter(|_| from.speaks_foreign).unwrap_or(parent);
                push(Thread::main_of(pid), Kind::Fork { parent: Thread::main_of(parent) });
            }
            (kind::FORK, None) => {}
            (kind::LOAD, Some(family)) => {
                let mut mapping = mapping(body)?;
                family.files.resolve(thread.tid, &mut mapping);
                push(Thread::main_of(pid), Kind::Map(Box::new(mapping)));
            }
            (kind::UNLOAD, _) => push(thread, Kind::Unmap(RuntimeAddress(body.u64()?))),
            (kind::THUNK, _) => {
                let (address, return_address) =
                    (RuntimeAddress(body.u64()?), RuntimeAddress(body.u64()?));
                push(thread, Kind::Thunk { address, return_address });
            }
            (kind::HOOKED, _) => {
                let planted =
                    self.hooks.as_ref().ok_or(Short)?.planner.planted(body, sink.writer)?;
                self.planted.iter_mut().for_each(|all| all.extend(planted.clone()));
                planted.into_iter().for_each(|planted| push(thread, Kind::Planted(planted)));
            }
            _ => return Err(Short),
        }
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
        foreign.into_iter().chain(known).collect()
    }
}

fn sample(mut body: Fields) -> Result<Sample, Short> {
    let (weight, start, length) = (body.u64()?, body.u64()?, body.u64()?);
    let outer_stack = Some((start, body.take(length)?.into()));
    Ok(Sample { weight, kernel_chain: Vec::new(), user: stack_copy(&mut body)?.0, outer_stack })
}

fn mapping(mut body: Fields) -> Result<Mapping, Short> {
    let (start, length, offset, id_length) = (body.u64()?, body.u64()?, body.u64()?, body.u64()?);
    let identity = match body.take(id_length)? {
        [] => Identity::Unknown,
        id => Identity::BuildId(id.into()),
    };
    let (start, offset, path) =
        (RuntimeAddress(start), FileOffset(offset), OsStr::from_bytes(body.string()).into());
    start.0.checked_add(length).filter(|_| length > 0).ok_or(Short)?;
    Ok(Mapping { start, length, offset, path, identity, backing: Backing::Anonymous })
}
