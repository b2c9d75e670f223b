//! The call tree, and the tree of callers.

use super::functions::{FunctionNames, function_cells, function_columns};
use super::sheet::{Cell, Look, Row, Shape, Sheet};
use tracewright_analysis::{Aggregation, Label, Selection, Summary, Tree};
use tracewright_recording::Recording;

/// The `tree` view.
pub fn tree<'a>(recording: &'a Recording, summary: &Summary) -> Sheet<'a> {
    sheet(recording, summary, Tree::top_down(&summary.profile, recording))
}

/// The `callers` view. Its roots are the functions that `--function` names, or else all.
pub fn callers<'a>(
    recording: &'a Recording,
    summary: &Summary,
    selection: &Selection,
) -> Sheet<'a> {
    let named = selection.named_functions(recording);
    let is_root = |label| {
        selection.functions.is_empty()
            || matches!(label, Label::Function(id) if named.has_function(id))
    };
    sheet(recording, summary, Tree::top_down(&summary.profile, recording).inverted(is_root))
}

fn sheet<'a>(recording: &'a Recording, &Summary { metric, .. }: &Summary, tree: Tree) -> Sheet<'a> {
    let nodes = tree.into_preorder();
    let shape = Shape::Tree(nodes.iter().map(|node| node.cost.total.value).collect());
    let rows = nodes.into_iter().map(move |node| {
        let counts_calls = metric.aggregation == Aggregation::CallTree;
        let calls = Some(node.cost.own.count).filter(|&calls| counts_calls && calls > 0);
        let names = FunctionNames {
            function: Cell::Text(node.label.name(recording)),
            module: Cell::text(node.label.module(recording)),
            file: Cell::text(node.label.file(recording)),
        };
        Row { depth: node.depth, cells: function_cells(metric, node.cost, calls, names) }
    });
    Sheet::shaped(shape, function_columns(Look::Branch), rows)
}
