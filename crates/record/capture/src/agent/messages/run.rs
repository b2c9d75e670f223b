//! The hot path: a thread's events, spans and calls, for as long as they need only to be written.
//!
//! Whatever else a message needs makes the run stop before it, and the loop over messages takes it.

use super::{Limit, MessageDecoder};
use crate::agent::hooks::{CallRun, CallValues, Hooks};
use crate::agent::lttng::{Layout, Placed};
use crate::agent::types::Types;
use crate::agent::unread::{NextMessage, Unread, loaded};
use crate::agent::writers::WriterState;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_channel::body::Leave;
use tracewright_channel::message::{HEADER_SIZE, Head, MAX_FIELDS, kind};
use tracewright_recording::{EventRun, RunSource, RunType, StackTable, Writer};
use tracewright_schema::Values;

/// The most words of text and bytes in an event of a run.
const MAX_DATA_WORDS: usize = 64;
/// Copying this many words takes less time than guessing a smaller number wrong.
const SHORT_DATA_WORDS: usize = 6;

/// An event's body has a word for each field.
const WORDS: u8 = 0;
/// It also has the bytes that some of those refer to.
const WORDS_AND_DATA: u8 = 1;
/// It has numbers of any size, as LTTng packs them.
const PACKED: u8 = 2;

type Data = [[u8; 8]; MAX_DATA_WORDS];

/// Our own copy of an event's values, which the program cannot change under us.
pub struct RunValues {
    words: Vec<u64>,
    data: Data,
    of_calls: CallValues,
}

impl Default for RunValues {
    fn default() -> Self {
        Self {
            words: Vec::with_capacity(MAX_FIELDS),
            data: [[0; 8]; _],
            of_calls: CallValues::default(),
        }
    }
}

/// One thread's messages, as the source of a run.
struct Messages<'a, 'words> {
    unread: Unread<'words>,
    types: &'a Types,
    hooks: Option<&'a Hooks>,
    from: &'a mut WriterState,
    copy: &'a mut RunValues,
}

impl MessageDecoder {
    /// Reads the run that `rest` starts with. `stamp` is that of the message before it.
    #[inline]
    pub(super) fn read_run(
        &mut self,
        rest: &mut &[AtomicU64],
        stamp: u64,
        from: &mut WriterState,
        limit: &Limit,
        writer: &mut Writer,
    ) {
        let interval = self.timeline.interval(stamp).until(limit.stamp);
        let unread = Unread { words: rest, interval, taken: 0 };
        if !matches!(unread.next_kind(), kind::EVENT..=kind::LEAVE | kind::CALL | kind::RETURN) {
            return;
        }
        let thread = from.thread;
        let hooks = self.hooks.as_ref();
        let mut messages =
            Messages { unread, types: &self.types, hooks, from, copy: &mut self.run_values };
        writer.record_run(thread, &mut messages);
        *rest = messages.unread.words;
        self.events += messages.unread.taken;
    }
}

impl RunSource for Messages<'_, '_> {
    fn fill<Run: EventRun>(&mut self, mut run: Run, stacks: &mut StackTable) -> Run {
        loop {
            let before = self.unread.taken;
            run = match (self.unread.next_kind(), self.hooks) {
                (kind::EVENT..=kind::LEAVE, _) => self.read_events(run, stacks),
                (kind::CALL | kind::RETURN, Some(Hooks { calls, planner, .. })) => {
                    let calls = CallRun {
                        pairs: &calls.pairs,
                        planner,
                        stack: &mut self.from.calls,
                        last_walk: &mut self.from.last_walk,
                        stacks,
                        values: &mut self.copy.of_calls,
                    };
                    calls.read(&mut self.unread, run)
                }
                _ => run,
            };
            if self.unread.taken == before {
                return run;
            }
        }
    }
}

impl Messages<'_, '_> {
    /// Reads one or more messages of the tracepoint that comes next, if it can.
    #[inline(always)]
    fn read_events<Run: EventRun>(&mut self, mut run: Run, stacks: &mut StackTable) -> Run {
        let Some(head) = loaded(self.unread.words).next().map(Head) else { return run };
        let Some((shape, layout)) = self.types.shape(head.id()) else { return run };
        let Some(of) = shape.run_type.filter(|_| !shape.is_trigger) else { return run };
        let places = layout.map(|layout| layout.places.as_deref());
        let is_short = head.kind() != kind::EVENT_WITH_STACK && !matches!(places, Some(None));
        let repeats = Repeats { id: head.id(), of, places: places.flatten() };
        let Self { unread, copy: RunValues { data, .. }, .. } = self;
        match is_short.then_some(shape.fields) {
            Some(0) => repeats.read::<0, _>(unread, data, run),
            Some(1) => repeats.read::<1, _>(unread, data, run),
            Some(2) => repeats.read::<2, _>(unread, data, run),
            Some(3) => repeats.read::<3, _>(unread, data, run),
            Some(4) => repeats.read::<4, _>(unread, data, run),
            _ => {
                while self
                    .read_any_event((head, of), shape.fields, layout, &mut run, stacks)
                    .is_some()
                {}
                run
            }
        }
    }

    /// Reads one message, with any number of fields, any layout, and perhaps a walked stack.
    fn read_any_event(
        &mut self,
        (first_head, of): (Head, RunType),
        fields: usize,
        layout: Option<&Layout>,
        run: &mut impl EventRun,
        stacks: &mut StackTable,
    ) -> Option<()> {
        let mut message = self.unread.peek(run).filter(|message| message.head == first_head)?;
        if message.head.kind() == kind::LEAVE {
            return read_leave(&mut self.unread, message, of, run);
        }
        let mut stack = None;
        if message.head.kind() == kind::EVENT_WITH_STACK {
            stack = Some(self.from.last_walk.read_plain(&mut message.body, stacks)?);
        }
        let RunValues { words, data, .. } = self.copy;
        words.clear();
        let data = match layout {
            None => {
                words.extend(loaded(message.body.split_off(..fields)?));
                copy_data(data, message.body)?
            }
            Some(layout) => {
                let payload = copy_data(data, message.body)?;
                layout.unpack(payload, words).ok()?;
                payload
            }
        };
        run.event(message.time, of, Values { words, data }, stack).then_some(())?;
        self.unread.advance_to(message.after);
        Some(())
    }
}

#[inline(always)]
fn copy_data<'a>(room: &'a mut Data, data: &[AtomicU64]) -> Option<&'a mut [u8]> {
    let room = room.get_mut(..data.len())?;
    room.iter_mut().zip(loaded(data)).for_each(|(place, word)| *place = word.to_ne_bytes());
    Some(room.as_flattened_mut())
}

#[inline(always)]
fn read_leave<'a>(
    unread: &mut Unread<'a>,
    message: NextMessage<'a>,
    of: RunType,
    run: &mut impl EventRun,
) -> Option<()> {
    let NextMessage { time, body, after, .. } = message;
    let leave = Leave::decode(&mut loaded(body))?;
    (!leave.is_unwound && unread.interval.holds(leave.entered)).then_some(())?;
    run.leave(time, of.id, time.saturating_sub(unread.interval.time(leave.entered)));
    unread.advance_to(after);
    Some(())
}

/// The messages of one tracepoint with few fields and no stack. They share its look-up, and a loop
/// that is compiled for its number of fields.
#[derive(Clone, Copy)]
struct Repeats<'a> {
    id: u16,
    of: RunType,
    /// Where the numbers are, unless each field is a word.
    places: Option<&'a [Placed]>,
}

impl Repeats<'_> {
    #[inline(always)]
    fn read<const FIELDS: usize, Run: EventRun>(
        self,
        unread: &mut Unread,
        room: &mut Data,
        run: Run,
    ) -> Run {
        match self.places.and_then(<[Placed]>::first_chunk::<FIELDS>) {
            Some(places) => self.read_each::<FIELDS, PACKED, _>(unread, room, run, |body| {
                Some(std::array::from_fn(|field| places[field].read(body)))
            }),
            None if self.of.is_all_scalars() => {
                self.read_each::<FIELDS, WORDS, _>(unread, room, run, first_words)
            }
            None => self.read_each::<FIELDS, WORDS_AND_DATA, _>(unread, room, run, first_words),
        }
    }

    #[inline(never)]
    fn read_each<const FIELDS: usize, const BODY: u8, Run: EventRun>(
        self,
        shared: &mut Unread,
        room: &mut Data,
        given: Run,
        words_in: impl Fn(&[AtomicU64]) -> Option<[u64; FIELDS]>,
    ) -> Run {
        let of = if BODY == WORDS_AND_DATA { self.of } else { RunType::of_scalars(self.of.id) };
        // Copies stay in registers.
        let mut unread = *shared;
        let mut run = given;
        let of_words = Head::new(kind::EVENT, self.id, HEADER_SIZE + 8 * FIELDS);
        let of_leave = Head::new(kind::LEAVE, self.id, HEADER_SIZE + Leave::SIZE);
        loop {
            let event = if BODY == WORDS {
                unread.peek_if(of_words, &run)
            } else {
                unread
                    .peek(&run)
                    .filter(|it| (it.head.kind(), it.head.id()) == (kind::EVENT, self.id))
            };
            let Some(message) = event else {
                let leave = unread.peek_if(of_leave, &run);
                match leave.and_then(|leave| read_leave(&mut unread, leave, of, &mut run)) {
                    Some(()) => continue,
                    None => break,
                }
            };
            let Some(words) = words_in(message.body) else { break };
            let data = if BODY == WORDS_AND_DATA {
                let length = message.body.len() - FIELDS;
                let short = unread.words[2 + FIELDS..].first_chunk::<SHORT_DATA_WORDS>();
                match short.filter(|_| length <= SHORT_DATA_WORDS) {
                    Some(short) => copy_data(room, short),
                    None => copy_data(room, &message.body[FIELDS..]),
                }
            } else {
                Some(&mut [][..])
            };
            if !data.is_some_and(|data| run.short_event(message.time, of, words, data)) {
                break;
            }
            unread.advance_to(message.after);
        }
        *shared = unread;
        run
    }
}

#[inline(always)]
fn first_words<const COUNT: usize>(body: &[AtomicU64]) -> Option<[u64; COUNT]> {
    let words = body.first_chunk::<COUNT>()?;
    Some(std::array::from_fn(|index| words[index].load(Relaxed)))
}
