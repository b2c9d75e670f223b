//! Turns the agent's messages into records.

use super::Sink;
use super::coverage::Coverage;
use super::timeline::Timeline;
use super::types::{Shape, Types};
use super::writers::WriterState;
use crate::procfs;
use rustc_hash::FxHashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use tracewright_abi::{FileOffset, RuntimeAddress};
use tracewright_binary::DebugSearch;
use tracewright_channel::message::{HEADER_SIZE, Head, MOST_FIELDS, kind};
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{
    Backing, Finder, Identity, KernelRecord, Kind, Mapping, StackedEvent, UserState,
};
use tracewright_recording::{Body, LossSource, Record, Thread, Warning, Writer};
use tracewright_schema::Values;

/// How many bytes of stacks may wait to be unwound.
const MOST_WAITING_STACKS: usize = 16 << 20;

/// Where a pass stops. It moves back to an event after which something else has to happen first.
pub struct Limit {
    pub stamp: u64,
    pub was_triggered: bool,
    pub is_backed_up: bool,
}

pub struct Interpreter {
    pub types: Types,
    pub timeline: Timeline,
    pub events: u64,
    pub lost: u64,
    pub is_overwritten: bool,
    coverage: Coverage,
    /// Only when the kernel does not tell of processes and modules: their files, and their pids.
    stand_in: Option<(Finder, FxHashSet<u32>)>,
    waiting_stacks: usize,
    has_foreign_ids: bool,
}

#[inline(always)]
fn header_of(bytes: &[u8]) -> Option<(Head, u64)> {
    let ([head, stamp], _) = bytes.first_chunk::<HEADER_SIZE>()?.as_chunks() else { return None };
    Some((Head(u64::from_ne_bytes(*head)), u64::from_ne_bytes(*stamp)))
}

#[inline(always)]
fn words_of(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes)
}

impl Interpreter {
    pub fn new(types: Types, timeline: Timeline, kernel_follows_processes: bool) -> Self {
        let stand_in = || (Finder::new(DebugSearch::default(), true), FxHashSet::default());
        Self {
            types,
            timeline,
            events: 0,
            lost: 0,
            is_overwritten: false,
            coverage: Coverage::default(),
            stand_in: (!kernel_follows_processes).then(stand_in),
            waiting_stacks: 0,
            has_foreign_ids: false,
        }
    }

    pub fn notice(&mut self, record: &KernelRecord) {
        match &record.kind {
            Kind::Event(event) => self.waiting_stacks -= room_taken(event),
            _ => self.coverage.notice(record),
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
        if let count @ 1.. = lost.saturating_sub(*written) {
            (*written, self.lost) = (lost, self.lost.saturating_add(count));
            let (time, body) =
                (self.timeline.time(since), Body::Lost { count, source: LossSource::Events });
            writer.record(&Record { time, thread, body });
        }
    }

    /// Reads messages up to the limit, and says how many bytes they took.
    pub fn read(
        &mut self,
        bytes: &[u8],
        from: &mut WriterState,
        limit: &mut Limit,
        sink: &mut Sink,
    ) -> usize {
        let mut rest = bytes;
        if let Some(size) = header_of(&from.partial).and_then(|(head, _)| head.size()) {
            let missing = size.saturating_sub(from.partial.len()).min(rest.len());
            from.partial.extend_from_slice(rest.split_off(..missing).unwrap_or_default());
            if from.partial.len() >= size {
                let whole = std::mem::take(&mut from.partial);
                self.is_overwritten |= self.read_one(&mut &whole[..], from, limit, sink).is_err();
            }
        }
        while !rest.is_empty() {
            let next = header_of(rest).and_then(|(head, stamp)| Some((head.size()?, stamp)));
            let read = match next {
                Some((_, stamp)) if stamp > limit.stamp && stamp <= self.timeline.stamp() => break,
                Some((size, stamp)) if size > rest.len() && stamp <= limit.stamp => {
                    from.partial = std::mem::take(&mut rest).to_vec();
                    Ok(())
                }
                Some((_, stamp)) if stamp <= limit.stamp => {
                    self.read_one(&mut rest, from, limit, sink)
                }
                _ => Err(Short),
            };
            if read.is_err() {
                (self.is_overwritten, rest) = (true, &[]);
            }
        }
        bytes.len() - rest.len()
    }

    /// Reads the first message, and any like it that follow.
    fn read_one(
        &mut self,
        rest: &mut &[u8],
        from: &mut WriterState,
        limit: &mut Limit,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let (head, stamp) = header_of(rest).ok_or(Short)?;
        let size = head.size().ok_or(Short)?;
        let mut body = Fields(&rest.split_off(..size).ok_or(Short)?[HEADER_SIZE..]);
        let (time, thread) = (self.timeline.time(stamp), from.thread);
        if std::mem::take(&mut from.is_new) && head.kind() != kind::EXEC {
            self.introduce(from, time, sink.writer);
        }
        if !matches!(head.kind(), kind::EVENT | kind::EVENT_WITH_STACK | kind::LEAVE) {
            return self.read_announcement(head.kind(), body, time, from, sink);
        }
        let Shape { id: event_type, fields, is_all_scalars, is_trigger } =
            self.types.shape(head.id()).ok_or(Short)?;
        self.events += 1;
        if head.kind() == kind::LEAVE {
            let duration = time.saturating_sub(self.timeline.time(body.u64()?));
            let body = Body::Leave { event_type, duration, unwound: body.u64()? != 0 };
            sink.writer.record(&Record { time, thread, body });
            return Ok(());
        }
        let user =
            (head.kind() == kind::EVENT_WITH_STACK).then(|| stack_copy(&mut body)).transpose()?;
        let mut words = [0; MOST_FIELDS];
        words.iter_mut().zip(body.words(fields as u64)?).for_each(|(place, word)| *place = word);
        let values = Values { words: &words[..fields], data: body.0 };
        let record = Record { time, thread, body: Body::Event { event_type, values, stack: None } };
        if let Some(user) = user {
            let event = StackedEvent {
                event_type,
                words: values.words.into(),
                data: values.data.into(),
                user,
            };
            self.waiting_stacks += room_taken(&event);
            sink.order.push(KernelRecord { time, thread, kind: Kind::Event(Box::new(event)) });
            if self.waiting_stacks > MOST_WAITING_STACKS {
                (limit.stamp, limit.is_backed_up) = (limit.stamp.min(stamp), true);
            }
        } else if is_all_scalars && !is_trigger && body.0.is_empty() {
            let (stretch, before) = (self.timeline.stretch(stamp), rest.len());
            let (last_stamp, mut left) = (stretch.last_stamp.min(limit.stamp), *rest);
            sink.writer.record_burst(&record, |last_time| {
                let (message, after) = left.split_at_checked(size)?;
                let (next_head, stamp) = header_of(message)?;
                let time = stretch.time(stamp);
                if next_head != head || stamp > last_stamp || time < last_time {
                    return None;
                }
                left = after;
                Some((time, words_of(&message[HEADER_SIZE..])))
            });
            *rest = left;
            self.events += ((before - left.len()) / size) as u64;
        } else {
            sink.writer.record(&record);
        }
        if is_trigger {
            (limit.stamp, limit.was_triggered) = (limit.stamp.min(stamp), true);
        }
        Ok(())
    }

    /// Names a thread that the kernel will not.
    fn introduce(&mut self, from: &WriterState, time: u64, writer: &mut Writer) {
        self.has_foreign_ids |= from.is_foreign;
        if (self.stand_in.is_some() || from.is_foreign) && !from.comm.is_empty() {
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
        let mut push = |thread, kind| sink.order.push(KernelRecord { time, thread, kind });
        match (kind, &mut self.stand_in) {
            (kind::EXEC, stand_in) => {
                let (parent, sees_plugins, length) =
                    (body.u64()? as u32, body.u64()? != 0, body.u64()?);
                self.coverage.greet((!from.is_foreign).then_some(pid), time);
                if !sees_plugins {
                    self.coverage.cannot_see_plugins(from.comm.clone());
                }
                if let Some((_, known)) = stand_in {
                    if known.insert(pid) && parent != std::process::id() {
                        push(thread, Kind::Fork { parent: Thread::main_of(parent) });
                    }
                    push(thread, Kind::Exec { comm: from.comm.clone() });
                    push(
                        thread,
                        Kind::Arguments { bytes: body.take(length)?.into(), read_by: time },
                    );
                }
            }
            (kind::FORK, Some((_, known))) => {
                known.insert(pid);
                push(
                    Thread::main_of(pid),
                    Kind::Fork { parent: Thread::main_of(body.u64()? as u32) },
                );
            }
            (kind::FORK, None) => {}
            (kind::LOAD, Some((finder, _))) => {
                let mut mapping = mapping(body)?;
                let elsewhere = procfs::ways_to_file(thread.tid, &mapping);
                finder.resolve(&mut mapping, elsewhere);
                push(Thread::main_of(pid), Kind::Map(Box::new(mapping)));
            }
            (kind::UNLOAD, _) => push(thread, Kind::Unmap(RuntimeAddress(body.u64()?))),
            _ => return Err(Short),
        }
        Ok(())
    }

    pub fn into_warnings(self, end: u64) -> Vec<Warning> {
        let overwritten = self.is_overwritten.then(|| {
            Warning::new(
                "the program overwrote the memory that it shares with the recorder",
                "events may be missing or wrong; look for a stray write, as with AddressSanitizer",
            )
        });
        let foreign = self.has_foreign_ids.then(|| {
            Warning::new(
                "some events come from another pid namespace, and have its pids and tids",
                "run `tracewright record` inside that namespace, for stacks and for ids that agree",
            )
        });
        let known = [self.coverage.into_warnings(end), self.types.into_warnings()].concat();
        overwritten.into_iter().chain(foreign).chain(known).collect()
    }
}

fn room_taken(event: &StackedEvent) -> usize {
    let UserState::Copy { stack, .. } = &event.user else { return 0 };
    512 + stack.len() + event.data.len()
}

fn stack_copy(body: &mut Fields) -> Result<UserState, Short> {
    let (length, hit_limit, register_mask) = (body.u64()?, body.u64()? != 0, body.u64()?);
    let registers = body.words(register_mask.count_ones().into())?.collect();
    let is_32_bit = usize::BITS == 32;
    Ok(UserState::Copy {
        is_32_bit,
        registers,
        register_mask,
        stack: body.take(length)?.into(),
        hit_limit,
    })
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
