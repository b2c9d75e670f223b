//! Finding the files that hold a binary's debug information, and refusing stale ones.

use crate::elf::c_string;
use crate::error::OrReport;
use crate::{Artifact, Binary, BuildId, DebugFolder, Supplier};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use tracewright_diagnostic::Diagnostic;
use tracewright_privacy::{check_author, is_root};

const STALE_ADVICE: &str = "install the debug file from the same build as the program";

/// Where to look for separate debug files.
#[derive(Clone, Debug)]
pub struct DebugSearch {
    /// The folders, such as a container's root, under each of which every candidate path is tried.
    pub roots: Vec<PathBuf>,
    /// The system's folders of debug files, such as `/usr/lib/debug`.
    pub debug_dirs: Vec<PathBuf>,
    /// The folders that the user named with `--debug-dir`.
    pub folders: Arc<[DebugFolder]>,
    /// A source of files by build id, which is asked only after all folders.
    pub supplier: Option<Arc<dyn Supplier>>,
}

static DEFAULT: OnceLock<DebugSearch> = OnceLock::new();

impl Default for DebugSearch {
    fn default() -> Self {
        DEFAULT.get().cloned().unwrap_or_else(|| Self {
            roots: vec!["/".into()],
            debug_dirs: vec!["/usr/lib/debug".into()],
            folders: Arc::default(),
            supplier: None,
        })
    }
}

impl DebugSearch {
    /// Makes this the search that [`Self::default`] returns in the whole process. Call it before
    /// any search is made; only the first call has an effect.
    pub fn make_default(self) {
        DEFAULT.get_or_init(|| self);
    }

    /// The default search, but confined to `sysroot` if there is one.
    pub fn within(sysroot: Option<&Path>) -> Self {
        Self { roots: vec![sysroot.unwrap_or("/".as_ref()).into()], ..Self::default() }
    }

    /// The local paths to try for a file that had `path` on the machine where it ran.
    pub fn places_of(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        self.roots.iter().map(move |root| under(root, path))
    }

    /// The separate debug file of a binary that has no DWARF of its own.
    pub(crate) fn debug_file(
        &self,
        binary: &Binary,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<Binary> {
        if binary.section(".debug_info").is_some() {
            return None;
        }
        let link = binary.read_section(".gnu_debuglink").or_report(problems).flatten();
        let link = link.as_deref().and_then(|link| {
            let name = c_string(link, 0)?;
            let crc = binary.fields(link.get((name.len() + 1).next_multiple_of(4)..)?).u32()?;
            Some((path_from_bytes(name), crc))
        });
        let mut candidates = binary.build_id().map_or(Vec::new(), |id| self.by_build_id(id));
        if let Some((name, _)) = link {
            candidates.extend(self.folders.iter().map(|folder| folder.path.join(name)));
            for folder in folders_of(binary) {
                candidates.extend([folder.join(name), folder.join(".debug").join(name)]);
                candidates.extend(self.all_dirs().map(|dir| under(dir, &folder).join(name)));
            }
        }
        let found = self.first_accepted(&candidates, Some(binary), |file| {
            // A link may carry the binary's own name, meant for another folder.
            if file.is_same_file(binary) {
                return Ok(None);
            }
            let (matches, evidence) = match (binary.build_id(), file.build_id(), link) {
                (Some(wanted), Some(found), _) => (wanted == found, "build id"),
                (.., Some((_, crc))) => (file.crc32()? == crc, "checksum"),
                _ => (false, "build id"),
            };
            if matches { Ok(Some(file)) } else { Err(stale(&file, binary, evidence)) }
        });
        let found = self.or_supplied(found, binary.build_id(), binary.path());
        found.or_report(problems).flatten()
    }

    /// Finds the debug file of a binary that is itself missing. Its `.gnu_debuglink` is unknown, so
    /// the usual names are tried.
    pub fn debug_file_of_absent(
        &self,
        path: &Path,
        id: &BuildId,
    ) -> Result<Option<Binary>, Diagnostic> {
        let mut candidates = self.by_build_id(id);
        let usual_name = path.with_added_extension("debug");
        for dir in self.all_dirs() {
            candidates.extend([under(dir, &usual_name), under(dir, path)]);
            candidates.extend(usual_name.file_name().map(|name| dir.join(name)));
        }
        let found =
            self.first_accepted(&candidates, None, |file| match file.build_id() == Some(id) {
                true => Ok(file.has_names().then_some(file)),
                false => Err(stale_for(&file, path, "build id")),
            });
        self.or_supplied(found, Some(id), path)
    }

    /// Asks the supplier for a file by build id. `subject` names the binary in messages. The result
    /// is `None` if there is no supplier, or if it lacks the file.
    pub fn supplied(
        &self,
        artifact: Artifact,
        id: &BuildId,
        subject: &Path,
    ) -> Result<Option<Binary>, Diagnostic> {
        let supplier = self.supplier.as_ref().filter(|_| !id.0.is_empty());
        supplier.map_or(Ok(None), |supplier| supplier.supply(artifact, id, subject))
    }

    /// Falls back on the supplier. If that lacks the file too, a problem with a local candidate is
    /// reported first.
    fn or_supplied(
        &self,
        found: Result<Option<Binary>, Diagnostic>,
        id: Option<&BuildId>,
        subject: &Path,
    ) -> Result<Option<Binary>, Diagnostic> {
        let Some(id) = id.filter(|_| !matches!(found, Ok(Some(_)))) else { return found };
        match self.supplied(Artifact::DebugFile, id, subject) {
            Ok(Some(file)) => Ok(Some(file)),
            otherwise => found.and(otherwise),
        }
    }

    /// The file into which dwz moved what `file` shares with others, if it names one.
    pub(crate) fn supplement(&self, file: &Binary) -> Result<Option<Binary>, Diagnostic> {
        let Some(link) = file.read_section(".gnu_debugaltlink")? else { return Ok(None) };
        let name = c_string(&link, 0).ok_or_else(|| file.error("corrupt .gnu_debugaltlink"))?;
        let id = BuildId(link[name.len() + 1..].to_vec());
        let name = path_from_bytes(name);
        let mut candidates: Vec<_> = folders_of(file).iter().map(|dir| dir.join(name)).collect();
        candidates.extend(self.by_build_id(&id));
        if let Ok(relative) = name.strip_prefix("/usr/lib/debug") {
            candidates.extend(self.all_dirs().map(|dir| dir.join(relative)));
        }
        let found = self.first_accepted(&candidates, Some(file), |found| {
            match found.build_id() == Some(&id) {
                true => Ok(Some(found)),
                false => Err(stale(&found, file, "build id")),
            }
        });
        self.or_supplied(found, Some(&id), name)?.map(Some).ok_or_else(|| {
            Diagnostic::new(
                file.error(format_args!("its dwz file {} is missing", name.display())).to_string(),
                "install the package that holds it, for the names of inlined functions",
            )
        })
    }

    /// The first candidate that `accept` takes; failing that, why the first one was refused.
    pub(crate) fn first_accepted<T>(
        &self,
        candidates: &[PathBuf],
        subject: Option<&Binary>,
        mut accept: impl FnMut(Binary) -> Result<Option<T>, Diagnostic>,
    ) -> Result<Option<T>, Diagnostic> {
        let mut refusal = None;
        let rooted = candidates.iter().flat_map(|path| {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            let is_local = self.folders.iter().any(|folder| path.starts_with(&folder.path));
            let local = is_local.then(|| path.clone());
            // The path of a file that was itself found under a root is complete already.
            let place = move |root: &PathBuf| match path.starts_with(root) {
                true => path.clone(),
                false => under(root, &path),
            };
            local.into_iter().chain(self.roots.iter().map(place))
        });
        for path in rooted.filter(|path| path.exists()) {
            let opened = Binary::open(&path).map_err(Diagnostic::from);
            match opened.and_then(|file| self.check_trusted(file, subject)).and_then(&mut accept) {
                Ok(None) => {}
                Ok(found) => return Ok(found),
                Err(problem) => refusal = refusal.or(Some(problem)),
            }
        }
        refusal.map_or(Ok(None), Err)
    }

    /// Refuses a file that an untrusted user could have written, if we are root. A debug file
    /// decides where probes go.
    fn check_trusted(&self, file: Binary, subject: Option<&Binary>) -> Result<Binary, Diagnostic> {
        let metadata = |binary: &Binary| binary.file()?.metadata().ok();
        let is_subject = subject.is_some_and(|subject| subject.is_same_file(&file));
        if let Some(found) = metadata(&file).filter(|_| is_root() && !is_subject) {
            let mut authors: Vec<_> = self.folders.iter().filter_map(DebugFolder::owner).collect();
            authors.extend(subject.and_then(metadata).map(|subject| subject.uid()));
            check_author(&found, &authors).map_err(|cause| {
                let advice = "if you trust it, put a copy of your own in a --debug-dir";
                Diagnostic::new(
                    file.error(format_args!("debug file ignored: {cause}")).to_string(),
                    advice,
                )
            })?;
        }
        Ok(file)
    }

    fn all_dirs(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().map(|folder| &folder.path).chain(&self.debug_dirs)
    }

    pub(crate) fn by_build_id(&self, id: &BuildId) -> Vec<PathBuf> {
        let hex = id.to_string();
        let Some((folder, rest)) = hex.split_at_checked(2) else { return Vec::new() };
        let relative = format!(".build-id/{folder}/{rest}.debug");
        let loose = self.folders.iter().filter_map(|folder| folder.loose_file(id));
        loose.chain(self.all_dirs().map(|dir| dir.join(&relative))).collect()
    }
}

pub(crate) fn stale(file: &Binary, owner: &Binary, evidence: &str) -> Diagnostic {
    stale_for(file, owner.path(), evidence)
}

fn stale_for(file: &Binary, owner: &Path, evidence: &str) -> Diagnostic {
    let owner = owner.display();
    let cause = format!("stale debug file ignored: its {evidence} does not match {owner}");
    Diagnostic::new(file.error(cause).to_string(), STALE_ADVICE)
}

pub(crate) fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The folder that a file was opened in, and the one it is really in if that was by a link.
pub(crate) fn folders_of(file: &Binary) -> Vec<PathBuf> {
    let paths = [std::path::absolute(file.path()), file.path().canonicalize()];
    let mut folders: Vec<_> =
        paths.iter().flatten().filter_map(|path| path.parent().map(Path::to_owned)).collect();
    folders.dedup();
    folders
}

fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}
