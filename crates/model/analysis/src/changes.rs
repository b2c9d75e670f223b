//! What differs between a recording and its baseline.

use crate::matching::Matching;
use crate::{Cost, FunctionTable, Health, Selection, Tree, Weight};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tracewright_recording::Recording;
use tracewright_sort::SharedSort;

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub recording: &'a Recording,
    pub health: &'a Health,
}

/// Each pair holds the baseline's figure, and then the recording's.
#[derive(Default)]
pub struct Change<'a> {
    pub name: Cow<'a, str>,
    pub module: Option<Cow<'a, str>>,
    pub file: Option<&'a str>,
    pub costs: [Cost; 2],
    pub calls: [Option<u64>; 2],
}

fn growth([before, after]: [Weight; 2]) -> i64 {
    (i128::from(after.time) - i128::from(before.time)).clamp((-i64::MAX).into(), i64::MAX.into())
        as i64
}

impl Change<'_> {
    pub fn own_growth(&self) -> i64 {
        growth(self.costs.map(|cost| cost.own))
    }

    pub fn total_growth(&self) -> i64 {
        growth(self.costs.map(|cost| cost.total))
    }

    /// Two standard deviations of what chance in sampling alone adds to its own growth.
    pub fn noise(&self) -> u64 {
        let variance = |Cost { own, .. }| (own.time as f64).powi(2) / own.samples.max(1) as f64;
        (2.0 * self.costs.map(variance).iter().sum::<f64>().sqrt()) as u64
    }

    fn add(&mut self, side: usize, cost: Cost) {
        self.costs[side].own += cost.own;
        self.costs[side].total += cost.total;
    }
}

pub struct Changes<'a> {
    /// Largest first, whichever way their own time went.
    pub functions: Vec<Change<'a>>,
    /// All the selected time, as though one function had it.
    pub whole: Change<'a>,
}

impl<'a> Changes<'a> {
    pub fn between(sides: [Side<'a>; 2], selection: &Selection) -> Self {
        let (mut by_name, mut whole) = (BTreeMap::<Cow<str>, Change>::new(), Change::default());
        let matching = Matching::between(sides.map(|side| side.recording));
        for (side, Side { recording, health }) in sides.into_iter().enumerate() {
            whole.add(side, Cost { own: health.profile.total(), total: health.profile.total() });
            let name_of = |function| matching.name(side, recording.names.function_name(function));
            for (name, cost) in health.profile.by_function_key(recording, name_of) {
                by_name.entry(name.into()).or_default().add(side, cost);
            }
            let table = FunctionTable::new(recording, health, selection);
            for row in table.ranked(|cost| cost).into_iter().rev().map(|place| &table.rows[place]) {
                let change =
                    by_name.entry(matching.name(side, &row.name).to_owned().into()).or_default();
                change.file = row.file.or(change.file);
                match row.module {
                    Some(module) => {
                        change.module = Some(recording.definitions.module(module).name())
                    }
                    None => change.add(side, row.cost),
                }
                if let Some(calls) = row.calls {
                    change.calls[side] =
                        Some(calls.saturating_add(change.calls[side].unwrap_or(0)));
                }
            }
        }
        let named = by_name.into_iter().map(|(name, change)| Change { name, ..change });
        let mut functions: Vec<_> = named.collect();
        functions.shared_sort_by_key(|it| {
            let calls = it.calls[0].unwrap_or(0).abs_diff(it.calls[1].unwrap_or(0));
            Reverse((it.own_growth().unsigned_abs(), calls, it.total_growth().unsigned_abs()))
        });
        Self { functions, whole }
    }
}

/// The call trees of both as one, in pre-order and with depths. The heaviest sibling is first.
pub fn changed_tree(sides: [Side<'_>; 2]) -> Vec<(u32, Change<'_>)> {
    // The first is above the roots.
    let mut merged = vec![(Change::default(), Vec::<usize>::new())];
    let mut places = FxHashMap::<(usize, Cow<str>), usize>::default();
    let matching = Matching::between(sides.map(|side| side.recording));
    for (side, Side { recording, health }) in sides.into_iter().enumerate() {
        let mut path = vec![0];
        for node in Tree::top_down(&health.profile, recording).into_preorder() {
            path.truncate(node.depth as usize + 1);
            let (parent, (name, module)) =
                (path[node.depth as usize], node.label.describe(recording));
            let name = Cow::<str>::Owned(matching.name(side, &name).into());
            let place = *places.entry((parent, name.clone())).or_insert_with(|| {
                let place = merged.len();
                merged[parent].1.push(place);
                merged.push((Change { name, ..Change::default() }, Vec::new()));
                place
            });
            merged[place].0.module = module;
            merged[place].0.file = node.label.file(recording).or(merged[place].0.file);
            merged[place].0.add(side, node.cost);
            path.push(place);
        }
    }
    let (mut nodes, mut waiting) = (Vec::new(), vec![(0, 0)]);
    while let Some((depth, place)) = waiting.pop() {
        let (change, mut children) = std::mem::take(&mut merged[place]);
        children.shared_sort_by_key(|&child| {
            merged[child].0.costs.map(|it| it.total.time).into_iter().max()
        });
        waiting.extend(children.into_iter().map(|child| (depth + 1, child)));
        nodes.extend(u32::checked_sub(depth, 1).map(|depth| (depth, change)));
    }
    nodes
}
