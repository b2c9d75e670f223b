//! The graph of which file uses which, and its cycles.

use crate::module_tree::ModuleTree;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

type Files<'a> = BTreeSet<&'a Path>;

/// For each file of a crate, the files that it uses and the names that it takes from each.
pub struct FileGraph<'a> {
    edges: BTreeMap<&'a Path, BTreeMap<&'a Path, BTreeSet<&'a str>>>,
}

impl<'a> FileGraph<'a> {
    pub fn of(tree: &'a ModuleTree) -> Self {
        let mut graph = Self { edges: BTreeMap::new() };
        for (id, module) in tree.modules.iter().enumerate() {
            let edges = graph.edges.entry(&module.file).or_default();
            for path in &module.names.references {
                if let Some((file, name)) = tree.definition(id, path)
                    && file != module.file
                {
                    edges.entry(file).or_default().insert(name);
                }
            }
        }
        graph
    }

    /// Returns the strongly connected components of two files or more.
    pub fn cycles(&self) -> BTreeSet<Files<'a>> {
        let reachable: BTreeMap<_, _> =
            self.edges.keys().map(|&file| (file, self.reachable_from(file))).collect();
        let component = |(file, others): (&&Path, &Files<'a>)| -> Files<'a> {
            others.iter().copied().filter(|other| reachable[other].contains(file)).collect()
        };
        reachable.iter().map(component).filter(|files| !files.is_empty()).collect()
    }

    /// The result holds `start` only if that is in a cycle.
    fn reachable_from(&self, start: &'a Path) -> Files<'a> {
        let mut reached = Files::new();
        let mut pending = vec![start];
        while let Some(file) = pending.pop() {
            pending.extend(self.edges[file].keys().filter(|next| reached.insert(next)));
        }
        reached
    }

    /// Lists the edges within a cycle, with paths relative to `folder`.
    pub fn describe(&self, cycle: &Files<'a>, folder: &Path) -> String {
        let short = |file: &'a Path| file.strip_prefix(folder).unwrap().display();
        let mut text = format!("{} files in {} form a cycle:\n", cycle.len(), folder.display());
        for &from in cycle {
            for (&to, names) in self.edges[from].iter().filter(|(to, _)| cycle.contains(*to)) {
                let names = Vec::from_iter(names.iter().copied()).join(", ");
                text += &format!("  {} -> {}: {names}\n", short(from), short(to));
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Describes the cycles of a crate whose files, under `src`, have these names and texts.
    fn cycles_in(files: &[(&str, &str)]) -> String {
        let folder = Path::new("src");
        let read = |path: &Path| {
            let file = files.iter().find(|(name, _)| folder.join(name) == path);
            file.map(|(_, text)| (*text).to_owned())
        };
        let tree = ModuleTree::parse(&folder.join("lib.rs"), &read);
        let graph = FileGraph::of(&tree);
        graph.cycles().iter().map(|cycle| graph.describe(cycle, folder)).collect()
    }

    #[test]
    fn imports_paths_and_macro_arguments_are_edges() {
        let found = cycles_in(&[
            ("lib.rs", "mod a; mod b; mod c; mod leaf; fn top() { a::A::new(); }"),
            ("a.rs", "use crate::{b::{B, Other as O}, leaf::Leaf}; pub struct A;"),
            ("b.rs", "use super::c; pub struct B(Vec<c::C>); pub struct Other;"),
            ("c.rs", r#"pub struct C; fn f() { println!("{}", (crate::top())); }"#),
            ("leaf.rs", "use std::fs; pub struct Leaf(fs::File);"),
        ]);
        let expected = "4 files in src form a cycle:
  a.rs -> b.rs: B, Other
  b.rs -> c.rs: C
  c.rs -> lib.rs: top
  lib.rs -> a.rs: A
";
        assert_eq!(found, expected);
    }

    #[test]
    fn a_re_export_leads_to_the_defining_file() {
        let found = cycles_in(&[
            ("lib.rs", "mod a; mod outer; pub use a::*; pub use outer::run as start;"),
            ("a.rs", "use crate::start; pub struct A;"),
            ("outer/mod.rs", "mod run; pub(crate) use run::run;"),
            ("outer/run.rs", "pub fn run(_: crate::A) {}"),
        ]);
        let expected = "2 files in src form a cycle:
  a.rs -> outer/run.rs: start
  outer/run.rs -> a.rs: A
";
        assert_eq!(found, expected);
    }

    #[test]
    fn separate_cycles_stay_apart_and_inline_modules_belong_to_their_file() {
        let found = cycles_in(&[
            ("lib.rs", "mod a; mod b; mod c; mod d;"),
            ("a.rs", "pub mod inner { use crate::b::B; pub struct A; }"),
            ("b.rs", "use crate::a::inner::A; use crate::c::C; pub struct B;"),
            ("c.rs", "use crate::d::*; pub struct C;"),
            ("d.rs", "use crate::c::*;"),
        ]);
        let expected = "2 files in src form a cycle:
  a.rs -> b.rs: B
  b.rs -> a.rs: A
2 files in src form a cycle:
  c.rs -> d.rs: *
  d.rs -> c.rs: *
";
        assert_eq!(found, expected);
    }

    #[test]
    fn declarations_re_exports_and_tests_are_no_edges() {
        let found = cycles_in(&[
            ("lib.rs", "mod a; mod b; #[cfg(test)] mod absent; pub use a::A; pub struct Top;"),
            ("a.rs", "use crate::{Top, b::B}; pub struct A;"),
            (
                "b.rs",
                "pub struct B;
                 impl B { #[cfg(test)] fn f(_: crate::A) {} }
                 #[cfg(test)] mod tests { use crate::A; }",
            ),
        ]);
        assert_eq!(found, "");
    }
}
