//! Finds the binaries that a perf.data names, on this machine or under a sysroot.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use tracewright_abi::Arch;
use tracewright_binary::{BuildId, DebugSearch};
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Backing, Finder, Identity, Mapping};
use tracewright_recording::Writer;

pub struct Files {
    sysroot: Option<PathBuf>,
    /// The recorded architecture and a finder for its binaries. It is `None` until `start` is
    /// called.
    source: Option<(Arch, Finder)>,
    /// The files from the sysroot that had no build id to be checked against.
    unchecked: BTreeSet<PathBuf>,
}

impl Files {
    pub fn new(sysroot: Option<&Path>) -> Self {
        Self { sysroot: sysroot.map(Path::to_owned), source: None, unchecked: BTreeSet::new() }
    }

    pub fn start(&mut self, arch: Arch, same_kernel: bool) {
        let search = DebugSearch::within(self.sysroot.as_deref());
        self.source = Some((arch, Finder::new(search, same_kernel)));
    }

    pub fn resolve(&mut self, mapping: &mut Mapping, build_ids: &HashMap<PathBuf, Vec<u8>>) {
        let Some((arch, finder)) = &mut self.source else { return };
        match (&mapping.identity, build_ids.get(&mapping.path)) {
            (Identity::BuildId(_), _) => {}
            (_, Some(id)) => mapping.identity = Identity::BuildId(id.clone()),
            // A copy has another inode.
            _ if self.sysroot.is_some() => mapping.identity = Identity::Unknown,
            _ => {}
        }
        finder.resolve(mapping, in_perfs_cache(mapping).into_iter());
        let Backing::File(file) = &mapping.backing else { return };
        let path = &mapping.path;
        let found = file.binary.arch();
        if found != *arch && Some(found) != arch.narrow() {
            let cause = format!("{}: it is for {found}, not {arch}", path.display());
            mapping.backing = Backing::Unreadable(cause.into());
        } else if self.sysroot.is_some()
            && mapping.identity == Identity::Unknown
            && path.is_absolute()
        {
            self.unchecked.insert(path.clone());
        }
    }

    pub fn warn(&self, writer: &mut Writer) {
        let Some(first) = self.unchecked.first() else { return };
        let others = match self.unchecked.len() - 1 {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        writer.warn(Diagnostic::new(
            format!(
                "the perf.data has no build id for {}{others}, so the sysroot was taken on trust",
                first.display()
            ),
            "record with `perf record --buildid-all`",
        ));
    }
}

/// `perf record` keeps a copy of each binary that had samples.
fn in_perfs_cache(mapping: &Mapping) -> Option<PathBuf> {
    let Identity::BuildId(id) = &mapping.identity else { return None };
    let (path, name) =
        mapping.path.strip_prefix("/").map_or((&*mapping.path, "vdso"), |it| (it, "elf"));
    Some(
        std::env::home_dir()?
            .join(".debug")
            .join(path)
            .join(BuildId(id.clone()).to_string())
            .join(name),
    )
}
