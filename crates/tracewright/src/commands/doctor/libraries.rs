//! The given files and the libraries that they need, found without running the loader.

use super::finding::{Affects, Finding};
use std::path::{Path, PathBuf};
use tracewright_binary::{Binary, DebugSearch, Error, LttngModule, LttngSharing, LttngTracepoints};
use tracewright_sort::SharedSort;

pub struct Module {
    pub binary: Binary,
    /// Whether the user named it. Otherwise it is a library that another module needs.
    pub is_given: bool,
    pub lttng: Option<LttngModule>,
    pub tracepoints: LttngTracepoints,
    pub sharing: LttngSharing,
}

impl Module {
    fn read(
        binary: Binary,
        is_given: bool,
        search: &DebugSearch,
        findings: &mut Vec<Finding>,
    ) -> Self {
        Self {
            lttng: binary.lttng(search),
            tracepoints: or_empty(binary.lttng_tracepoints(search), findings),
            sharing: or_empty(binary.lttng_sharing(), findings),
            binary,
            is_given,
        }
    }

    pub fn name(&self) -> String {
        self.binary.path().display().to_string()
    }

    /// Who loses events when this module's registration goes wrong.
    pub fn affected(&self) -> Affects {
        match &self.lttng {
            Some(lttng) if lttng.is_stripped || lttng.is_before_2_13 => Affects::Both,
            _ => Affects::Lttng,
        }
    }
}

fn or_empty<T: Default>(read: Result<T, Error>, findings: &mut Vec<Finding>) -> T {
    read.map_err(|error| findings.push(error.into())).unwrap_or_default()
}

/// Returns the modules in the order of symbol lookup, and the problems with reading them. A program
/// comes first, then its libraries breadth first, and then each other file with its own. A library
/// that is not found is left out, since the file may be from another machine.
pub fn in_load_order(mut given: Vec<Binary>, search: &DebugSearch) -> (Vec<Module>, Vec<Finding>) {
    given.shared_sort_by_key(|binary| !binary.is_program());
    let usual_folders = crate::library_folders::usual();
    let mut modules = Vec::<Module>::new();
    let mut findings = Vec::new();
    let mut visited = 0;
    while !given.is_empty() {
        let root = given.remove(0);
        if !modules.iter().any(|module| is_same(&module.binary, &root)) {
            modules.push(Module::read(root, true, search, &mut findings));
        }
        while let Some(user) = modules.get(visited).map(|module| &module.binary) {
            let arch = user.arch();
            let needed = user.needed();
            let folders = [own_folders(user), usual_folders.clone()].concat();
            visited += 1;
            for name in needed {
                if modules.iter().any(|module| has_name(&module.binary, &name)) {
                    continue;
                }
                let among_given = given.iter().position(|binary| has_name(binary, &name));
                let library = among_given.map(|index| given.remove(index)).or_else(|| {
                    let paths = folders.iter().map(|folder| folder.join(&name));
                    paths.flat_map(|path| Binary::open(&path)).find(|found| found.arch() == arch)
                });
                let is_new = |new: &Binary| !modules.iter().any(|m| is_same(&m.binary, new));
                if let Some(library) = library.filter(is_new) {
                    let is_given = among_given.is_some();
                    modules.push(Module::read(library, is_given, search, &mut findings));
                }
            }
        }
    }
    (modules, findings)
}

fn is_same(a: &Binary, b: &Binary) -> bool {
    a.path().canonicalize().ok() == b.path().canonicalize().ok()
}

fn has_name(binary: &Binary, name: &str) -> bool {
    binary.path().file_name() == Path::new(name).file_name()
        || binary.soname().is_some_and(|soname| soname == name)
}

fn own_folders(binary: &Binary) -> Vec<PathBuf> {
    let real = binary.path().canonicalize().unwrap_or_default();
    let origin = real.parent().unwrap_or(&real).to_string_lossy();
    let expand = |folder: String| folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
    binary.run_path().into_iter().map(expand).map(PathBuf::from).collect()
}
