//! A crate's modules, and the resolution of a path to the file that defines it.

use crate::references::Names;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Returns a file's text, or `None` if there is no such file.
pub type ReadFile<'a> = &'a dyn Fn(&Path) -> Option<String>;

/// An index into [`ModuleTree::modules`].
type ModuleId = usize;

const CRATE_ROOT: ModuleId = 0;

/// Imports may lead back to themselves, as two globs can, so a lookup follows no more than this.
const MAX_IMPORT_DEPTH: usize = 8;

pub struct ModuleTree {
    pub modules: Vec<Module>,
}

pub struct Module {
    /// An inline module shares this with its parent.
    pub file: PathBuf,
    pub names: Names,
    parent: Option<ModuleId>,
    children: BTreeMap<String, ModuleId>,
}

/// A module and a function may share a name, so a lookup says which it wants.
#[derive(Clone, Copy, PartialEq)]
enum Namespace {
    Module,
    Item,
}

impl ModuleTree {
    /// Parses a crate's top file and all the files that it declares. Panics if one is missing.
    pub fn parse(crate_root: &Path, read: ReadFile) -> Self {
        let mut tree = Self { modules: Vec::new() };
        tree.add_file(crate_root, crate_root.parent().unwrap(), None, read);
        tree
    }

    /// `folder` is where the files of the module's submodules lie.
    fn add_file(
        &mut self,
        file: &Path,
        folder: &Path,
        parent: Option<ModuleId>,
        read: ReadFile,
    ) -> ModuleId {
        let text = read(file).unwrap_or_else(|| panic!("cannot read {}", file.display()));
        let syntax =
            syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        self.add_module(&syntax.items, file, folder, parent, read)
    }

    fn add_module(
        &mut self,
        items: &[syn::Item],
        file: &Path,
        folder: &Path,
        parent: Option<ModuleId>,
        read: ReadFile,
    ) -> ModuleId {
        let id = self.modules.len();
        let (names, submodules) = Names::collect(items);
        self.modules.push(Module { file: file.into(), names, parent, children: BTreeMap::new() });
        for submodule in submodules {
            let name = submodule.ident.to_string();
            let folder = folder.join(&name);
            let child = match &submodule.content {
                Some((_, items)) => self.add_module(items, file, &folder, Some(id), read),
                None => {
                    let flat = folder.with_extension("rs");
                    let file = if read(&flat).is_some() { flat } else { folder.join("mod.rs") };
                    self.add_file(&file, &folder, Some(id), read)
                }
            };
            self.modules[id].children.insert(name, child);
        }
        id
    }

    /// Returns the file that defines the item which `path` names in module `from`, and the item's
    /// name in the path. Returns `None` for a module, and for an item of another crate.
    pub fn definition<'p>(&self, from: ModuleId, path: &'p [String]) -> Option<(&Path, &'p str)> {
        let mut module = from;
        for (index, name) in path.iter().enumerate() {
            let is_last = index + 1 == path.len();
            if !is_last && let Some(next) = self.look_up(module, name, Namespace::Module, 0) {
                module = next;
                continue;
            }
            // A path such as `Type::new` starts with a name that a `use` has brought in.
            if index == 0 {
                return None;
            }
            if name != "*" {
                module = self.look_up(module, name, Namespace::Item, 0)?;
            }
            return Some((&self.modules[module].file, name));
        }
        None
    }

    /// Returns the module that `name` is, or else the one that defines the item `name`.
    fn look_up(
        &self,
        scope: ModuleId,
        name: &str,
        wanted: Namespace,
        depth: usize,
    ) -> Option<ModuleId> {
        let module = &self.modules[scope];
        let own = match (wanted, name) {
            (Namespace::Module, "crate") => Some(CRATE_ROOT),
            (Namespace::Module, "self") => Some(scope),
            (Namespace::Module, "super") => module.parent,
            (Namespace::Module, _) => module.children.get(name).copied(),
            (Namespace::Item, _) => module.names.defined.iter().any(|n| n == name).then_some(scope),
        };
        if own.is_some() || depth == MAX_IMPORT_DEPTH {
            return own;
        }
        let named = module.names.imports.iter().filter(|(imported, _)| imported == name);
        let named = named.map(|(_, path)| (&path[..path.len() - 1], path[path.len() - 1].as_str()));
        let globs = module.names.globs.iter().map(|path| (&path[..], name));
        named.chain(globs).find_map(|(modules, name)| {
            let source = modules.iter().try_fold(scope, |scope, segment| {
                self.look_up(scope, segment, Namespace::Module, depth + 1)
            })?;
            self.look_up(source, name, wanted, depth + 1)
        })
    }
}
