//! Call trees by function, from the root down or from the leaves up.

use crate::profile::{Cost, Profile, Weight};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cmp::Reverse;
use tracewright_recording::{FunctionId, Recording, StackEnd, StackId};

/// What a node stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Label {
    /// A function, which may have been inlined.
    Function(FunctionId),
    /// The outer frames that unwinding did not reach, for this reason.
    Incomplete(StackEnd),
}

impl Label {
    /// The function's name, or a remark such as `[incomplete: ...]`.
    pub fn name(self, recording: &Recording) -> Cow<'_, str> {
        match self {
            Self::Function(id) => recording.names.function_name(id).into(),
            Self::Incomplete(end) => end.placeholder_name().unwrap_or_default().into(),
        }
    }

    /// The file name of the function's module. `None` for missing frames.
    pub fn module(self, recording: &Recording) -> Option<Cow<'_, str>> {
        let Self::Function(id) = self else { return None };
        Some(recording.definitions.module(recording.names.function(id).module).name())
    }

    /// The file of the function's declaration. `None` if that is not known.
    pub fn file(self, recording: &Recording) -> Option<&str> {
        if let Self::Function(id) = self { recording.names.file_of(id) } else { None }
    }
}

/// A function, along one path of the tree.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// Its function.
    pub label: Label,
    /// How many nodes are above it.
    pub depth: u32,
    /// The weight of the stacks that end at it, and of those that pass it.
    pub cost: Cost,
}

const ROOT: u32 = u32::MAX;

/// The stacks of a profile, merged by function.
#[derive(Default)]
pub struct Tree {
    /// Each node with the index of its parent, which comes before it.
    nodes: Vec<(u32, Node)>,
    children: FxHashMap<(u32, Label), u32>,
}

impl Tree {
    /// Makes the tree whose roots are the outermost functions.
    pub fn top_down(profile: &Profile, recording: &Recording) -> Self {
        let stacks = &recording.definitions.stacks;
        let mut tree = Self::default();
        let mut placed = FxHashMap::<StackId, u32>::default();
        let mut unplaced = Vec::new();
        for (sampled, weight) in profile.stacks() {
            let mut stack = sampled;
            let mut node = loop {
                match (placed.get(&stack), stacks.split(stack), stacks.end(stack)) {
                    (Some(&node), ..) => break node,
                    (None, Some((frame, caller)), _) => {
                        unplaced.push((stack, frame));
                        stack = caller;
                    }
                    (None, None, StackEnd::Complete) => break ROOT,
                    (None, None, end) => break tree.child(ROOT, Label::Incomplete(end)),
                }
            };
            for (stack, frame) in unplaced.drain(..).rev() {
                for location in recording.names.locations(frame).iter().rev() {
                    node = tree.child(node, Label::Function(location.function));
                }
                placed.insert(stack, node);
            }
            if let Some((_, node)) = tree.nodes.get_mut(node as usize) {
                node.cost.own += weight;
                node.cost.total += weight;
            }
        }
        for index in (0..tree.nodes.len()).rev() {
            let (parent, node) = tree.nodes[index];
            if let Some((_, parent)) = tree.nodes.get_mut(parent as usize) {
                parent.cost.total += node.cost.total;
            }
        }
        tree
    }

    /// Makes the tree of callers. Each stack enters it at its innermost function that `is_root`
    /// picks.
    pub fn inverted(&self, is_root: impl Fn(Label) -> bool) -> Self {
        let mut inverted = Self::default();
        for (index, (_, leaf)) in
            (0..).zip(&self.nodes).filter(|(_, (_, n))| n.cost.own != Weight::default())
        {
            let weight: Weight = leaf.cost.own;
            let mut node = ROOT;
            for (distance, label) in
                self.outwards(index).enumerate().skip_while(|(_, l)| !is_root(*l))
            {
                node = inverted.child(node, label);
                let cost = &mut inverted.nodes[node as usize].1.cost;
                cost.total += weight;
                if distance == 0 {
                    cost.own += weight;
                }
            }
        }
        inverted
    }

    fn outwards(&self, mut index: u32) -> impl Iterator<Item = Label> {
        std::iter::from_fn(move || {
            let (parent, node) = self.nodes.get(index as usize)?;
            index = *parent;
            Some(node.label)
        })
    }

    fn child(&mut self, parent: u32, label: Label) -> u32 {
        *self.children.entry((parent, label)).or_insert_with(|| {
            let depth = self.nodes.get(parent as usize).map_or(0, |(_, parent)| parent.depth + 1);
            self.nodes.push((parent, Node { label, depth, cost: Cost::default() }));
            self.nodes.len() as u32 - 1
        })
    }

    /// Lists each node followed by its subtree, with the heaviest sibling first.
    pub fn into_preorder(self) -> Vec<Node> {
        let nodes = self.nodes;
        let mut by_parent: Vec<u32> = (0..nodes.len() as u32).collect();
        by_parent.sort_unstable_by_key(|&index| {
            let (parent, node) = &nodes[index as usize];
            (*parent, node.cost.total, Reverse(node.label))
        });
        let children_of = |parent: u32| {
            let start = by_parent.partition_point(|&index| nodes[index as usize].0 < parent);
            let nodes = &nodes;
            by_parent[start..].iter().take_while(move |&&index| nodes[index as usize].0 == parent)
        };
        let mut waiting: Vec<u32> = children_of(ROOT).copied().collect();
        let mut ordered = Vec::with_capacity(nodes.len());
        while let Some(index) = waiting.pop() {
            ordered.push(nodes[index as usize].1);
            waiting.extend(children_of(index));
        }
        ordered
    }
}
