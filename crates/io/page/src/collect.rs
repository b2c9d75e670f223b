//! The second pass over a recording, which sorts its records into series.

use crate::Survey;
use crate::lanes::Lanes;
use crate::listing::Listing;
use crate::paths::{Paths, ROOT};
use crate::series::{Kind, Series};
use rustc_hash::FxHashMap;
use std::convert::Infallible;
use tracewright_analysis::{Seen, Slice, Slices, blame};
use tracewright_recording::{Body, LockId, LockKind, StackId, State, Wait};
use tracewright_schema::EventKind;

#[derive(Clone, Copy)]
enum Name {
    Samples,
    Sleeps,
    Preemptions,
    Unsampled,
    Waits,
    IdleWaits,
    Holds,
    Slices,
    Events,
    Losses,
}

/// As the scripts know them, in the order of [`Name`].
pub const NAMES: [&str; 10] = [
    "samples",
    "sleeps",
    "preemptions",
    "unsampled",
    "waits",
    "idleWaits",
    "holds",
    "slices",
    "events",
    "losses",
];

#[derive(Clone, Copy)]
struct Entry {
    /// The root if the tree had no room for it.
    node: u32,
    listed: Option<usize>,
}

pub struct Collector<'a, 'b> {
    survey: &'b Survey<'a>,
    lanes: &'b Lanes,
    paths: &'b mut Paths<'a>,
    listing: Option<&'b mut Listing>,
    most_nodes: usize,
    stacks: FxHashMap<StackId, u32>,
    locks: FxHashMap<(LockId, LockKind), u32>,
    /// Of each event type.
    pub functions: Vec<u32>,
    pub series: [Series; NAMES.len()],
    /// Calls and spans that are in no flame graph.
    pub pathless: u64,
}

impl<'a, 'b> Collector<'a, 'b> {
    pub fn run(
        survey: &'b Survey<'a>,
        lanes: &'b Lanes,
        (paths, most_paths): (&'b mut Paths<'a>, usize),
        listing: Option<&'b mut Listing>,
        series: [Series; NAMES.len()],
    ) -> Self {
        let (recording, stacks) = (survey.recording, paths.add_stacks(survey, most_paths));
        let types = recording.definitions.event_types.iter();
        let functions = types
            .map(|it| paths.function(&it.name, it.module.as_deref().unwrap_or_default()))
            .collect();
        let rows = survey.locks.iter().zip(0..);
        let locks = rows
            .flat_map(|(row, place)| row.members.iter().map(move |&id| ((id, row.kind), place)))
            .collect();
        let most_nodes = paths.tree.nodes.len() + most_paths / 2;
        let mut collector = Self {
            survey,
            lanes,
            paths,
            listing,
            most_nodes,
            stacks,
            locks,
            functions,
            series,
            pathless: 0,
        };

        let (mut slices, mut ended) = (Slices::new(recording, survey.selection), Vec::new());
        let Ok(_) = survey.selection.visit(recording, |seen| {
            slices.follow(
                recording,
                seen,
                |outer| collector.enter(seen, outer),
                |it| ended.push(it),
            );
            ended.drain(..).for_each(|slice| collector.leave(slice, Some(seen.record.body)));
            collector.add(seen);
            Ok::<_, Infallible>(())
        });
        slices.finish(recording.duration()).for_each(|slice| collector.leave(slice, None));
        collector
    }

    fn node(&self, stack: Option<StackId>) -> u32 {
        stack.and_then(|stack| self.stacks.get(&stack)).copied().unwrap_or(ROOT)
    }

    fn put(&mut self, name: Name, kind: Kind, end: u64, duration: u64) {
        self.series[name as usize].add(kind, [end.saturating_sub(duration), end], duration);
    }

    fn list(&mut self, seen: &Seen) -> Option<usize> {
        let Body::Event { event_type, values, stack } = seen.record.body else { return None };
        let (lane, node) = (self.lanes.place(seen.record.thread), self.node(stack));
        let event = self.survey.recording.definitions.event_type(event_type);
        let kind = Kind { lane, key: event_type.0, node, mark: 0 };
        self.listing.as_mut()?.offer(kind, seen.record.time, event, values)
    }

    fn enter(&mut self, seen: &Seen, outer: Option<&Entry>) -> Entry {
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

    fn leave(&mut self, slice: Slice<Entry>, ending: Option<Body>) {
        let Entry { node, listed } = slice.entry.unwrap_or(Entry { node: ROOT, listed: None });
        let kind = Kind {
            lane: self.lanes.place(slice.thread),
            key: slice.event_type.0,
            node,
            mark: slice.end as u32,
        };
        self.pathless += u64::from(node == ROOT);
        self.put(Name::Slices, kind, slice.end_time(), slice.duration);
        let Some((listing, place)) = self.listing.as_mut().zip(listed) else { return };
        listing.end(place, slice.duration, kind.mark);
        let called = self.survey.recording.definitions.event_type(slice.event_type);
        if let Some(Body::Leave { result, .. }) = ending
            && let Some((field, &word)) = called.result.as_ref().zip(result.words.first())
        {
            listing.add_field(place, "return", field, result, word);
        }
    }

    fn add(&mut self, seen: &Seen) {
        let (time, body) = (seen.record.time, seen.record.body);
        let kind = Kind { lane: self.lanes.place(seen.record.thread), ..Kind::default() };
        let at = |stack| Kind { node: self.node(Some(stack)), ..kind };
        match body {
            Body::Lost { count, .. } => {
                self.series[Name::Losses as usize].add(Kind::default(), [time; 2], count)
            }
            _ if !seen.is_selected => {}
            Body::Sample { stack, weight } => {
                let kind = at(stack);
                self.series[Name::Samples as usize].add(kind, [time; 2], weight);
            }
            Body::Stretch { state, duration, stack } => {
                let name = match state {
                    State::Sleeping => Name::Sleeps,
                    State::Preempted => Name::Preemptions,
                    State::Unsampled => Name::Unsampled,
                };
                self.put(name, at(stack), time, duration);
            }
            Body::Wait(wait) => self.add_wait(seen, at(wait.stack), wait),
            Body::Event { event_type, .. } => {
                let event = self.survey.recording.definitions.event_type(event_type);
                if matches!(event.kind, EventKind::Event | EventKind::Entry) {
                    self.put(Name::Events, Kind { key: event_type.0, ..kind }, time, 0);
                    self.list(seen);
                }
            }
            _ => {}
        }
    }

    fn add_wait(&mut self, seen: &Seen, waiter: Kind, wait: Wait) {
        let Some(sort) = seen.wait_kind else { return };
        let Some(&key) = self.locks.get(&(wait.lock, sort)) else { return };
        let (time, holder) =
            (seen.record.time, wait.blame().next().map_or(0, |(holder, _)| holder.tid));
        let name = if sort.is_contention() { Name::Waits } else { Name::IdleWaits };
        self.put(name, Kind { key, mark: holder, ..waiter }, time, wait.duration);
        for (_, stack, share) in blame(&wait).filter(|_| sort.is_contention()) {
            let kind = Kind { key, node: self.node(Some(stack)), ..waiter };
            self.series[Name::Holds as usize].add(
                kind,
                [time.saturating_sub(wait.duration), time],
                share,
            );
        }
    }
}
