//! Where debug files may come from, besides their usual places.

use crate::{Binary, BuildId};
use rustc_hash::FxHashMap;
use std::fmt::Debug;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tracewright_diagnostic::Diagnostic;
use tracewright_sort::SharedSort;

/// Which of a build's files is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Artifact {
    /// The file that holds the DWARF and the full symbol table.
    DebugFile,
    /// The program or library itself.
    Executable,
}

/// A source of files by build id, such as a debuginfod client.
pub trait Supplier: Debug + Send + Sync {
    /// Returns the file with that build id, or `None` if the source lacks it. `subject` names the
    /// binary in messages.
    fn supply(
        &self,
        artifact: Artifact,
        id: &BuildId,
        subject: &Path,
    ) -> Result<Option<Binary>, Diagnostic>;
}

/// A folder of debug files that the user named. It is on this machine, whatever the root is.
#[derive(Debug)]
pub struct DebugFolder {
    pub(crate) path: PathBuf,
    loose_files: OnceLock<FxHashMap<BuildId, PathBuf>>,
}

impl DebugFolder {
    /// Wraps an absolute path. The folder is not read until a file is looked for.
    pub fn new(path: PathBuf) -> Self {
        Self { path, loose_files: OnceLock::new() }
    }

    pub(crate) fn owner(&self) -> Option<u32> {
        self.path.metadata().ok().map(|folder| folder.uid())
    }

    /// Finds a file with that build id directly inside the folder, whatever it is called. One with
    /// DWARF is preferred.
    pub(crate) fn loose_file(&self, id: &BuildId) -> Option<PathBuf> {
        let read = || {
            let entries = std::fs::read_dir(&self.path).into_iter().flatten().flatten();
            let files = entries.filter_map(|entry| {
                let file = Binary::open(&entry.path()).ok().filter(Binary::has_names)?;
                Some((
                    file.section(".debug_info").is_some(),
                    entry.path(),
                    file.build_id()?.clone(),
                ))
            });
            let mut files: Vec<_> = files.collect();
            files.shared_sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
            files.into_iter().map(|(_, path, id)| (id, path)).collect()
        };
        self.loose_files.get_or_init(read).get(id).cloned()
    }
}

impl Binary {
    /// Whether the file has symbols or DWARF, unlike a stripped copy. A dwz file may have only
    /// strings.
    pub(crate) fn has_names(&self) -> bool {
        [".debug_info", ".debug_str", ".symtab"].iter().any(|name| self.section(name).is_some())
    }
}
