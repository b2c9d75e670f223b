//! Finds the file behind a mapping of a live process.

use crate::{attach, procfs};
use tracewright_binary::DebugSearch;
use tracewright_ingest::{Backing, Finder, Mapping};

pub struct MappedFiles(Finder);

impl MappedFiles {
    pub fn new() -> Self {
        Self(Finder::new(DebugSearch::default(), true))
    }

    /// Fills in the backing.
    pub fn resolve(&mut self, tid: u32, mapping: &mut Mapping) {
        if let Some(agent) = attach::agent_behind(&mapping.path) {
            (mapping.path, mapping.backing) = (agent.binary.path().into(), Backing::File(agent));
        } else {
            let elsewhere = procfs::ways_to_file(tid, mapping);
            self.0.resolve(mapping, elsewhere);
        }
    }

    /// The executable ones, the program's own first.
    pub fn all_of(&mut self, tid: u32) -> std::io::Result<Vec<Mapping>> {
        let mut mappings = procfs::mappings(tid)?;
        mappings.iter_mut().for_each(|mapping| self.resolve(tid, mapping));
        Ok(mappings)
    }
}
