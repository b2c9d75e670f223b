//! The second pass over a recording, which fills the tables of charges and of records.

use crate::lanes::Lanes;
use crate::listing::Listing;
use crate::paths::{Paths, ROOT};
use crate::series::{RowKey, Series};
use crate::survey::Survey;
use crate::tables::Table;
use rustc_hash::FxHashMap;
use tracewright_analysis::{
    Charge, ChargeKind, Detail, Slice, SliceEnd, Slices, Track, VisitedRecord, blame,
};
use tracewright_recording::{Body, LockId, LockKind, Record, StackId, Wait};
use tracewright_schema::EventKind;

/// The name of the table of spans and timed calls.
pub const SLICES: &str = "slices";

/// All of a recording's rows that have times.
pub struct AllSeries {
    /// One series for each [`ChargeKind`].
    charges: Vec<Series>,
    slices: Series,
    /// Events that have no duration.
    events: Series,
    losses: Series,
    /// The holders of the selected waits. It is filled only under `--function` or `--module`. Those
    /// select blame by the holder's stack, but the tab of locks goes by the waiter's.
    holders: Series,
}

impl AllSeries {
    /// `make` is given the kind of charge that a series is for, or `None` for one of records.
    pub fn new(make: impl Fn(Option<ChargeKind>) -> Series) -> Self {
        Self {
            charges: ChargeKind::ALL.iter().map(|&kind| make(Some(kind))).collect(),
            slices: make(None),
            events: make(None),
            losses: make(None),
            holders: make(None),
        }
    }

    /// Gives each table, with the name that the scripts know it by.
    pub fn into_tables(self) -> impl Iterator<Item = (&'static str, Table)> {
        let charges = ChargeKind::ALL.iter().zip(self.charges).map(|(kind, series)| {
            let mut table = series.into_table(kind.noun());
            table.has_times = kind.has_time();
            (kind.name(), table)
        });
        charges.chain([
            (SLICES, self.slices.into_table("spans and calls")),
            ("events", self.events.into_table("events")),
            ("losses", self.losses.into_table("gaps")),
            ("holders", self.holders.into_table("holders of the selected waits")),
        ])
    }
}

/// What is kept for a span or a call while it is open.
#[derive(Clone, Copy)]
struct Entry {
    /// Its node, or the root if the tree had no room for it.
    node: u32,
    /// Its index in the listing, if it is listed.
    listed: Option<usize>,
}

/// Sorts one recording's charges and records into series.
pub struct Collector<'a, 'b> {
    survey: &'b Survey<'a>,
    lanes: &'b Lanes,
    paths: &'b mut Paths<'a>,
    listing: Option<&'b mut Listing>,
    most_nodes: usize,
    /// The node of each stack.
    nodes: FxHashMap<StackId, u32>,
    /// Each lock's row in the table of locks.
    locks: FxHashMap<(LockId, LockKind), u32>,
    /// For each event type, the function that stands for it in the tree.
    pub functions: Vec<u32>,
    pub series: AllSeries,
    /// How many calls and spans are in no flame graph.
    pub pathless: u64,
}

impl<'a, 'b> Collector<'a, 'b> {
    /// Reads the recording. It adds about `most_paths` nodes to `paths` for stacks, and half as many
    /// for spans and calls.
    pub fn run(
        survey: &'b Survey<'a>,
        lanes: &'b Lanes,
        paths: &'b mut Paths<'a>,
        most_paths: usize,
        listing: Option<&'b mut Listing>,
        series: AllSeries,
    ) -> Self {
        let recording = survey.recording;
        let nodes = paths.add_stacks(survey, most_paths);
        let types = recording.definitions.event_types.iter();
        let functions = types
            .map(|it| paths.function(&it.name, it.module.as_deref().unwrap_or_default()))
            .collect();
        let rows = survey.locks.iter().zip(0..);
        let locks = rows
            .flat_map(|(row, index)| row.members.iter().map(move |&id| ((id, row.kind), index)))
            .collect();
        let most_nodes = paths.tree.nodes.len() + most_paths / 2;
        let mut collector = Self {
            survey,
            lanes,
            paths,
            listing,
            most_nodes,
            nodes,
            locks,
            functions,
            series,
            pathless: 0,
        };

        let mut slices = Slices::new(recording, survey.selection);
        let mut ended = Vec::new();
        survey.selection.scan(recording, Detail::Charges, |seen| {
            slices.follow(
                recording,
                seen,
                |outer| collector.enter(seen, outer),
                |it| ended.push(it),
            );
            ended.drain(..).for_each(|slice| collector.leave(slice, Some(seen.record.body)));
            seen.charges.iter().for_each(|charge| collector.add_charge(charge, seen.record));
            collector.add_record(seen);
        });
        slices.finish(recording.duration()).for_each(|slice| collector.leave(slice, None));
        collector
    }

    fn node(&self, stack: Option<StackId>) -> u32 {
        stack.and_then(|stack| self.nodes.get(&stack)).copied().unwrap_or(ROOT)
    }

    /// Offers an event to the listing, and gives its index there if it is listed.
    fn list(&mut self, seen: &VisitedRecord) -> Option<usize> {
        let Body::Event { event_type, values, stack } = seen.record.body else { return None };
        let lane = self.lanes.index_of(seen.record.thread);
        let event = self.survey.recording.definitions.event_type(event_type);
        let key = RowKey { lane, key: event_type.0, node: self.node(stack), mark: 0 };
        self.listing.as_mut()?.offer(key, seen.record.time, event, values)
    }

    fn enter(&mut self, seen: &VisitedRecord, outer: Option<&Entry>) -> Entry {
        let parent =
            outer.map_or(Some(ROOT), |outer| Some(outer.node).filter(|&node| node != ROOT));
        let node = match (parent, seen.record.body) {
            (Some(parent), Body::Event { event_type, .. }) => self.paths.tree.child_within(
                parent,
                self.functions[event_type.0 as usize],
                self.most_nodes,
            ),
            _ => None,
        };
        Entry { node: node.unwrap_or(ROOT), listed: self.list(seen) }
    }

    /// Adds a span or a call. `ending` is the record that ended it, if one did.
    fn leave(&mut self, slice: Slice<Entry>, ending: Option<Body>) {
        let Entry { node, listed } = slice.entry.unwrap_or(Entry { node: ROOT, listed: None });
        // These are indices into `ENDINGS` in `web/data.mjs`.
        let mark = match slice.end {
            SliceEnd::Returned => 0,
            SliceEnd::Unwound => 1,
            SliceEnd::Unfinished => 2,
        };
        let lane = self.lanes.index_of(slice.thread);
        let key = RowKey { lane, key: slice.event_type.0, node, mark };
        self.pathless += u64::from(node == ROOT);
        self.series.slices.add(key, slice.start..slice.end_time(), slice.duration);
        let Some((listing, index)) = self.listing.as_mut().zip(listed) else { return };
        listing.end(index, slice.duration, mark);
        let called = self.survey.recording.definitions.event_type(slice.event_type);
        if let Some(Body::Leave { result, .. }) = ending
            && let Some((field, &word)) = called.result.as_ref().zip(result.words.first())
        {
            listing.add_field(index, "return", field, result, word);
        }
    }

    fn add_charge(&mut self, charge: &Charge, record: &Record) {
        // The survey has counted those, and the page says how many there are.
        if charge.stack.is_none() {
            return;
        }
        let Track::Thread(thread) = charge.track;
        let lock = charge.lock.and_then(|lock| self.locks.get(&(lock.id, lock.kind)));
        // The timeline names the chief holder of each wait.
        let holder = match record.body {
            Body::Wait(wait) if charge.kind != ChargeKind::Blame => wait.blame().next(),
            _ => None,
        };
        let key = RowKey {
            lane: self.lanes.index_of(thread),
            key: lock.copied().unwrap_or(0),
            node: self.node(charge.stack),
            mark: holder.map_or(0, |(holder, _)| holder.tid),
        };
        self.series.charges[charge.kind as usize].add(key, charge.start..charge.end, charge.value);
    }

    fn add_record(&mut self, seen: &VisitedRecord) {
        let Record { time, thread, body } = *seen.record;
        match body {
            Body::Lost { count, .. } => {
                self.series.losses.add(RowKey::default(), time..time, count)
            }
            _ if !seen.is_selected => {}
            Body::Wait(wait) if self.survey.selection.selects_stacks() => {
                self.add_holders(seen, wait)
            }
            Body::Event { event_type, .. } => {
                let event = self.survey.recording.definitions.event_type(event_type);
                if matches!(event.kind, EventKind::Event | EventKind::Entry) {
                    let lane = self.lanes.index_of(thread);
                    let key = RowKey { lane, key: event_type.0, ..RowKey::default() };
                    self.series.events.add(key, time..time, 0);
                    self.list(seen);
                }
            }
            _ => {}
        }
    }

    fn add_holders(&mut self, seen: &VisitedRecord, wait: Wait) {
        let Record { time, thread, .. } = *seen.record;
        let Some(kind) = seen.wait_kind.filter(|kind| kind.is_contention()) else { return };
        let Some(&lock) = self.locks.get(&(wait.lock, kind)) else { return };
        let lane = self.lanes.index_of(thread);
        for share in blame(&wait) {
            let key = RowKey { lane, key: lock, node: self.node(Some(share.stack)), mark: 0 };
            self.series.holders.add(key, time.saturating_sub(wait.duration)..time, share.time);
        }
    }
}
