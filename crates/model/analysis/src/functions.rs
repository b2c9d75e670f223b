//! All that is known of each function, and of each pair of a caller and a callee.

use crate::{Cost, Durations, Health, Profile, Selection, Weight};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::cmp::Reverse;
use std::path::Path;
use tracewright_recording::{FrameId, FunctionId, ModuleId, Pair, Recording, StackEnd, StackId};
use tracewright_sort::SharedSort;

#[derive(Default)]
pub struct FunctionRow<'a> {
    pub name: Cow<'a, str>,
    /// None for the time that has no stack.
    pub module: Option<ModuleId>,
    /// That of its declaration.
    pub file: Option<&'a str>,
    /// From samples or, if there are none, from timed calls.
    pub cost: Cost,
    /// None if it was not hooked.
    pub calls: Option<u64>,
    pub timed: Option<Cost>,
    pub durations: Durations,
}

/// The numbers are places in [`FunctionTable::rows`].
#[derive(Clone, Copy)]
pub struct Edge {
    pub caller: Option<usize>,
    pub callee: usize,
    pub calls: Option<u64>,
    pub time: Option<u64>,
    /// The caller may have called another function, which jumped to the callee.
    pub is_indirect: bool,
}

/// Calls, time, and whether any is indirect.
type Traffic = (Option<u64>, Option<u64>, bool);

pub struct FunctionTable<'a> {
    pub rows: Vec<FunctionRow<'a>>,
    recording: &'a Recording,
    places: FxHashMap<(&'a Path, &'a str), usize>,
    /// A function goes by the name that it was hooked by, such as that of its IFUNC.
    hooked_names: FxHashMap<FunctionId, &'a str>,
    edges: FxHashMap<(Option<usize>, usize), Traffic>,
}

impl<'a> FunctionTable<'a> {
    pub fn new(recording: &'a Recording, health: &Health, selection: &Selection) -> Self {
        let (rows, places, edges) = <_>::default();
        let mut table =
            Self { rows, recording, places, hooked_names: hooked_names(recording), edges };
        let by_function = |table: &mut Self, profile: &Profile| {
            let functions = (0..recording.names.functions().len() as u32).map(FunctionId);
            let places: Vec<_> = functions.map(|function| table.place_of(function)).collect();
            profile.by_function_key(recording, |function| places[function.0 as usize])
        };
        for (place, cost) in by_function(&mut table, &health.profile) {
            table.rows[place].cost = cost;
        }
        for (place, cost) in by_function(&mut table, &health.timed) {
            table.rows[place].timed = Some(cost);
        }
        table.add_calls(health, selection);
        table.add_stackless(&health.profile);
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
            let (name, cost) =
                (format!("[no stack: {reason}]").into(), Cost { own: weight, total: weight });
            self.rows.push(FunctionRow { name, cost, ..FunctionRow::default() });
        }
    }

    fn place(&mut self, module: ModuleId, name: &'a str) -> usize {
        let path = &self.recording.definitions.module(module).path;
        *self.places.entry((path, name)).or_insert_with(|| {
            self.rows.push(FunctionRow {
                name: name.into(),
                module: Some(module),
                ..<_>::default()
            });
            self.rows.len() - 1
        })
    }

    fn place_of(&mut self, function: FunctionId) -> usize {
        let names = &self.recording.names;
        let name =
            self.hooked_names.get(&function).copied().unwrap_or(names.function_name(function));
        let place = self.place(names.function(function).module, name);
        self.rows[place].file = self.rows[place].file.or(names.file_of(function));
        place
    }

    fn callee(&mut self, pair: &Pair) -> usize {
        let definitions = &self.recording.definitions;
        self.place(
            definitions.frame(pair.entry).module,
            &definitions.event_type(pair.function).name,
        )
    }

    /// A function that was both counted and timed may have had some of its calls left out of the latter.
    fn add_calls(&mut self, health: &Health, selection: &Selection) {
        let recording = self.recording;
        let pairs = recording.definitions.pairs.iter().zip(&health.calls.pairs);
        let callees = selection.callees(recording);
        let pairs = pairs.filter(|(pair, _)| callees.contains(&pair.function));
        let counted = pairs.clone().filter(|(_, totals)| totals.counted > 0);
        let counted: FxHashSet<_> = counted.map(|(pair, _)| self.callee(pair)).collect();
        let mut seen_types = FxHashSet::default();
        for (pair, totals) in pairs {
            let (callee, events) = (self.callee(pair), health.events.totals(pair.function));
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
            let caller = caller.map(|function| self.place_of(function));
            let (all_calls, time, is_indirect) = self.edges.entry((caller, callee)).or_default();
            *is_indirect |= pair.caller.is_some_and(|it| recording.definitions.frame(it).guessed);
            *all_calls = Some(all_calls.unwrap_or(0).saturating_add(calls));
            if totals.time > 0 && !health.is_sampled {
                *time = Some(time.unwrap_or(0).saturating_add(totals.time));
            }
        }
    }

    /// Gives each edge the time of the samples that went along it.
    pub fn add_sampled_edges(&mut self, health: &Health) {
        let Recording { definitions, names, .. } = self.recording;
        for (stack, weight) in health.profile.stacks().filter(|_| health.is_sampled) {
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
            let path: Vec<_> = path.into_iter().map(|function| self.place_of(function)).collect();
            for &[callee, caller] in path.array_windows().collect::<FxHashSet<_>>() {
                let (_, time, _) = self.edges.entry((Some(caller), callee)).or_default();
                *time = Some(time.unwrap_or(0).saturating_add(weight.time));
            }
        }
    }

    /// Most calls first, and then most time.
    pub fn edges(&self) -> Vec<Edge> {
        let edge = |(&(caller, callee), &(calls, time, is_indirect))| Edge {
            caller,
            callee,
            calls,
            time,
            is_indirect,
        };
        let mut edges: Vec<_> = self.edges.iter().map(edge).collect();
        let name = |place: usize| (&*self.rows[place].name, self.rows[place].module);
        edges.shared_sort_by_key(|it| {
            (Reverse((it.calls, it.time)), name(it.callee), it.caller.map(name))
        });
        edges
    }

    /// The functions with any time or calls: hooked ones first, and each kind by a key of its cost.
    pub fn ranked<K: Ord>(&self, key: impl Fn(Cost) -> K) -> Vec<usize> {
        let is_used = |&place: &usize| {
            self.rows[place].cost.total != Weight::default() || self.rows[place].calls.is_some()
        };
        let mut places: Vec<_> = (0..self.rows.len()).filter(is_used).collect();
        places.shared_sort_by_key(|&place| {
            let FunctionRow { cost, calls, .. } = self.rows[place];
            Reverse((calls.is_some(), key(cost), calls))
        });
        places
    }
}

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
