//! A metric's sums over part of a recording that is still being made.

use crate::charge::{ChargeKind, ChargeKinds, RecordedFunctions, charge_record};
use crate::metric::Metric;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use tracewright_recording::{
    Body, EventTypeId, FunctionId, PairId, Record, Recording, StackEnd, StackId,
};

/// What is known of where a charge was made.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Stack(StackId),
    /// A call that has no stack still has its caller.
    Pair(PairId),
    Event(EventTypeId, Option<StackId>),
}

/// What a row stands for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LiveFunction {
    /// A function on a stack.
    Named(FunctionId),
    /// A tracepoint, or a hooked function.
    Event(EventTypeId),
    /// The stacks that have no frames, for this reason.
    NoStack(StackEnd),
    /// The frames whose names have not been found yet.
    Pending,
}

impl LiveFunction {
    /// Its name, and that of its module.
    pub fn names(self, recording: &Recording) -> (Cow<'_, str>, Cow<'_, str>) {
        let Recording { definitions, names, .. } = recording;
        match self {
            Self::Named(id) => (
                names.function_name(id).into(),
                definitions.module(names.function(id).module).name(),
            ),
            Self::Event(id) => {
                let event = definitions.event_type(id);
                (event.name.as_str().into(), event.module.as_deref().unwrap_or_default().into())
            }
            Self::NoStack(end) => (format!("[no stack: {}]", end.reason()).into(), "".into()),
            Self::Pending => ("[being named]".into(), "".into()),
        }
    }
}

/// A function's share of a [`LiveProfile`].
#[derive(Clone, Copy)]
pub struct LiveRow {
    /// What it is for.
    pub function: LiveFunction,
    /// The value of the stacks that end in it.
    pub own: u64,
    /// The value of the stacks that pass through it. A recursive stack counts once.
    pub total: u64,
}

/// The direct callers and callees of a function, each with the value that goes along that edge.
#[derive(Default)]
pub struct Neighbours {
    /// The functions that call it.
    pub callers: FxHashMap<LiveFunction, u64>,
    /// The functions that it calls.
    pub callees: FxHashMap<LiveFunction, u64>,
}

/// The values of all kinds of charge, by where they were made.
#[derive(Clone, Default)]
pub struct LiveProfile(FxHashMap<(ChargeKind, Place), u64>);

impl LiveProfile {
    /// Adds a record's charges.
    pub fn add(&mut self, recording: &Recording, record: &Record) {
        let wait_kind = match &record.body {
            Body::Wait(wait) => Some(recording.kind_of_wait(wait)),
            // Those calls come one by one as well.
            Body::Calls { .. } if recording.info.times_calls => return,
            _ => None,
        };
        let none = RecordedFunctions::default();
        charge_record(recording, &none, record, wait_kind, ChargeKinds::ALL, |charge| {
            let place = match (record.body, charge.stack) {
                (Body::Event { event_type, .. }, stack) if charge.kind == ChargeKind::Event => {
                    Place::Event(event_type, stack)
                }
                (Body::Syscall(call), stack) => Place::Event(call.event_type, stack),
                (_, Some(stack)) => Place::Stack(stack),
                (Body::Calls { pair, .. }, None) => Place::Pair(pair),
                (Body::Event { values, .. }, None) if let Some(&pair) = values.words.first() => {
                    Place::Pair(PairId(pair as u32))
                }
                _ => Place::Stack(StackId::empty(StackEnd::NotRecorded)),
            };
            let sum = self.0.entry((charge.kind, place)).or_default();
            *sum = sum.saturating_add(charge.value);
        });
    }

    /// Adds all of another profile of the same recording.
    pub fn merge(&mut self, other: &Self) {
        for (&key, &value) in &other.0 {
            let sum = self.0.entry(key).or_default();
            *sum = sum.saturating_add(value);
        }
    }

    /// A row for each function, in no order. Their own values add up to the whole.
    pub fn rows(&self, recording: &Recording, metric: &Metric) -> Vec<LiveRow> {
        // Each row remembers the last path that it counted.
        let mut rows = FxHashMap::<LiveFunction, (LiveRow, usize)>::default();
        let mut number = 0;
        self.each_path(recording, metric, |path, value| {
            number += 1;
            for (depth, &function) in path.iter().enumerate() {
                let new = (LiveRow { function, own: 0, total: 0 }, 0);
                let (row, last_path) = rows.entry(function).or_insert(new);
                if std::mem::replace(last_path, number) != number {
                    row.total = row.total.saturating_add(value);
                    row.own = row.own.saturating_add(if depth == 0 { value } else { 0 });
                }
            }
        });
        rows.into_values().map(|(row, _)| row).collect()
    }

    /// Who calls a function, and whom it calls.
    pub fn neighbours(
        &self,
        recording: &Recording,
        metric: &Metric,
        function: LiveFunction,
    ) -> Neighbours {
        let mut found = Neighbours::default();
        let mut edges = Vec::new();
        self.each_path(recording, metric, |path, value| {
            edges.clear();
            for edge in path.array_windows::<2>().filter(|edge| edge.contains(&function)) {
                if !edges.contains(edge) {
                    edges.push(*edge);
                }
            }
            let add = |sum: &mut u64| *sum = sum.saturating_add(value);
            for &[callee, caller] in &edges {
                if callee == function {
                    add(found.callers.entry(caller).or_default());
                }
                if caller == function {
                    add(found.callees.entry(callee).or_default());
                }
            }
        });
        found
    }

    /// Visits the functions of each place, innermost first, with the metric's value there.
    fn each_path(
        &self,
        recording: &Recording,
        metric: &Metric,
        mut visit: impl FnMut(&[LiveFunction], u64),
    ) {
        let Recording { definitions, names, .. } = recording;
        let add_frame = |path: &mut Vec<_>, frame| match names.locations(frame) {
            [] => path.push(LiveFunction::Pending),
            named => path.extend(named.iter().map(|at| LiveFunction::Named(at.function))),
        };
        let mut path = Vec::new();
        for (&(_, place), &value) in
            self.0.iter().filter(|((kind, _), _)| metric.kinds.contains(kind))
        {
            path.clear();
            let stack = match place {
                Place::Stack(stack) if !stack.has_frames() => {
                    path.push(LiveFunction::NoStack(definitions.stacks.end(stack)));
                    None
                }
                Place::Stack(stack) => Some(stack),
                Place::Event(event_type, stack) => {
                    path.push(LiveFunction::Event(event_type));
                    stack
                }
                Place::Pair(pair) => {
                    let Some(pair) = definitions.pairs.get(pair.0 as usize) else { continue };
                    path.push(LiveFunction::Event(pair.function));
                    pair.caller.into_iter().for_each(|frame| add_frame(&mut path, frame));
                    None
                }
            };
            let frames = stack.into_iter().flat_map(|stack| definitions.stacks.frames(stack));
            frames.for_each(|frame| add_frame(&mut path, frame));
            visit(&path, value);
        }
    }
}
