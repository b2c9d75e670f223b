//! The second pass over a recording, which fills the tables of charges and of records.

use crate::budget::Budget;
use crate::code::Code;
use crate::lanes::Lanes;
use crate::listing::Listing;
use crate::paths::{FunctionIds, Paths, ROOT};
use crate::series::{RowKey, Series};
use crate::stacks::{NOWHERE, Stacks};
use crate::survey::Survey;
use crate::tables::Table;
use rustc_hash::{FxHashMap, FxHashSet};
use tracewright_analysis::{
    Charge, ChargeKind, Detail, Slice, SliceEnd, Slices, VisitedRecord, blame,
};
use tracewright_recording::{
    Body, EventTypeId, Info, LockId, LockKind, Record, StackId, Syscall, Wait,
};
use tracewright_schema::EventKind;

/// The name of the table of spans and timed calls.
pub const SLICES: &str = "slices";

/// All of a recording's rows that have times.
pub struct AllSeries {
    /// One series for each [`ChargeKind`].
    charges: Vec<(ChargeKind, Series)>,
    slices: Series,
    /// Events that have no duration.
    events: Series,
    losses: Series,
    /// The holders of the selected waits. A function or a root selects blame by the holder's stack,
    /// but the tab of locks goes by the waiter's.
    holders: Series,
}

impl AllSeries {
    /// `make` is given the kind of charge that a series is for, or `None` for one of records.
    pub fn new(info: &Info, make: impl Fn(Option<ChargeKind>) -> Series) -> Self {
        Self {
            charges: ChargeKind::all_in(info)
                .into_iter()
                .map(|kind| (kind, make(Some(kind))))
                .collect(),
            slices: make(None),
            events: make(None),
            losses: make(None),
            holders: make(None),
        }
    }

    /// Gives each table, with the name that the scripts know it by.
    pub fn into_tables(self, info: &Info) -> impl Iterator<Item = (String, Table)> {
        let charges = self.charges.into_iter().map(|(kind, series)| {
            let mut table = series.into_table(kind.noun());
            table.has_times = kind.has_time();
            (kind.name(info), table)
        });
        let records = [
            (SLICES, self.slices.into_table("spans and calls")),
            ("events", self.events.into_table("events")),
            ("losses", self.losses.into_table("gaps")),
            ("holders", self.holders.into_table("holders of the selected waits")),
        ];
        charges.chain(records.map(|(name, table)| (name.into(), table)))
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

/// What a page has for its recording, and lacks for a baseline, of which it shows only sums.
pub struct Details<'b> {
    pub listing: &'b mut Listing,
    pub code: Option<&'b Code>,
}

/// The type of an event or of a system call.
fn type_of(body: Body) -> Option<EventTypeId> {
    match body {
        Body::Event { event_type, .. } | Body::Syscall(Syscall { event_type, .. }) => {
            Some(event_type)
        }
        _ => None,
    }
}

/// Sorts one recording's charges and records into series.
pub struct Collector<'a, 'b> {
    survey: &'b Survey<'a>,
    lanes: &'b Lanes,
    paths: &'b mut Paths<'a>,
    stacks: &'b mut Stacks,
    listing: Option<&'b mut Listing>,
    max_nodes: usize,
    /// Each stack's row in the table of stacks.
    pub stack_rows: FxHashMap<StackId, u32>,
    /// Each lock's row in the table of locks.
    locks: FxHashMap<(LockId, LockKind), u32>,
    /// How many spans and calls have been entered, and the numbers of those that have to be listed.
    entries: u64,
    notable: FxHashSet<u64>,
    pub ids: FunctionIds,
    pub series: AllSeries,
    /// How many calls and spans are in no flame graph.
    pub pathless: u64,
}

impl<'a, 'b> Collector<'a, 'b> {
    /// Reads the recording. It adds about the budget's nodes to `paths` for stacks, and half as many
    /// for spans and calls.
    pub fn run(
        survey: &'b Survey<'a>,
        lanes: &'b Lanes,
        paths: &'b mut Paths<'a>,
        stacks: &'b mut Stacks,
        budget: Budget,
        details: Option<Details<'b>>,
        series: AllSeries,
    ) -> Self {
        let recording = survey.recording;
        let mut ids = FunctionIds::default();
        let placed = paths.add_stacks(survey, budget.paths, &mut ids);
        let stack_rows = match &details {
            Some(it) => stacks.add(survey, &paths.tree, &placed, it.code, budget.stacks),
            None => {
                placed.into_iter().map(|(stack, it)| (stack, stacks.of_node(it.node))).collect()
            }
        };
        let types = recording.definitions.event_types.iter();
        ids.of_types = types
            .map(|it| paths.function(&it.name, it.module.as_deref().unwrap_or_default()))
            .collect();
        let rows = survey.locks.iter().zip(0..);
        let locks = rows
            .flat_map(|(row, index)| row.members.iter().map(move |&id| ((id, row.kind), index)))
            .collect();
        let max_nodes = paths.tree.nodes.len() + budget.paths / 2;
        let mut collector = Self {
            survey,
            lanes,
            paths,
            stacks,
            listing: details.map(|it| it.listing),
            max_nodes,
            stack_rows,
            locks,
            entries: 0,
            notable: survey.notable.ordinals(budget.notable),
            ids,
            series,
            pathless: 0,
        };

        let mut slices = Slices::new(recording, survey.selection).with_syscalls(true);
        let mut ended = Vec::new();
        survey.selection.scan(recording, Detail::Charges, |seen| {
            slices.follow(
                recording,
                seen,
                |outer| collector.enter(seen, outer),
                |it| ended.push(it),
            );
            ended.drain(..).for_each(|slice| collector.leave(slice, Some(seen.record.body)));
            seen.charges
                .iter()
                .for_each(|charge| collector.add_charge(charge, Some(seen.record.body)));
            collector.add_record(seen);
        });
        slices.finish(recording.duration()).for_each(|slice| collector.leave(slice, None));
        if let Some(paths) = &survey.call_paths {
            paths.charges(|charge| collector.add_charge(charge, None));
        }
        collector
    }

    fn stack_row(&self, stack: Option<StackId>) -> u32 {
        stack.and_then(|stack| self.stack_rows.get(&stack)).copied().unwrap_or(NOWHERE)
    }

    /// Lists an event if it is notable or its turn has come, and then gives its index in the listing.
    fn list(&mut self, seen: &VisitedRecord, is_notable: bool) -> Option<usize> {
        let Record { time, thread, body } = *seen.record;
        let event_type = type_of(body)?;
        if !self.listing.as_mut()?.is_due(event_type) && !is_notable {
            return None;
        }
        let definitions = &self.survey.recording.definitions;
        let lane = self.lanes.index_of(thread);
        let key = RowKey {
            lane,
            key: event_type.0,
            stack: self.stack_row(body.stack()),
            ..RowKey::default()
        };
        let listing = self.listing.as_mut()?;
        match body {
            Body::Event { values, .. } => {
                Some(listing.add(key, time, definitions.event_type(event_type), values))
            }
            Body::Syscall(call) => Some(listing.add_syscall(key, time, &call, definitions)),
            _ => None,
        }
    }

    fn enter(&mut self, seen: &VisitedRecord, outer: Option<&Entry>) -> Entry {
        let parent =
            outer.map_or(Some(ROOT), |outer| Some(outer.node).filter(|&node| node != ROOT));
        let node = match (parent, type_of(seen.record.body)) {
            (Some(parent), Some(event_type)) => self.paths.tree.child_within(
                parent,
                self.ids.of_types[event_type.0 as usize],
                self.max_nodes,
            ),
            _ => None,
        };
        self.entries += 1;
        let listed = self.list(seen, self.notable.contains(&self.entries));
        if let (Some(index), Some(listing), Some(paths)) =
            (listed, &mut self.listing, &self.survey.call_paths)
        {
            listing.set_path(index, paths.number_of(self.entries));
        }
        Entry { node: node.unwrap_or(ROOT), listed }
    }

    /// Adds a span or a call. `ending` is the record that ended it, if one did.
    fn leave(&mut self, slice: Slice<Entry>, ending: Option<Body>) {
        let node = slice.entry.map_or(ROOT, |entry| entry.node);
        // These are indices into `ENDINGS` in `web/data.mjs`.
        let mark = match slice.end {
            SliceEnd::Returned => 0,
            SliceEnd::Unwound => 1,
            SliceEnd::Unfinished => 2,
        };
        let lane = self.lanes.index_of(slice.thread);
        let stack = self.stacks.of_node(node);
        let key = RowKey { lane, key: slice.event_type.0, stack, mark, waiter: NOWHERE };
        self.pathless += u64::from(node == ROOT);
        self.series.slices.add(key, slice.start..slice.end_time(), slice.duration);
        let Some(listing) = &mut self.listing else { return };
        let listed = match slice.entry {
            Some(entry) => entry.listed,
            None => listing.add_unentered(key, slice.start),
        };
        let Some(index) = listed else { return };
        listing.end(index, slice.duration, mark);
        let called = self.survey.recording.definitions.event_type(slice.event_type);
        if let Some(Body::Leave { result, .. }) = ending
            && let Some((field, &word)) = called.result.as_ref().zip(result.words.first())
        {
            listing.add_field(index, "return", field, result, word);
        }
    }

    /// `cause` is the record that the charge comes from, if it has one.
    fn add_charge(&mut self, charge: &Charge, cause: Option<Body>) {
        // The survey has counted those, and the page says how many there are.
        if charge.stack.is_none() {
            return;
        }
        let thread = charge.thread;
        let lock = charge.lock.and_then(|lock| self.locks.get(&(lock.id, lock.kind)));
        // The timeline names the chief holder of each wait.
        let holder = match cause {
            Some(Body::Wait(wait)) if charge.kind != ChargeKind::Blame => wait.blame().next(),
            _ => None,
        };
        let key = RowKey {
            lane: self.lanes.index_of(thread),
            key: lock.copied().unwrap_or(0),
            stack: self.stack_row(charge.stack),
            waiter: NOWHERE,
            mark: holder.map_or(0, |(holder, _)| holder.tid),
        };
        let (_, series) = &mut self.series.charges[charge.kind.index()];
        series.add(key, charge.start..charge.end, charge.value);
    }

    fn add_record(&mut self, seen: &VisitedRecord) {
        let Record { time, thread, body } = *seen.record;
        match body {
            Body::Lost { count, .. } => {
                self.series.losses.add(RowKey::default(), time..time, count)
            }
            _ if !seen.is_selected => {}
            Body::Wait(wait) => self.add_holders(seen, wait),
            Body::Event { event_type, .. } => {
                let event = self.survey.recording.definitions.event_type(event_type);
                if matches!(event.kind, EventKind::Event | EventKind::Entry) {
                    let lane = self.lanes.index_of(thread);
                    let key = RowKey { lane, key: event_type.0, ..RowKey::default() };
                    self.series.events.add(key, time..time, 0);
                    self.list(seen, false);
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
            let key = RowKey {
                lane,
                key: lock,
                stack: self.stack_row(Some(share.stack)),
                mark: share.tid.unwrap_or(0),
                waiter: self.stack_row(Some(wait.stack)),
            };
            self.series.holders.add(key, time.saturating_sub(wait.duration)..time, share.time);
        }
    }
}
