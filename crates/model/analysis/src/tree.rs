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
    /// Whether [`Tree::without_recursion`] folded later turns of a cycle that starts here into it.
    pub is_recursive: bool,
}

const ROOT: u32 = u32::MAX;
/// Recursion through more functions than this is not folded.
const LONGEST_CYCLE: usize = 24;

/// The stacks of a profile, merged by function.
#[derive(Clone, Default)]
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
        tree.add_totals_upwards();
        tree
    }

    fn add_totals_upwards(&mut self) {
        for index in (0..self.nodes.len()).rev() {
            let (parent, node) = self.nodes[index];
            if let Some((_, parent)) = self.nodes.get_mut(parent as usize) {
                parent.cost.total += node.cost.total;
            }
        }
    }

    /// Folds each cycle that repeats at once into its first turn, so that `a b a b c` becomes
    /// `a b c`. Every stack keeps all of its functions, and no call is made up.
    pub fn without_recursion(&self) -> Self {
        // The weight of the paths that end at each node. In a tree of callers, that is not `own`.
        let mut ending: Vec<_> = self.nodes.iter().map(|(_, node)| node.cost.total).collect();
        for (parent, node) in &self.nodes {
            if let Some(Weight { value, count }) = ending.get_mut(*parent as usize) {
                *value = value.saturating_sub(node.cost.total.value);
                *count = count.saturating_sub(node.cost.total.count);
            }
        }
        let mut folded = Self::default();
        let mut targets = Vec::with_capacity(self.nodes.len());
        for ((parent, node), ending) in self.nodes.iter().zip(ending) {
            let parent = targets.get(*parent as usize).copied().unwrap_or(ROOT);
            let target = match folded.children.get(&(parent, node.label)) {
                Some(&known) => known,
                None => folded.child_or_earlier_turn(parent, node.label),
            };
            let cost = &mut folded.nodes[target as usize].1.cost;
            cost.own += node.cost.own;
            cost.total += ending;
            targets.push(target);
        }
        folded.add_totals_upwards();
        folded
    }

    /// The child with this label, or the end of a cycle's first turn if it would end the second.
    fn child_or_earlier_turn(&mut self, parent: u32, label: Label) -> u32 {
        let label_of = |index: u32| self.nodes[index as usize].1.label;
        let cycle =
            self.ancestry(parent).take(LONGEST_CYCLE).enumerate().find(|&(between, end)| {
                let second_turn = self.outwards(parent).take(between);
                label_of(end) == label && second_turn.eq(self.outwards(end).skip(1).take(between))
            });
        let Some((between, end)) = cycle else { return self.child(parent, label) };
        let start = self.ancestry(end).nth(between).unwrap_or(end);
        self.nodes[start as usize].1.is_recursive = true;
        self.children.insert((parent, label), end);
        end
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

    /// The indices of a node and of all above it.
    fn ancestry(&self, mut index: u32) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || {
            let (parent, _) = self.nodes.get(index as usize)?;
            Some(std::mem::replace(&mut index, *parent))
        })
    }

    fn outwards(&self, index: u32) -> impl Iterator<Item = Label> {
        self.ancestry(index).map(|index| self.nodes[index as usize].1.label)
    }

    fn child(&mut self, parent: u32, label: Label) -> u32 {
        *self.children.entry((parent, label)).or_insert_with(|| {
            let depth = self.nodes.get(parent as usize).map_or(0, |(_, parent)| parent.depth + 1);
            let node = Node { label, depth, cost: Cost::default(), is_recursive: false };
            self.nodes.push((parent, node));
            self.nodes.len() as u32 - 1
        })
    }

    /// Lists each node followed by its subtree, with the heaviest sibling first.
    pub fn into_preorder(self) -> Vec<Node> {
        let nodes = self.nodes;
        // Folding leaves the second turn of a cycle empty, unless some stack ends within it.
        let is_used = |&index: &u32| nodes[index as usize].1.cost.total != Weight::default();
        let mut by_parent: Vec<u32> = (0..nodes.len() as u32).filter(is_used).collect();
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Builder;

    /// Folds stacks that have a letter for each function, and weights of 1, 2, 4 and so on.
    fn folded(stacks: &[&str], shape: fn(Tree) -> Tree) -> Vec<String> {
        let mut builder = Builder::new();
        let mut profile = Profile::default();
        for (index, letters) in stacks.iter().enumerate() {
            let names: Vec<_> = letters.chars().map(|letter| format!("app:{letter}")).collect();
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            profile.add(builder.stack(&names), 1 << index);
        }
        let recording = builder.finish();
        let nodes = shape(Tree::top_down(&profile, &recording)).without_recursion().into_preorder();
        let describe = |Node { label, depth, cost, is_recursive }| {
            let mark = if is_recursive { "*" } else { "" };
            format!(
                "{depth}{}{mark} {}/{}",
                label.name(&recording),
                cost.own.value,
                cost.total.value
            )
        };
        nodes.into_iter().map(describe).collect()
    }

    #[test]
    fn the_turns_of_a_cycle_add_up_in_the_first() {
        assert_eq!(folded(&["mfg", "mfffg", "mff"], |tree| tree), ["0m 0/7", "1f* 4/7", "2g 3/3"]);
        let mutual = ["0m 0/3", "1a* 0/3", "2b 0/3", "3c 3/3"];
        assert_eq!(folded(&["mabc", "mabababc"], |tree| tree), mutual);
        let callers = ["0f* 3/3", "1m 0/3"];
        assert_eq!(folded(&["mf", "mfff"], |tree| tree.inverted(|_| true)), callers);
    }

    #[test]
    fn a_function_that_comes_again_by_another_way_stays() {
        let expected = ["0w 0/1", "1a 0/1", "2w 0/1", "3b 1/1"];
        assert_eq!(folded(&["wawb"], |tree| tree), expected);
    }
}
