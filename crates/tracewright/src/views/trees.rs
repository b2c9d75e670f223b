//! The call tree, and the tree of callers.

use super::folding::{self, Frame};
use super::functions::{FunctionNames, function_cells, function_columns};
use super::sheet::{Cell, Column, Look, Row, Shape, Sheet};
use std::rc::Rc;
use tracewright_analysis::{Aggregation, Label, Metric, Node, OwnCode, Selection, Summary, Tree};
use tracewright_recording::Recording;

/// The tree of the view `tree`.
pub fn top_down(recording: &Recording, summary: &Summary) -> Tree {
    Tree::top_down(&summary.profile, recording)
}

/// The tree of the view `callers`. Its roots are the functions that `--function` names, or else all.
pub fn callers(recording: &Recording, summary: &Summary, selection: &Selection) -> Tree {
    let named = selection.named_functions(recording);
    let is_root = |label| {
        selection.functions.is_empty()
            || matches!(label, Label::Function(id) if named.has_function(id))
    };
    top_down(recording, summary).inverted(is_root)
}

/// Whether the label is a function of the user's own code.
pub fn is_own(own_code: &OwnCode, label: Label) -> bool {
    matches!(label, Label::Function(id) if own_code.has(id))
}

/// Some trees, of which JSON has every node and text only what is worth reading.
pub trait TreeView<'a>: 'a {
    /// A node with its figures.
    type Node: 'a;

    /// The nodes in pre-order, from the trees as `prepare` gives them.
    fn nodes(&self, prepare: fn(&Tree) -> Tree) -> Vec<Self::Node>;

    /// What folding has to know of each node.
    fn frames(&self, nodes: &[Self::Node]) -> Vec<Frame>;

    /// A node's row.
    fn row(&self, node: &Self::Node) -> Row<'a>;
}

/// Makes a sheet of a tree. Its nodes are listed only when it is known whether text or JSON needs them.
pub fn sheet<'a>(columns: Vec<Column>, view: impl TreeView<'a>) -> Sheet<'a> {
    let view = Rc::new(view);
    let rows = std::iter::once(view.clone())
        .flat_map(|view| view.nodes(Tree::clone).into_iter().map(move |node| view.row(&node)));
    Sheet::shaped(Shape::Tree(Vec::new()), columns.clone(), rows).with_text(move |request| {
        let prepare = if request.shows_all() { Tree::clone } else { Tree::without_recursion };
        let nodes = view.nodes(prepare);
        let frames = view.frames(&nodes);
        folding::format(request, &columns, &frames, |index| view.row(&nodes[index]).cells)
    })
}

/// The tree of one recording.
struct SingleTree<'a> {
    recording: &'a Recording,
    metric: &'static Metric,
    tree: Tree,
}

impl<'a> TreeView<'a> for SingleTree<'a> {
    type Node = Node;

    fn nodes(&self, prepare: fn(&Tree) -> Tree) -> Vec<Node> {
        prepare(&self.tree).into_preorder()
    }

    fn frames(&self, nodes: &[Node]) -> Vec<Frame> {
        let own_code = OwnCode::of(self.recording);
        let frame = |&Node { label, depth, cost, is_recursive }: &Node| Frame {
            depth,
            totals: [0, cost.total.value],
            is_own: is_own(&own_code, label),
            is_recursive,
        };
        nodes.iter().map(frame).collect()
    }

    fn row(&self, node: &Node) -> Row<'a> {
        let counts_calls = self.metric.aggregation == Aggregation::CallTree;
        let calls = Some(node.cost.own.count).filter(|&calls| counts_calls && calls > 0);
        let names = FunctionNames {
            function: Cell::Text(node.label.name(self.recording)),
            module: Cell::text(node.label.module(self.recording)),
            file: Cell::text(node.label.file(self.recording)),
        };
        Row { depth: node.depth, cells: function_cells(self.metric, node.cost, calls, names) }
    }
}

/// The view `tree` or `callers`.
pub fn single<'a>(recording: &'a Recording, summary: &Summary, tree: Tree) -> Sheet<'a> {
    sheet(function_columns(Look::Branch), SingleTree { recording, metric: summary.metric, tree })
}
