//! Records on their way to a live reader. They stay typed, since no file lies between.

use crate::owned_body::OwnedBody;
use crate::{Body, EventRun, EventTypeId, PairId, Record, RunType, StackId, Thread};
use std::ops::Range;
use tracewright_schema::{Field, Values};

/// A batch is sent on at about this size in bytes.
const FULL_SIZE: usize = 96 << 10;

/// One step through a batch. A tenth of a second of records may wait for the reader, so the most
/// frequent ones fit in its 16 bytes, and the others point into the batch's tables.
#[derive(Clone, Copy)]
enum Entry {
    /// The records after this are on that thread.
    Switch(Thread),
    /// The entry of a call with no values.
    Enter { time: u64, function: u16, pair: u32 },
    /// The return of such a call, or the end of a span.
    Return { time: u64, function: u16, duration: u32 },
    /// An index into `with_values`.
    WithValues { time: u64, index: u32 },
    /// An index into `others`.
    Other { time: u64, index: u32 },
}

/// An event or a return, whose values are ranges of the batch's `words` and `data`.
struct WithValues {
    event_type: EventTypeId,
    kind: ValuesOf,
    words: Range<u32>,
    data: Range<u32>,
}

#[derive(Clone, Copy)]
enum ValuesOf {
    Event { stack: Option<StackId> },
    Leave { duration: u64, unwound: bool },
}

/// Records as they were written, in runs that are each in time order.
#[derive(Default)]
pub struct RecordBatch {
    entries: Vec<Entry>,
    /// Each run's first time, and the index of its first entry, which is a switch.
    run_starts: Vec<(u64, usize)>,
    with_values: Vec<WithValues>,
    words: Vec<u64>,
    data: Vec<u8>,
    others: Vec<OwnedBody>,
    /// Those of the last record.
    time: u64,
    thread: Thread,
}

/// The part of a run that is still to be read.
pub(crate) struct RunPosition {
    /// The time of its next record.
    pub time: u64,
    pub entries: Range<usize>,
    thread: Thread,
}

fn append<T: Copy>(table: &mut Vec<T>, items: &[T]) -> Range<u32> {
    let start = table.len() as u32;
    table.extend_from_slice(items);
    start..table.len() as u32
}

fn slice<'a, T>(table: &'a [T], range: &Range<u32>) -> &'a [T] {
    &table[range.start as usize..range.end as usize]
}

impl RecordBatch {
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    fn size(&self) -> usize {
        size_of_val(&*self.entries) + size_of_val(&*self.words) + self.data.len()
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.size() >= FULL_SIZE
    }

    /// Takes the records out, and leaves room for as many again.
    pub(crate) fn take(&mut self) -> Self {
        let next = Self {
            entries: Vec::with_capacity(self.entries.len() + 2),
            with_values: Vec::with_capacity(self.with_values.len()),
            words: Vec::with_capacity(self.words.len()),
            data: Vec::with_capacity(self.data.len()),
            ..Self::default()
        };
        std::mem::replace(self, next)
    }

    /// Adds a record. One that is earlier than the one before starts another run.
    pub(crate) fn push(&mut self, &Record { time, thread, body }: &Record) {
        let starts_run = time < self.time || self.is_empty();
        if starts_run {
            self.run_starts.push((time, self.entries.len()));
        }
        if starts_run || thread != self.thread {
            self.entries.push(Entry::Switch(thread));
            self.thread = thread;
        }
        self.time = time;
        let (event_type, kind, values) = match body {
            Body::Event { event_type, values, stack } => {
                (event_type, ValuesOf::Event { stack }, values)
            }
            Body::Leave { event_type, duration, unwound, result } => {
                (event_type, ValuesOf::Leave { duration, unwound }, result)
            }
            _ => {
                self.entries.push(Entry::Other { time, index: self.others.len() as u32 });
                return self.others.push(OwnedBody::copy_of(body));
            }
        };
        self.push_values(time, event_type, kind, values);
    }

    #[inline(always)]
    fn push_values(&mut self, time: u64, event_type: EventTypeId, kind: ValuesOf, values: Values) {
        self.entries.push(Entry::WithValues { time, index: self.with_values.len() as u32 });
        let words = append(&mut self.words, values.words);
        let data = append(&mut self.data, values.data);
        self.with_values.push(WithValues { event_type, kind, words, data });
    }

    /// Lets `fill` add records. There is no room for them unless the last record was on that thread.
    #[inline(always)]
    pub(crate) fn push_run(
        &mut self,
        thread: Thread,
        fill: impl for<'run> FnOnce(TypedRun<'run>) -> TypedRun<'run>,
    ) {
        let continues_run = thread == self.thread && !self.is_empty();
        let room = if continues_run { FULL_SIZE.saturating_sub(self.size()) } else { 0 };
        let run = TypedRun { time: self.time, room: room / size_of::<Entry>(), batch: self };
        self.time = fill(run).time;
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = RunPosition> {
        let ends = self.run_starts.iter().skip(1).map(|&(_, first)| first);
        let ends = ends.chain([self.entries.len()]);
        self.run_starts.iter().zip(ends).map(|(&(time, first), end)| RunPosition {
            time,
            entries: first..end,
            thread: Thread::default(),
        })
    }

    /// Visits a run's next record and those after it that come before `horizon`, with times that
    /// count from `start`. Says whether the run has more.
    #[inline(always)]
    pub(crate) fn read<E>(
        &self,
        run: &mut RunPosition,
        horizon: u64,
        start: u64,
        mut visitor: impl FnMut(&Record) -> Result<(), E>,
    ) -> Result<bool, E> {
        let mut limit = u64::MAX;
        for (done, entry) in self.entries[run.entries.clone()].iter().enumerate() {
            let time = match *entry {
                Entry::Switch(thread) => {
                    run.thread = thread;
                    continue;
                }
                Entry::Enter { time, .. }
                | Entry::Return { time, .. }
                | Entry::WithValues { time, .. }
                | Entry::Other { time, .. } => time,
            };
            if time > limit {
                run.time = time;
                run.entries.start += done;
                return Ok(true);
            }
            limit = horizon.saturating_sub(1);
            let time = time.saturating_sub(start);
            let thread = run.thread;
            // The visitor is inlined in each arm, so that the frequent records stay in registers.
            match *entry {
                Entry::Switch(_) => {}
                Entry::Enter { function, pair, .. } => {
                    let values = Values { words: &[pair.into()], data: &[] };
                    let event_type = EventTypeId(function.into());
                    let body = Body::Event { event_type, values, stack: None };
                    visitor(&Record { time, thread, body })?;
                }
                Entry::Return { function, duration, .. } => {
                    let body = plain_return(EventTypeId(function.into()), duration.into());
                    visitor(&Record { time, thread, body })?;
                }
                Entry::WithValues { index, .. } => {
                    visitor(&Record { time, thread, body: self.body_with_values(index) })?;
                }
                Entry::Other { index, .. } => {
                    visitor(&Record { time, thread, body: self.others[index as usize].as_body() })?;
                }
            }
        }
        Ok(false)
    }

    #[inline(always)]
    fn body_with_values(&self, index: u32) -> Body<'_> {
        let &WithValues { event_type, kind, ref words, ref data } =
            &self.with_values[index as usize];
        let values = Values { words: slice(&self.words, words), data: slice(&self.data, data) };
        match kind {
            ValuesOf::Event { stack } => Body::Event { event_type, values, stack },
            ValuesOf::Leave { duration, unwound } => {
                Body::Leave { event_type, duration, unwound, result: values }
            }
        }
    }
}

/// Adds records to the last run of a batch.
pub(crate) struct TypedRun<'a> {
    batch: &'a mut RecordBatch,
    /// That of the last record.
    time: u64,
    /// How many more records fit.
    room: usize,
}

impl TypedRun<'_> {
    #[inline(always)]
    fn push_values(&mut self, time: u64, of: EventTypeId, kind: ValuesOf, values: Values) {
        self.time = time;
        let size = size_of_val(values.words) + values.data.len();
        self.room = self.room.saturating_sub(1 + size / size_of::<Entry>());
        self.batch.push_values(time, of, kind, values);
    }
}

impl EventRun for TypedRun<'_> {
    #[inline(always)]
    fn takes(&self, time: u64) -> bool {
        time >= self.time && self.room > 0
    }

    #[inline(always)]
    fn event(&mut self, time: u64, of: RunType, values: Values, stack: Option<StackId>) -> bool {
        self.push_values(time, of.id, ValuesOf::Event { stack }, values);
        true
    }

    #[inline(always)]
    fn enter(&mut self, time: u64, function: EventTypeId, pair: PairId, stack: Option<StackId>) {
        if let (Ok(function), None) = (u16::try_from(function.0), stack) {
            self.time = time;
            self.room -= 1;
            self.batch.entries.push(Entry::Enter { time, function, pair: pair.0 });
        } else {
            let values = Values { words: &[pair.0.into()], data: &[] };
            self.push_values(time, function, ValuesOf::Event { stack }, values);
        }
    }

    #[inline(always)]
    fn leave(&mut self, time: u64, function: EventTypeId, duration: u64) {
        self.time = time;
        self.room -= 1;
        match (u16::try_from(function.0), u32::try_from(duration)) {
            (Ok(function), Ok(duration)) => {
                self.batch.entries.push(Entry::Return { time, function, duration });
            }
            _ => {
                let body = plain_return(function, duration);
                self.batch.push(&Record { time, thread: self.batch.thread, body });
            }
        }
    }

    #[inline(always)]
    fn leave_with(
        &mut self,
        time: u64,
        function: EventTypeId,
        duration: u64,
        (_, result): (&Field, Values),
    ) -> bool {
        self.push_values(time, function, ValuesOf::Leave { duration, unwound: false }, result);
        true
    }
}

#[inline(always)]
fn plain_return(function: EventTypeId, duration: u64) -> Body<'static> {
    Body::Leave { event_type: function, duration, unwound: false, result: Values::default() }
}
