//! What has changed by function, along the trees, and between callers and callees.

use super::{Lead, weight_cells, weight_columns};
use crate::terminal::table::Need;
use crate::views::calls::pair_columns;
use crate::views::folding::Frame;
use crate::views::sheet::{Cell, Column, Look, Row, Shape, Sheet, column, json_only, number};
use crate::views::trees::{self, TreeView, is_own};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use tracewright_analysis::{
    Change, ChangedNode, EdgeChange, Metric, OwnCode, Selection, Side, Tree, merged_trees,
};
use tracewright_recording::Recording;
use tracewright_sort::SharedSort;

const CALLS: [Column; 2] =
    [number("baseline_calls", "calls before"), number("calls", "calls after").after_baseline()];

fn columns(lead: Lead) -> Vec<Column> {
    let name_look = if lead == Lead::Own { Look::Function } else { Look::Branch };
    let names = [
        column("function", "function", name_look),
        column("module", "module", Look::Origin),
        json_only("file"),
    ];
    [&weight_columns(lead)[..], &CALLS, &names].concat()
}

fn call_cells(change: &Change) -> [Cell<'static>; 2] {
    [change.before.calls, change.after.calls].map(Cell::count)
}

/// The cells that say which function a row is about, which may be unknown.
fn name_cells<'a>(function: Option<&Change<'a>>) -> [Cell<'a>; 3] {
    [
        Cell::text(function.map(|it| it.name.clone())),
        Cell::text(function.and_then(|it| it.module.clone())),
        Cell::text(function.and_then(|it| it.file)),
    ]
}

fn cells<'a>(change: &Change<'a>, metric: &Metric) -> Vec<Cell<'a>> {
    let mut cells = weight_cells(change, metric);
    cells.extend(call_cells(change));
    cells.extend(name_cells(Some(change)));
    cells
}

/// The `flat` view.
pub fn flat<'a>(changes: Vec<Change<'a>>, metric: &'a Metric) -> Sheet<'a> {
    Sheet::new(columns(Lead::Own), changes.into_iter().map(|change| cells(&change, metric)))
}

/// A tree of the baseline and one of the recording.
struct ChangedTrees<'a> {
    recordings: [&'a Recording; 2],
    metric: &'static Metric,
    trees: [Tree; 2],
}

impl<'a> TreeView<'a> for ChangedTrees<'a> {
    type Node = ChangedNode<'a>;

    fn nodes(&self, prepare: fn(&Tree) -> Tree) -> Vec<Self::Node> {
        merged_trees(self.recordings, self.trees.each_ref().map(prepare))
    }

    fn frames(&self, nodes: &[Self::Node]) -> Vec<Frame> {
        let own_code = self.recordings.map(OwnCode::of);
        let frame = |node: &ChangedNode| {
            let mut labels = node.labels.iter().zip(&own_code);
            Frame {
                depth: node.depth,
                totals: [node.change.before, node.change.after].map(|it| it.cost.total.value),
                is_own: labels.any(|(label, code)| label.is_some_and(|it| is_own(code, it))),
                is_recursive: node.is_recursive,
            }
        };
        nodes.iter().map(frame).collect()
    }

    fn row(&self, node: &Self::Node) -> Row<'a> {
        Row { depth: node.depth, cells: cells(&node.change, self.metric) }
    }
}

fn tree_sheet<'a>(sides: [Side<'a>; 2], tree_of: impl Fn(Side) -> Tree) -> Sheet<'a> {
    let recordings = sides.map(|side| side.recording);
    let metric = sides[0].summary.metric;
    let view = ChangedTrees { recordings, metric, trees: sides.map(tree_of) };
    trees::sheet(columns(Lead::Total), view)
}

/// The `tree` view.
pub fn tree(sides: [Side<'_>; 2]) -> Sheet<'_> {
    tree_sheet(sides, |side| trees::top_down(side.recording, side.summary))
}

/// The `callers` view.
pub fn callers<'a>(sides: [Side<'a>; 2], selection: &Selection) -> Sheet<'a> {
    tree_sheet(sides, |side| trees::callers(side.recording, side.summary, selection))
}

fn by_name<'c, 'a>(functions: &'c [Change<'a>]) -> FxHashMap<&'c str, &'c Change<'a>> {
    functions.iter().map(|function| (&*function.name, function)).collect()
}

/// The `graph` view, with the function whose total changed most first.
pub fn graph<'a>(
    mut functions: Vec<Change<'a>>,
    edges: &[EdgeChange],
    metric: &Metric,
) -> Sheet<'a> {
    functions.shared_sort_by_key(|it| Reverse(it.total_growth().unsigned_abs()));
    let named = by_name(&functions);
    let columns = columns(Lead::Total);
    let mut neighbours = FxHashMap::<&str, [Vec<Row>; 2]>::default();
    for EdgeChange { caller, change } in edges {
        let row = |depth, other: Option<&str>| {
            // An edge has no self weight.
            let weights = weight_cells(change, metric).into_iter().zip(&columns);
            let totals = weights.map(|(cell, column)| match column.key.contains("total") {
                true => cell,
                false => Cell::Unknown,
            });
            let names = name_cells(other.and_then(|name| named.get(name).copied()));
            Row { depth, cells: totals.chain(call_cells(change)).chain(names).collect() }
        };
        neighbours.entry(&change.name).or_default()[0].push(row(1, caller.as_deref()));
        if let Some(caller) = caller {
            neighbours.entry(caller).or_default()[1].push(row(2, Some(&change.name)));
        }
    }
    let mut rows = Vec::new();
    for function in &functions {
        rows.push(Row { depth: 0, cells: cells(function, metric) });
        rows.extend(neighbours.remove(&*function.name).into_iter().flatten().flatten());
    }
    Sheet::shaped(Shape::Graph, columns, rows.into_iter())
}

/// The `pairs` view.
pub fn pairs<'a>(functions: &[Change<'a>], edges: &[EdgeChange]) -> Sheet<'a> {
    let named = by_name(functions);
    let counted =
        edges.iter().filter(|it| it.change.before.calls.or(it.change.after.calls).is_some());
    let rows = counted.map(|EdgeChange { caller, change }| {
        let mut cells = vec![Cell::Difference(change.calls_growth())];
        cells.extend([change.before, change.after].map(|it| Cell::Count(it.calls.unwrap_or(0))));
        cells.extend(name_cells(caller.as_deref().and_then(|name| named.get(name).copied())));
        cells.extend(name_cells(named.get(&*change.name).copied()));
        cells
    });
    let mut columns = vec![
        number("calls_change", "change").need(Need::Essential),
        number("baseline_calls", "before"),
        number("calls", "after").after_baseline(),
    ];
    columns.extend(pair_columns());
    Sheet::new(columns, rows.collect::<Vec<_>>().into_iter())
}
