//! The page's one tree of functions, in which a node stands for a stack or for a nest of calls.

use crate::survey::Survey;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::BTreeSet;
use tracewright_recording::{FunctionId, Recording, StackId};

/// Both the node above all others, and its function.
pub const ROOT: u32 = 0;
const SKIPPED: &str = "[rare callers left out]";

/// Each node is its parent, which comes before it, and its function.
#[derive(Clone)]
pub struct Tree {
    pub nodes: Vec<(u32, u32)>,
    children: FxHashMap<(u32, u32), u32>,
}

impl Default for Tree {
    fn default() -> Self {
        Self { nodes: vec![(ROOT, ROOT)], children: FxHashMap::default() }
    }
}

impl Tree {
    fn child(&mut self, parent: u32, function: u32) -> u32 {
        *self.children.entry((parent, function)).or_insert_with(|| {
            self.nodes.push((parent, function));
            self.nodes.len() as u32 - 1
        })
    }

    /// Finds or adds a child. `None` if it is new, and there are `most` nodes already.
    pub fn child_within(&mut self, parent: u32, function: u32, most: usize) -> Option<u32> {
        let known = self.children.get(&(parent, function)).copied();
        known.or_else(|| (self.nodes.len() < most).then(|| self.child(parent, function)))
    }
}

/// A function that the page names.
pub struct Function<'a> {
    pub name: Cow<'a, str>,
    pub module: Cow<'a, str>,
    /// Whether it is a library's wrapper of a lock.
    pub is_lock_library: bool,
}

/// The page's function for each of one recording's.
#[derive(Default)]
pub struct FunctionIds {
    pub on_stacks: FxHashMap<FunctionId, u32>,
    /// For each event type, the function that stands for it.
    pub of_types: Vec<u32>,
}

/// Where a stack is in the tree.
#[derive(Clone, Copy)]
pub struct Placed {
    pub node: u32,
    /// Whether some of its callers have been left out.
    pub is_shortened: bool,
}

/// The functions that the page names, and their tree.
pub struct Paths<'a> {
    pub functions: Vec<Function<'a>>,
    /// The functions that are not frames, but say what a stack lacks.
    pub remarks: BTreeSet<u32>,
    pub tree: Tree,
    /// The largest share of any profile whose stacks have had callers left out, from 0 to 1.
    pub shortened_share: f64,
    /// Whether functions are told apart by name alone, so that two builds can be compared.
    ignores_modules: bool,
    ids: FxHashMap<(Cow<'a, str>, Cow<'a, str>), u32>,
}

impl<'a> Paths<'a> {
    pub fn new(ignores_modules: bool) -> Self {
        Self {
            functions: vec![Function {
                name: "all".into(),
                module: "".into(),
                is_lock_library: false,
            }],
            remarks: BTreeSet::new(),
            tree: Tree::default(),
            shortened_share: 0.0,
            ignores_modules,
            ids: FxHashMap::default(),
        }
    }

    /// Gives a function's index, and adds it if it is new.
    pub fn function(
        &mut self,
        name: impl Into<Cow<'a, str>>,
        module: impl Into<Cow<'a, str>>,
    ) -> u32 {
        let name = name.into();
        let module = module.into();
        let key = (name.clone(), if self.ignores_modules { "".into() } else { module.clone() });
        *self.ids.entry(key).or_insert_with(|| {
            self.functions.push(Function { name, module, is_lock_library: false });
            self.functions.len() as u32 - 1
        })
    }

    fn remark(&mut self, text: impl Into<Cow<'a, str>>) -> u32 {
        let function = self.function(text, "");
        self.remarks.insert(function);
        function
    }

    /// Gives the node of each stack that the survey saw, adding about `most` nodes at most. A rare
    /// stack keeps its innermost function, so that every function's own time stays right.
    pub fn add_stacks(
        &mut self,
        survey: &Survey<'a>,
        most: usize,
        ids: &mut FunctionIds,
    ) -> FxHashMap<StackId, Placed> {
        let (whole, nodes_of) = self.whole_tree(survey, ids);
        let mut shares = vec![0.0; whole.nodes.len()];
        let mut is_leaf = vec![false; whole.nodes.len()];
        for profile in &survey.stacks {
            for (stack, weight) in profile.stacks() {
                shares[nodes_of[&stack] as usize] +=
                    weight.value as f64 / profile.sum().value.max(1) as f64;
                is_leaf[nodes_of[&stack] as usize] = true;
            }
        }
        for (node, &(parent, _)) in whole.nodes.iter().enumerate().skip(1).rev() {
            shares[parent as usize] += shares[node];
        }
        let mut ranked = shares.clone();
        ranked.sort_unstable_by(|a, b| b.total_cmp(a));
        let skipped = self.remark(SKIPPED);
        let mut kept = most;
        loop {
            let least = ranked.get(kept).copied().unwrap_or(-1.0);
            let mut tree = self.tree.clone();
            let placements =
                prune(&whole, &mut tree, |node| shares[node] > least, &is_leaf, skipped);
            if tree.nodes.len() <= self.tree.nodes.len() + most || kept == 0 {
                let place = |(stack, node): (StackId, u32)| {
                    let Placement { node, steps, .. } = placements[node as usize];
                    (stack, Placed { node, is_shortened: steps > 1 })
                };
                let placed: FxHashMap<_, _> = nodes_of.into_iter().map(place).collect();
                let share = survey.largest_share(|stack| placed[&stack].is_shortened);
                self.shortened_share = self.shortened_share.max(share);
                self.tree = tree;
                return placed;
            }
            kept /= 2;
        }
    }

    fn whole_tree(
        &mut self,
        survey: &Survey<'a>,
        ids: &mut FunctionIds,
    ) -> (Tree, FxHashMap<StackId, u32>) {
        let Recording { definitions, names, .. } = survey.recording;
        let mut tree = Tree::default();
        let mut nodes_of = FxHashMap::default();
        let mut unplaced = Vec::new();
        for (mut stack, _) in survey.stacks.iter().flat_map(|profile| profile.stacks()) {
            while let (None, Some((frame, caller))) =
                (nodes_of.get(&stack), definitions.stacks.split(stack))
            {
                unplaced.push((std::mem::replace(&mut stack, caller), frame));
            }
            let mut node = *nodes_of.entry(stack).or_insert_with(|| {
                let missing = definitions.stacks.end(stack).placeholder_name();
                missing.map_or(ROOT, |name| tree.child(ROOT, self.remark(name)))
            });
            for (stack, frame) in unplaced.drain(..).rev() {
                for at in names.locations(frame).iter().rev() {
                    let function = *ids.on_stacks.entry(at.function).or_insert_with(|| {
                        let module = definitions.module(names.function(at.function).module);
                        let id = self.function(names.function_name(at.function), module.name());
                        self.functions[id as usize].is_lock_library =
                            survey.recording.is_lock_library(at);
                        id
                    });
                    node = tree.child(node, function);
                }
                nodes_of.insert(stack, node);
            }
        }
        (tree, nodes_of)
    }
}

/// What became of a node of the whole tree.
#[derive(Clone, Copy, Default)]
struct Placement {
    node: u32,
    /// Its nearest ancestor that was kept, and how far up that is.
    anchor: u32,
    steps: u32,
}

/// Copies the kept nodes of `whole` into another tree. A leaf that is not kept hangs below its
/// nearest kept ancestor, with a `skipped` node between them if callers are left out.
fn prune(
    whole: &Tree,
    into: &mut Tree,
    is_kept: impl Fn(usize) -> bool,
    is_leaf: &[bool],
    skipped: u32,
) -> Vec<Placement> {
    let mut placements = vec![Placement::default()];
    for (index, &(parent, function)) in whole.nodes.iter().enumerate().skip(1) {
        let Placement { anchor, steps, .. } = placements[parent as usize];
        placements.push(if steps == 0 && is_kept(index) {
            let node = into.child(anchor, function);
            Placement { node, anchor: node, steps }
        } else if is_leaf[index] {
            let above = if steps == 0 { anchor } else { into.child(anchor, skipped) };
            Placement { node: into.child(above, function), anchor, steps: steps + 1 }
        } else {
            Placement { node: anchor, anchor, steps: steps + 1 }
        });
    }
    placements
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_stack_keeps_its_innermost_function() {
        let mut whole = Tree::default();
        [10, 11, 12, 13].into_iter().fold(ROOT, |node, function| whole.child(node, function));
        let mut pruned = Tree::default();
        let placements =
            prune(&whole, &mut pruned, |node| node < 2, &[false, true, true, false, true], 99);
        let path = |index: usize| {
            let nodes = std::iter::successors(Some(placements[index].node), |&it| {
                Some(pruned.nodes[it as usize].0)
            });
            nodes
                .take_while(|&it| it != ROOT)
                .map(|it| pruned.nodes[it as usize].1)
                .collect::<Vec<_>>()
        };
        assert_eq!([1, 2, 4].map(path), [vec![10], vec![11, 10], vec![13, 99, 10]]);
    }
}
