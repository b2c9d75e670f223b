//! The page's one tree of functions, in which a node stands for a stack or for a nest of calls.

use crate::Survey;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use tracewright_recording::{FunctionId, StackId};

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

    /// None if it is new, and there are `most` nodes already.
    pub fn child_within(&mut self, parent: u32, function: u32, most: usize) -> Option<u32> {
        let known = self.children.get(&(parent, function)).copied();
        known.or_else(|| (self.nodes.len() < most).then(|| self.child(parent, function)))
    }
}

pub struct Paths<'a> {
    /// Each with its module.
    pub functions: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    pub tree: Tree,
    /// The largest part of any measure whose stacks have had callers left out.
    pub shortened_share: f64,
    /// So that two builds can be compared.
    ignores_modules: bool,
    ids: FxHashMap<(Cow<'a, str>, Cow<'a, str>), u32>,
}

impl<'a> Paths<'a> {
    pub fn new(ignores_modules: bool) -> Self {
        let (tree, ids) = <_>::default();
        Self {
            functions: vec![("all".into(), "".into())],
            tree,
            shortened_share: 0.0,
            ignores_modules,
            ids,
        }
    }

    pub fn function(
        &mut self,
        name: impl Into<Cow<'a, str>>,
        module: impl Into<Cow<'a, str>>,
    ) -> u32 {
        let (name, module) = (name.into(), module.into());
        let key = (name.clone(), if self.ignores_modules { "".into() } else { module.clone() });
        *self.ids.entry(key).or_insert_with(|| {
            self.functions.push((name, module));
            self.functions.len() as u32 - 1
        })
    }

    /// Gives the node of each stack that the survey saw, adding about `most` nodes at most. A rare
    /// stack keeps its innermost function, so that every function's own time stays right.
    pub fn add_stacks(&mut self, survey: &Survey<'a>, most: usize) -> FxHashMap<StackId, u32> {
        let (whole, places) = self.whole_tree(survey);
        let mut shares = vec![0.0; whole.nodes.len()];
        let mut is_leaf = vec![false; whole.nodes.len()];
        for profile in &survey.stacks {
            for (stack, weight) in profile.stacks() {
                shares[places[&stack] as usize] +=
                    weight.time as f64 / profile.total().time.max(1) as f64;
                is_leaf[places[&stack] as usize] = true;
            }
        }
        for (node, &(parent, _)) in whole.nodes.iter().enumerate().skip(1).rev() {
            shares[parent as usize] += shares[node];
        }
        let mut ranked = shares.clone();
        ranked.sort_unstable_by(|a, b| b.total_cmp(a));
        let (skipped, mut kept) = (self.function(SKIPPED, ""), most);
        loop {
            let least = ranked.get(kept).copied().unwrap_or(-1.0);
            let mut tree = self.tree.clone();
            let fates = thin(&whole, &mut tree, |node| shares[node] > least, &is_leaf, skipped);
            if tree.nodes.len() <= self.tree.nodes.len() + most || kept == 0 {
                for profile in &survey.stacks {
                    let shortened =
                        profile.stacks().filter(|(it, _)| fates[places[it] as usize].steps > 1);
                    let time: f64 = shortened.map(|(_, weight)| weight.time as f64).sum();
                    self.shortened_share =
                        self.shortened_share.max(time / profile.total().time.max(1) as f64);
                }
                self.tree = tree;
                return places
                    .into_iter()
                    .map(|(stack, node)| (stack, fates[node as usize].node))
                    .collect();
            }
            kept /= 2;
        }
    }

    fn whole_tree(&mut self, survey: &Survey<'a>) -> (Tree, FxHashMap<StackId, u32>) {
        let (definitions, names) = (&survey.recording.definitions, &survey.recording.names);
        let (mut tree, mut places) = (Tree::default(), FxHashMap::default());
        let (mut functions, mut unplaced) = (FxHashMap::<FunctionId, u32>::default(), Vec::new());
        for (mut stack, _) in survey.stacks.iter().flat_map(|profile| profile.stacks()) {
            while let (None, Some((frame, caller))) =
                (places.get(&stack), definitions.stacks.split(stack))
            {
                unplaced.push((std::mem::replace(&mut stack, caller), frame));
            }
            let mut node = *places.entry(stack).or_insert_with(|| {
                let missing = definitions.stacks.end(stack).stand_in();
                missing.map_or(ROOT, |name| tree.child(ROOT, self.function(name, "")))
            });
            for (stack, frame) in unplaced.drain(..).rev() {
                for at in names.locations(frame).iter().rev() {
                    let function = *functions.entry(at.function).or_insert_with(|| {
                        let module = definitions.module(names.function(at.function).module);
                        self.function(names.function_name(at.function), module.name())
                    });
                    node = tree.child(node, function);
                }
                places.insert(stack, node);
            }
        }
        (tree, places)
    }
}

/// What became of a node of the whole tree.
#[derive(Clone, Copy, Default)]
struct Fate {
    node: u32,
    /// Its nearest ancestor that was kept, and how far up that is.
    anchor: u32,
    steps: u32,
}

fn thin(
    whole: &Tree,
    into: &mut Tree,
    is_kept: impl Fn(usize) -> bool,
    is_leaf: &[bool],
    skipped: u32,
) -> Vec<Fate> {
    let mut fates = vec![Fate::default()];
    for (index, &(parent, function)) in whole.nodes.iter().enumerate().skip(1) {
        let Fate { anchor, steps, .. } = fates[parent as usize];
        fates.push(if steps == 0 && is_kept(index) {
            let node = into.child(anchor, function);
            Fate { node, anchor: node, steps }
        } else if is_leaf[index] {
            let above = if steps == 0 { anchor } else { into.child(anchor, skipped) };
            Fate { node: into.child(above, function), anchor, steps: steps + 1 }
        } else {
            Fate { node: anchor, anchor, steps: steps + 1 }
        });
    }
    fates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_stack_keeps_its_innermost_function() {
        let mut whole = Tree::default();
        [10, 11, 12, 13].into_iter().fold(ROOT, |node, function| whole.child(node, function));
        let mut thinned = Tree::default();
        let fates =
            thin(&whole, &mut thinned, |node| node < 2, &[false, true, true, false, true], 99);
        let path = |index: usize| {
            let nodes = std::iter::successors(Some(fates[index].node), |&it| {
                Some(thinned.nodes[it as usize].0)
            });
            nodes
                .take_while(|&it| it != ROOT)
                .map(|it| thinned.nodes[it as usize].1)
                .collect::<Vec<_>>()
        };
        assert_eq!([1, 2, 4].map(path), [vec![10], vec![11, 10], vec![13, 99, 10]]);
    }
}
