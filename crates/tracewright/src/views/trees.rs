//! The call tree, and the tree of callers.

use super::functions::{function_cells, function_columns};
use super::sheet::{Cell, Look, Row, Shape, Sheet};

use tracewright_analysis::{Health, Label, Selection, Tree};
use tracewright_recording::Recording;

pub fn tree<'a>(recording: &'a Recording, health: &Health) -> Sheet<'a> {
    sheet(recording, health, Tree::top_down(&health.profile, recording))
}

pub fn callers<'a>(recording: &'a Recording, health: &Health, selection: &Selection) -> Sheet<'a> {
    let named = selection.named_functions(recording);
    let is_root = |label| {
        selection.functions.is_empty()
            || matches!(label, Label::Function(id) if named.has_function(id))
    };
    sheet(recording, health, Tree::top_down(&health.profile, recording).inverted(is_root))
}

fn sheet<'a>(
    recording: &'a Recording,
    &Health { is_sampled, .. }: &Health,
    tree: Tree,
) -> Sheet<'a> {
    let nodes = tree.into_preorder();
    let shape = Shape::Tree(nodes.iter().map(|node| node.cost.total.time).collect());
    let rows = nodes.into_iter().map(move |node| {
        let calls = Some(node.cost.own.samples).filter(|&calls| !is_sampled && calls > 0);
        let (name, module) = node.label.describe(recording);
        let names = [Cell::Text(name), Cell::text(module), Cell::text(node.label.file(recording))];
        Row { depth: node.depth, cells: function_cells(node.cost, is_sampled, calls, names) }
    });
    Sheet { columns: function_columns(Look::Branch), shape, rows: Box::new(rows) }
}
