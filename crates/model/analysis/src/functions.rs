//! All that is known of each function, and of each pair of a caller and a callee.

use crate::events::Durations;
use crate::metric::Aggregation;
use crate::profile::{Cost, Profile, Weight};
use crate::selection::Selection;
use crate::summary::Summary;
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::cmp::Reverse;
use std::path::Path;
use tracewright_recording::{FrameId, FunctionId, ModuleId, Pair, Recording, StackEnd, StackId};
use tracewright_sort::SharedSort;

/// One function's figures in the selection.
#[derive(Default)]
pub struct FunctionRow<'a> {
    /// Its name as it is shown, or a remark such as `[no stack: ...]`.
    pub name: Cow<'a, str>,
    /// Its module. `None` in a row for stacks that have no frames.
    pub module: Option<ModuleId>,
    /// The file of its declaration. `None` if that is not known.
    pub file: Option<&'a str>,
    /// Its self and total weight, by the summary's metric.
    pub cost: Cost,
    /// How often it was called. `None` if it was not hooked.
    pub calls: Option<u64>,
    /// Its exact self and total time. `None` if its calls were not timed.
    pub timed: Option<Cost>,
    /// How long each of its timed calls lasted.
    pub durations: Durations,
}

/// The calls from one function to another.
#[derive(Clone, Copy)]
pub struct Edge {
    /// An index into [`FunctionTable::rows`]. `None` if the caller is unknown.
    pub caller: Option<usize>,
    /// An index into [`FunctionTable::rows`].
    pub callee: usize,
    /// How many calls there were. `None` if the callee was not hooked.
    pub calls: Option<u64>,
    /// The metric's value along this edge. `None` if none was measured.
    pub value: Option<u64>,
    /// Whether the caller may have called another function, which jumped to the callee.
    pub is_indirect: bool,
}

impl Edge {
    fn add_value(&mut self, value: u64) {
        self.value = Some(self.value.unwrap_or(0).saturating_add(value));
    }
}

/// The functions of a recording, and the call graph between them.
pub struct FunctionTable<'a> {
    /// Every function in the recording, in no order. [`Self::ranked`] picks those worth showing.
    pub rows: Vec<FunctionRow<'a>>,
    recording: &'a Recording,
    indices: FxHashMap<(&'a Path, &'a str), usize>,
    /// A function goes by the name that it was hooked by, such as that of its IFUNC.
    hooked_names: FxHashMap<FunctionId, &'a str>,
    edges: FxHashMap<(Option<usize>, usize), Edge>,
}

impl<'a> FunctionTable<'a> {
    /// Makes the rows, and the edges of hooked functions.
    pub fn new(recording: &'a Recording, summary: &Summary, selection: &Selection) -> Self {
        let mut table = Self {
            rows: Vec::new(),
            recording,
            indices: FxHashMap::default(),
            hooked_names: hooked_names(recording),
            edges: FxHashMap::default(),
        };
        let by_function = |table: &mut Self, profile: &Profile| {
            let functions = (0..recording.names.functions().len() as u32).map(FunctionId);
            let indices: Vec<_> = functions.map(|function| table.row_of(function)).collect();
            profile.by_function_key(recording, |function| indices[function.0 as usize])
        };
        for (index, cost) in by_function(&mut table, &summary.profile) {
            table.rows[index].cost = cost;
        }
        for (index, cost) in by_function(&mut table, &summary.timed) {
            table.rows[index].timed = Some(cost);
        }
        table.add_calls(summary, selection);
        table.add_stackless(&summary.profile);
        table
    }

    fn add_stackless(&mut self, profile: &Profile) {
        let stacks = &self.recording.definitions.stacks;
        let mut stackless: Vec<_> = profile.stacks().filter(|(it, _)| !it.has_frames()).collect();
        stackless.shared_sort_by_key(|&(StackId(number), _)| number);
        for (stack, weight) in stackless {
            let reason = match stacks.end(stack) {
                StackEnd::Complete => "the thread had none",
                end => end.reason(),
            };
            let name = format!("[no stack: {reason}]").into();
            let cost = Cost { own: weight, total: weight };
            self.rows.push(FunctionRow { name, cost, ..FunctionRow::default() });
        }
    }

    fn row_named(&mut self, module: ModuleId, name: &'a str) -> usize {
        let path = &self.recording.definitions.module(module).path;
        *self.indices.entry((path, name)).or_insert_with(|| {
            self.rows.push(FunctionRow {
                name: name.into(),
                module: Some(module),
                ..FunctionRow::default()
            });
            self.rows.len() - 1
        })
    }

    fn row_of(&mut self, function: FunctionId) -> usize {
        let names = &self.recording.names;
        let name =
            self.hooked_names.get(&function).copied().unwrap_or(names.function_name(function));
        let index = self.row_named(names.function(function).module, name);
        self.rows[index].file = self.rows[index].file.or(names.file_of(function));
        index
    }

    fn callee(&mut self, pair: &Pair) -> usize {
        let definitions = &self.recording.definitions;
        self.row_named(
            definitions.frame(pair.entry).module,
            &definitions.event_type(pair.function).name,
        )
    }

    /// Adds the counts of calls. A function that was both counted and timed goes by its count,
    /// since some of its timed calls may have been left out.
    fn add_calls(&mut self, summary: &Summary, selection: &Selection) {
        let recording = self.recording;
        let pairs = recording.definitions.pairs.iter().zip(&summary.calls.pairs);
        let callees = selection.callees(recording);
        let pairs = pairs.filter(|(pair, _)| callees.contains(&pair.function));
        let counted = pairs.clone().filter(|(_, totals)| totals.counted > 0);
        let counted: FxHashSet<_> = counted.map(|(pair, _)| self.callee(pair)).collect();
        let mut seen_types = FxHashSet::default();
        for (pair, totals) in pairs {
            let callee = self.callee(pair);
            let events = summary.events.totals(pair.function);
            let row = &mut self.rows[callee];
            let is_new = seen_types.insert(pair.function);
            if is_new {
                row.durations.merge(&events.durations);
            }
            let calls = match counted.contains(&callee) {
                true => totals.counted,
                false if recording.skips_events() => events.count * u64::from(is_new),
                false => totals.entered,
            };
            if calls == 0 && totals.time == 0 {
                continue;
            }
            row.calls = Some(row.calls.unwrap_or(0).saturating_add(calls));
            let caller = pair.caller.and_then(|frame| outermost(recording, frame));
            let caller = caller.map(|function| self.row_of(function));
            let edge = self.edge(caller, callee);
            edge.is_indirect |=
                pair.caller.is_some_and(|it| recording.definitions.frame(it).guessed);
            edge.calls = Some(edge.calls.unwrap_or(0).saturating_add(calls));
            if totals.time > 0 && summary.metric.aggregation == Aggregation::CallTree {
                edge.add_value(totals.time);
            }
        }
    }

    fn edge(&mut self, caller: Option<usize>, callee: usize) -> &mut Edge {
        let empty = Edge { caller, callee, calls: None, value: None, is_indirect: false };
        self.edges.entry((caller, callee)).or_insert(empty)
    }

    /// Gives each edge the weight of the stacks that go along it.
    pub fn add_stack_edges(&mut self, summary: &Summary) {
        // The edges of timed calls already have their exact times.
        if summary.metric.aggregation == Aggregation::CallTree {
            return;
        }
        let Recording { definitions, names, .. } = self.recording;
        for (stack, weight) in summary.profile.stacks() {
            let path: Vec<_> = if self.recording.has_hooks() {
                // Counts are of real calls, which leave out inlined ones.
                definitions
                    .stacks
                    .frames(stack)
                    .filter_map(|frame| outermost(self.recording, frame))
                    .collect()
            } else {
                definitions
                    .stacks
                    .frames(stack)
                    .flat_map(|frame| names.locations(frame))
                    .map(|at| at.function)
                    .collect()
            };
            let path: Vec<_> = path.into_iter().map(|function| self.row_of(function)).collect();
            for &[callee, caller] in path.array_windows().collect::<FxHashSet<_>>() {
                self.edge(Some(caller), callee).add_value(weight.value);
            }
        }
    }

    /// The edges, with the most calls first, and then the largest value.
    pub fn edges(&self) -> Vec<Edge> {
        let mut edges: Vec<_> = self.edges.values().copied().collect();
        let name = |index: usize| (&*self.rows[index].name, self.rows[index].module);
        edges.shared_sort_by_key(|it| {
            (Reverse((it.calls, it.value)), name(it.callee), it.caller.map(name))
        });
        edges
    }

    /// The indices of the rows with any weight or calls. Hooked functions come first, and then the
    /// largest `key`.
    pub fn ranked<K: Ord>(&self, key: impl Fn(Cost) -> K) -> Vec<usize> {
        let is_used = |&index: &usize| {
            self.rows[index].cost.total != Weight::default() || self.rows[index].calls.is_some()
        };
        let mut indices: Vec<_> = (0..self.rows.len()).filter(is_used).collect();
        indices.shared_sort_by_key(|&index| {
            let FunctionRow { cost, calls, .. } = self.rows[index];
            Reverse((calls.is_some(), key(cost), calls))
        });
        indices
    }
}

/// The function that a frame really is in, and not one that was inlined into it.
fn outermost(recording: &Recording, frame: FrameId) -> Option<FunctionId> {
    recording.names.locations(frame).last().map(|at| at.function)
}

fn hooked_names(recording: &Recording) -> FxHashMap<FunctionId, &str> {
    let mut names = FxHashMap::default();
    for pair in &recording.definitions.pairs {
        let Some(function) = outermost(recording, pair.entry) else { continue };
        let name = recording.definitions.event_type(pair.function).name.as_str();
        let known = names.entry(function).or_insert(name);
        if name == recording.names.function_name(function) {
            *known = name;
        }
    }
    names
}
