//! Stacks as folded lines and as a flame graph.

use crate::baseline::{self, Baseline};
use crate::views::View;
use std::io::{self, Write};
use tracewright_analysis::{Health, Measure, Selection, Side, Tree, changed_tree};
use tracewright_flamegraph::{FlameGraph, Node};
use tracewright_formats::folded;
use tracewright_recording::Recording;

/// A call tree under each thread name, in pre-order, each node with its own time.
pub fn by_command(recording: &mut Recording, selection: &Selection) -> (Vec<(Node, u64)>, Health) {
    let (profiles, health) = selection.profiles_by_comm(recording);
    let mut nodes = Vec::new();
    for (comm, profile) in profiles {
        let (name, weight) = (comm.as_deref().unwrap_or("[unknown]").into(), profile.total().time);
        let tree = Tree::top_down(&profile, recording).into_preorder();
        let roots = tree.iter().filter(|node| node.depth == 0);
        let own = roots.fold(weight, |left, root| left.saturating_sub(root.cost.total.time));
        nodes.push((Node { name, module: None, depth: 0, weight, baseline: None }, own));
        nodes.extend(tree.into_iter().map(|node| {
            let (name, module) = node.label.describe(recording);
            let (name, module, depth) = (name.into(), module.map(Into::into), node.depth + 1);
            (
                Node { name, module, depth, weight: node.cost.total.time, baseline: None },
                node.cost.own.time,
            )
        }));
    }
    (nodes, health)
}

pub fn write_folded(out: &mut impl Write, nodes: &[(Node, u64)]) -> io::Result<()> {
    let mut path = Vec::new();
    for (node, own) in nodes {
        path.truncate(node.depth as usize);
        path.push(node.name.as_str());
        if *own > 0 {
            folded::write_line(out, path.iter().copied(), *own)?;
        }
    }
    Ok(())
}

pub fn flame_graph(
    mut title: String,
    recording: &mut Recording,
    selection: &Selection,
    baseline: Option<Baseline>,
) -> (FlameGraph, Health) {
    let mut notes = Vec::new();
    let (nodes, health) = match baseline {
        Some(mut older) => {
            notes.push(format!(
                "Red has grown since {}, and blue has shrunk. What only the baseline has is not drawn.",
                older.path.display()
            ));
            changes(recording, selection, &mut older)
        }
        None => {
            let (nodes, health) = by_command(recording, selection);
            (nodes.into_iter().map(|(node, _)| node).collect(), health)
        }
    };
    if health.measure != Measure::Cpu {
        title = format!("{title}: {}", health.measure.noun());
    }
    notes.extend(health.warnings.iter().map(|warning| warning.message.clone()));
    (FlameGraph { title, notes, nodes }, health)
}

fn changes(
    recording: &mut Recording,
    selection: &Selection,
    older: &mut Baseline,
) -> (Vec<Node>, Health) {
    let (_, before, older) = View::Health.build(&mut older.recording, &older.selection, 0);
    let (_, mut after, recording) = View::Health.build(recording, selection, 0);
    after.warnings.extend(baseline::warnings(&before, &after));
    let tree = changed_tree([
        Side { recording: older, health: &before },
        Side { recording, health: &after },
    ]);
    let nodes =
        tree.into_iter().filter(|(_, it)| it.costs[1].total.time > 0).map(|(depth, it)| Node {
            name: it.name.into(),
            module: it.module.map(Into::into),
            depth,
            weight: it.costs[1].total.time,
            baseline: Some(it.costs[0].total.time),
        });
    (nodes.collect(), after)
}
