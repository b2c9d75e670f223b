//! What differs between a recording and its baseline.

use crate::functions::FunctionTable;
use crate::matching::{BASELINE, Matching};
use crate::profile::{Cost, Weight};
use crate::selection::Selection;
use crate::summary::Summary;
use crate::tree::{Label, Tree};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tracewright_recording::Recording;
use tracewright_sort::SharedSort;

/// One of the two recordings of a comparison.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// The recording, with the stacks of its timed calls added.
    pub recording: &'a Recording,
    /// Its selected part, weighted by the same metric as the other side.
    pub summary: &'a Summary,
}

/// How one function, or one node of the call tree, differs from the baseline.
#[derive(Clone, Default)]
pub struct Change<'a> {
    /// The name under which the two builds' functions were matched.
    pub name: Cow<'a, str>,
    /// Its module's file name. `None` for a row that is no function.
    pub module: Option<Cow<'a, str>>,
    /// The file of its declaration. `None` if that is not known.
    pub file: Option<&'a str>,
    /// Its figures in the baseline.
    pub before: Figures,
    /// Its figures in the newer recording.
    pub after: Figures,
}

/// What one side of a comparison has for a function.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    /// Its self and total weight.
    pub cost: Cost,
    /// How often it was called. `None` if it was not hooked.
    pub calls: Option<u64>,
}

pub(crate) fn growth(before: u64, after: u64) -> i64 {
    let growth = i128::from(after) - i128::from(before);
    growth.clamp((-i64::MAX).into(), i64::MAX.into()) as i64
}

impl Change<'_> {
    /// How much its self weight grew, in the metric's unit. It is negative if that shrank.
    pub fn own_growth(&self) -> i64 {
        growth(self.before.cost.own.value, self.after.cost.own.value)
    }

    /// How much its total weight grew, in the metric's unit. It is negative if that shrank.
    pub fn total_growth(&self) -> i64 {
        growth(self.before.cost.total.value, self.after.cost.total.value)
    }

    /// The larger of its two total values, by which a tree is ordered.
    pub fn largest_total(&self) -> u64 {
        self.before.cost.total.value.max(self.after.cost.total.value)
    }

    /// Two standard deviations of what chance in sampling adds to its self growth. It means
    /// something only for a metric that is an estimate.
    pub fn noise(&self) -> u64 {
        let variance = |own: Weight| (own.value as f64).powi(2) / own.count.max(1) as f64;
        (2.0 * (variance(self.before.cost.own) + variance(self.after.cost.own)).sqrt()) as u64
    }

    /// How large it is, whichever way it went: by self weight, then by calls, and then by total.
    pub(crate) fn size(&self) -> impl Ord + use<> {
        (
            self.own_growth().unsigned_abs(),
            self.calls_growth().unsigned_abs(),
            self.total_growth().unsigned_abs(),
        )
    }

    /// How many more calls it has. It is negative if it has fewer.
    pub fn calls_growth(&self) -> i64 {
        growth(self.before.calls.unwrap_or(0), self.after.calls.unwrap_or(0))
    }

    pub(crate) fn add_calls(&mut self, side: usize, calls: Option<u64>) {
        if let Some(calls) = calls {
            let sum = self.figures(side).calls.get_or_insert(0);
            *sum = sum.saturating_add(calls);
        }
    }

    pub(crate) fn figures(&mut self, side: usize) -> &mut Figures {
        if side == BASELINE { &mut self.before } else { &mut self.after }
    }

    pub(crate) fn add(&mut self, side: usize, cost: Cost) {
        let sum = &mut self.figures(side).cost;
        sum.own += cost.own;
        sum.total += cost.total;
    }
}

/// A comparison by function.
pub struct Changes<'a> {
    /// Each function, with the largest change in self weight first, whichever way it went.
    pub functions: Vec<Change<'a>>,
    /// All the selected weight, as though one function had it.
    pub whole: Change<'a>,
}

impl<'a> Changes<'a> {
    /// Compares two sides, of which the baseline is the first.
    pub fn between(sides: [Side<'a>; 2], selection: &Selection) -> Self {
        let mut by_name = BTreeMap::<Cow<str>, Change>::new();
        let mut whole = Change::default();
        let matching = Matching::between(sides.map(|side| side.recording));
        for (side, Side { recording, summary }) in sides.into_iter().enumerate() {
            whole.add(side, Cost { own: summary.profile.sum(), total: summary.profile.sum() });
            let name_of = |function| matching.name(side, recording.names.function_name(function));
            for (name, cost) in summary.profile.by_function_key(recording, name_of) {
                by_name.entry(name.into()).or_default().add(side, cost);
            }
            let table = FunctionTable::new(recording, summary, selection);
            for row in table.ranked(|cost| cost).into_iter().rev().map(|index| &table.rows[index]) {
                let change =
                    by_name.entry(matching.name(side, &row.name).to_owned().into()).or_default();
                change.file = row.file.or(change.file);
                match row.module {
                    Some(module) => {
                        change.module = Some(recording.definitions.module(module).name())
                    }
                    None => change.add(side, row.cost),
                }
                change.add_calls(side, row.calls);
            }
        }
        let named = by_name.into_iter().map(|(name, change)| Change { name, ..change });
        let mut functions: Vec<_> = named.collect();
        functions.shared_sort_by_key(|it| Reverse(it.size()));
        Self { functions, whole }
    }
}

/// A node of [`changed_tree`].
#[derive(Default)]
pub struct ChangedNode<'a> {
    /// How many nodes are above it.
    pub depth: u32,
    /// Its function, with the weights along this path.
    pub change: Change<'a>,
    /// Its label in the baseline and in the newer recording, where they have this path.
    pub labels: [Option<Label>; 2],
    /// Whether recursion was folded into it on either side.
    pub is_recursive: bool,
}

/// Merges the call trees of two sides, of which the baseline is the first. The nodes come in pre-
/// order, with the heaviest sibling first.
pub fn changed_tree(sides: [Side<'_>; 2]) -> Vec<ChangedNode<'_>> {
    let trees = sides.map(|side| Tree::top_down(&side.summary.profile, side.recording));
    merged_trees(sides.map(|side| side.recording), trees)
}

/// Like [`changed_tree`], for any tree of each recording.
pub fn merged_trees(recordings: [&Recording; 2], trees: [Tree; 2]) -> Vec<ChangedNode<'_>> {
    // Each node has the indices of its children. The first node is above the roots.
    let mut merged = vec![(ChangedNode::default(), Vec::<usize>::new())];
    let mut indices = FxHashMap::<(usize, Cow<str>), usize>::default();
    let matching = Matching::between(recordings);
    for (side, (recording, tree)) in recordings.into_iter().zip(trees).enumerate() {
        let mut path = vec![0];
        for node in tree.into_preorder() {
            path.truncate(node.depth as usize + 1);
            let parent = path[node.depth as usize];
            let name = match node.label {
                Label::Function(id) => {
                    matching.name(side, recording.names.function_name(id)).into()
                }
                label => label.name(recording),
            };
            let index = *indices.entry((parent, name.clone())).or_insert_with(|| {
                let index = merged.len();
                merged[parent].1.push(index);
                let change = Change { name, ..Change::default() };
                let changed = ChangedNode { depth: node.depth, change, ..ChangedNode::default() };
                merged.push((changed, Vec::new()));
                index
            });
            let changed = &mut merged[index].0;
            changed.change.module = node.label.module(recording);
            changed.change.file = node.label.file(recording).or(changed.change.file);
            changed.change.add(side, node.cost);
            changed.labels[side] = Some(node.label);
            changed.is_recursive |= node.is_recursive;
            path.push(index);
        }
    }
    let mut nodes = Vec::new();
    let mut waiting = vec![0];
    while let Some(index) = waiting.pop() {
        let (node, mut children) = std::mem::take(&mut merged[index]);
        children.shared_sort_by_key(|&child| merged[child].0.change.largest_total());
        waiting.extend(children);
        nodes.extend((index > 0).then_some(node));
    }
    nodes
}
