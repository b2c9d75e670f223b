//! Stacks as folded lines and as a flame graph.

use crate::baseline::Baseline;
use crate::terminal::text;
use std::io::{self, Write};
use tracewright_analysis::{
    ChangedNode, Detail, METRICS, Selection, Side, Summary, Tree, changed_tree,
};
use tracewright_diagnostic::Digest;
use tracewright_flamegraph::{FlameGraph, Node};
use tracewright_formats::folded;
use tracewright_recording::Recording;

/// A node of a call tree, with the weight of the stacks that end at it.
pub struct StackNode {
    node: Node,
    own: u64,
}

/// Makes a call tree under each thread name, in pre-order.
pub fn by_thread_name(
    recording: &mut Recording,
    selection: &Selection,
) -> (Vec<StackNode>, Summary) {
    let summary = selection.summarize(recording, Detail::ThreadNames, |_, _| {});
    let mut nodes = Vec::new();
    for (comm, profile) in &summary.by_comm {
        let name = comm.as_deref().unwrap_or("[unknown]").into();
        let weight = profile.sum().value;
        let tree = Tree::top_down(profile, recording).into_preorder();
        let roots = tree.iter().filter(|node| node.depth == 0);
        let own = roots.fold(weight, |left, root| left.saturating_sub(root.cost.total.value));
        let node = Node { name, module: None, depth: 0, weight, baseline: None };
        nodes.push(StackNode { node, own });
        nodes.extend(tree.into_iter().map(|node| StackNode {
            node: Node {
                name: node.label.name(recording).into(),
                module: node.label.module(recording).map(Into::into),
                depth: node.depth + 1,
                weight: node.cost.total.value,
                baseline: None,
            },
            own: node.cost.own.value,
        }));
    }
    (nodes, summary)
}

/// Writes a line for each node that has weight of its own.
pub fn write_folded(out: &mut impl Write, nodes: &[StackNode]) -> io::Result<()> {
    let mut path = Vec::new();
    for StackNode { node, own } in nodes {
        path.truncate(node.depth as usize);
        path.push(node.name.as_str());
        if *own > 0 {
            folded::write_line(out, path.iter().copied(), *own)?;
        }
    }
    Ok(())
}

/// Makes a flame graph, which is coloured by what changed if there is a baseline.
pub fn flame_graph(
    mut title: String,
    recording: &mut Recording,
    selection: &Selection,
    baseline: Option<Baseline>,
) -> (FlameGraph, Summary) {
    let mut notes = Vec::new();
    let (nodes, summary) = match baseline {
        Some(mut older) => {
            notes.push(format!(
                "Red has grown since {}, and blue has shrunk. What only the baseline has is not drawn.",
                older.path.display()
            ));
            changes(recording, selection, &mut older)
        }
        None => {
            let (nodes, summary) = by_thread_name(recording, selection);
            (nodes.into_iter().map(|it| it.node).collect(), summary)
        }
    };
    let metric = summary.metric;
    // A flame graph is taken to show the first metric unless it says otherwise.
    if metric.name != METRICS[0].name {
        title = format!("{title}: {}", metric.noun);
    }
    notes.extend(
        selection.shaping.flags().map(|flags| format!("The stacks are shaped by {flags}.")),
    );
    // The picture is passed on without its recording, so it keeps the minor warnings too.
    let warnings = Digest::keeping(&summary.warnings, |_| true).shown;
    notes.extend(warnings.into_iter().map(|warning| warning.message));
    let format_weight = Box::new(|weight| text::amount(weight, metric.unit));
    (FlameGraph { title, notes, nodes, format_weight }, summary)
}

fn changes(
    recording: &mut Recording,
    selection: &Selection,
    older: &mut Baseline,
) -> (Vec<Node>, Summary) {
    let (before, after) = older.summarize_with(recording, selection);
    let tree = changed_tree([
        Side { recording: &older.recording, summary: &before },
        Side { recording, summary: &after },
    ]);
    let drawn = tree.into_iter().filter(|node| node.change.after.cost.total.value > 0);
    let nodes = drawn.map(|ChangedNode { depth, change, .. }| Node {
        name: change.name.into(),
        module: change.module.map(Into::into),
        depth,
        weight: change.after.cost.total.value,
        baseline: Some(change.before.cost.total.value),
    });
    (nodes.collect(), after)
}
