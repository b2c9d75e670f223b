//! Finds the file behind a mapping of a live process.

use crate::{attach, procfs};
use rustc_hash::FxHashMap;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use tracewright_abi::{Arch, ElfAddress, FileOffset, RuntimeAddress};
use tracewright_binary::{Binary, DebugSearch};
use tracewright_ingest::{Backing, Finder, Identity, Mapping, ModuleFile, VDSO};

const MAX_NAMESPACES: usize = 64;

#[derive(Default)]
pub struct MappedFiles {
    /// By mount namespace, or 0 for ours.
    finders: FxHashMap<u64, Finder>,
    /// That of 32-bit processes, once one has been seen. All their system calls go through it.
    narrow_vdso: Option<Arc<ModuleFile>>,
}

/// A process in another mount namespace has its own binaries and debug files, which come first.
pub fn search_for(tid: u32) -> DebugSearch {
    let mut search = DebugSearch::default();
    if procfs::in_other_namespace(tid, procfs::NamespaceKind::Mount) {
        search.roots.insert(0, procfs::Task::Id(tid).path("root"));
    }
    search
}

pub fn finder_for(tid: u32) -> Finder {
    Finder::new(search_for(tid), true)
}

impl MappedFiles {
    /// Fills in the backing.
    pub fn resolve(&mut self, tid: u32, mapping: &mut Mapping) {
        if let Some(agent) = attach::agent_module_at(&mapping.path) {
            mapping.path = agent.binary.path().into();
            mapping.backing = Backing::File(agent);
        } else if let Some(vdso) = self.narrow_vdso_at(tid, mapping) {
            mapping.backing = Backing::File(vdso);
        } else {
            let elsewhere = procfs::paths_to_file(tid, mapping);
            let namespace = procfs::in_other_namespace(tid, procfs::NamespaceKind::Mount)
                .then(|| procfs::Namespace::of(tid, procfs::NamespaceKind::Mount))
                .and_then(|found| Some(found.ok()?.inode));
            // Containers come and go, and a finder keeps its files open.
            if self.finders.len() > MAX_NAMESPACES {
                self.finders.retain(|&namespace, _| namespace == 0);
            }
            self.finders
                .entry(namespace.unwrap_or(0))
                .or_insert_with(|| finder_for(tid))
                .resolve(mapping, elsewhere);
        }
    }

    /// We have no such vDSO ourselves, so it is read from the first process that is still there.
    fn narrow_vdso_at(&mut self, tid: u32, mapping: &Mapping) -> Option<Arc<ModuleFile>> {
        let is_narrow = mapping.path == Path::new(VDSO) && mapping.start.0 >> 32 == 0;
        let arch = Arch::HOST.narrow().filter(|_| is_narrow)?;
        if self.narrow_vdso.is_none() {
            let mut image = vec![0; mapping.length as usize];
            let memory = procfs::open_memory(tid, procfs::MemoryAccess::Read).ok()?;
            memory.read_exact_at(&mut image, mapping.start.0).ok()?;
            let binary =
                Binary::from_bytes(image, VDSO.as_ref()).ok().filter(|it| it.arch() == arch)?;
            self.narrow_vdso = Some(ModuleFile::new(binary, DebugSearch::default()));
        }
        self.narrow_vdso.clone()
    }

    /// The executable ones, the program's own first.
    pub fn all_of(&mut self, tid: u32) -> std::io::Result<Vec<Mapping>> {
        let mut mappings = procfs::mappings(tid)?;
        if mappings.first().map(|first| &first.path) != procfs::executable(tid).as_ref() {
            mappings.splice(0..0, moved_code(tid));
        }
        mappings.iter_mut().for_each(|mapping| self.resolve(tid, mapping));
        Ok(mappings)
    }
}

/// The mapping that a program's code had, before the program moved it to memory of its own.
fn moved_code(tid: u32) -> Option<Mapping> {
    let link = procfs::Task::Id(tid).path("exe");
    let binary = Binary::open(&link).ok()?;
    let bias = procfs::Auxv::of(tid).ok()?.get(libc::AT_ENTRY)?.wrapping_sub(binary.entry()?.0);
    let code = binary.code_extent();
    let page = rustix::param::page_size() as u64;
    let slack = code.start % page;
    Some(Mapping {
        start: RuntimeAddress(bias.wrapping_add(code.start - slack)),
        length: (code.end - code.start + slack).next_multiple_of(page),
        offset: FileOffset(binary.file_offset(ElfAddress(code.start))?.0.checked_sub(slack)?),
        path: procfs::executable(tid)?,
        identity: Identity::Inode { number: link.metadata().ok()?.ino(), generation: 0 },
        backing: Backing::Anonymous,
    })
}
