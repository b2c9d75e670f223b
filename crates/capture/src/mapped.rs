//! Finds the file behind a mapping of a live process.

use crate::{attach, procfs};
use rustc_hash::FxHashMap;
use tracewright_binary::DebugSearch;
use tracewright_ingest::{Backing, Finder, Mapping};

/// By mount namespace, or 0 for ours.
#[derive(Default)]
pub struct MappedFiles(FxHashMap<u64, Finder>);

/// A process in another mount namespace has its own binaries and debug files, which come first.
pub fn finder_for(tid: u32) -> Finder {
    let mut search = DebugSearch::default();
    if procfs::is_apart(tid, "mnt") {
        search.roots.insert(0, format!("/proc/{tid}/root").into());
    }
    Finder::new(search, true)
}

impl MappedFiles {
    /// Fills in the backing.
    pub fn resolve(&mut self, tid: u32, mapping: &mut Mapping) {
        if let Some(agent) = attach::agent_behind(&mapping.path) {
            (mapping.path, mapping.backing) = (agent.binary.path().into(), Backing::File(agent));
        } else {
            let elsewhere = procfs::ways_to_file(tid, mapping);
            let namespace =
                procfs::namespace(tid, "mnt").ok().filter(|_| procfs::is_apart(tid, "mnt"));
            self.0
                .entry(namespace.unwrap_or(0))
                .or_insert_with(|| finder_for(tid))
                .resolve(mapping, elsewhere);
        }
    }

    /// The executable ones, the program's own first.
    pub fn all_of(&mut self, tid: u32) -> std::io::Result<Vec<Mapping>> {
        let mut mappings = procfs::mappings(tid)?;
        mappings.iter_mut().for_each(|mapping| self.resolve(tid, mapping));
        Ok(mappings)
    }
}
