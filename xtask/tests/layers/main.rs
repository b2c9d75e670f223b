//! Checks the shape of the source: crates depend only on their own layer or lower ones, and the
//! files of the recorder and the command line form no large dependency cycles.

mod cycles;
mod dependencies;
mod module_tree;
mod references;
mod workspace;

use cycles::FileGraph;
use module_tree::ModuleTree;
use std::path::Path;
use workspace::Workspace;

/// The crates in these folders are checked for cycles.
const CHECKED_FOR_CYCLES: [&str; 3] = ["crates/record", "crates/script/run", "crates/tracewright"];

/// A few files may implement one type together. More than that can no longer be read one by one.
const MAX_FILES_IN_CYCLE: usize = 3;

#[test]
fn no_dependency_points_up() {
    let violations = dependencies::violations(&Workspace::current().packages);
    assert!(violations.is_empty(), "\n{}", violations.join("\n"));
}

#[test]
fn no_file_is_in_a_large_cycle() {
    let workspace = Workspace::current();
    let read = |path: &Path| std::fs::read_to_string(workspace.root.join(path)).ok();
    let crate_roots: Vec<_> = workspace
        .packages
        .iter()
        .filter(|package| CHECKED_FOR_CYCLES.iter().any(|dir| package.folder.starts_with(dir)))
        .flat_map(|package| &package.crate_roots)
        .collect();
    assert!(!crate_roots.is_empty(), "no crate lies in {CHECKED_FOR_CYCLES:?}");

    let mut report = String::new();
    for crate_root in crate_roots {
        let tree = ModuleTree::parse(crate_root, &read);
        let graph = FileGraph::of(&tree);
        for cycle in graph.cycles() {
            if cycle.len() > MAX_FILES_IN_CYCLE {
                report += &graph.describe(&cycle, crate_root.parent().unwrap());
            }
        }
    }
    assert!(report.is_empty(), "\n{report}");
}
