//! Finds the very file behind a mapping, and never a different one that has taken its path.

use crate::{Backing, Cpython, GoThreads, Identity, Mapping, go, host};
use rustc_hash::FxHashMap;
use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use tracewright_abi::ElfAddress;
use tracewright_binary::{Artifact, Binary, BuildId, DebugSearch, GoTable};
use tracewright_diagnostic::Diagnostic;
use tracewright_unwind::{CodeReader, Section, Sections, Table};

/// The path that the kernel gives for the vDSO's mapping.
pub const VDSO: &str = "[vdso]";

/// An open binary. It stays readable after its path is gone.
pub struct ModuleFile {
    /// The parsed ELF file.
    pub binary: Arc<Binary>,
    /// Where its debug files are looked for.
    pub search: DebugSearch,
    table: OnceLock<(Table, Vec<Diagnostic>)>,
    cpython: OnceLock<Option<Cpython>>,
    go_threads: OnceLock<Option<GoThreads>>,
}

impl ModuleFile {
    /// Wraps a binary, whose unwind table is loaded when it is first needed.
    pub fn new(binary: Binary, search: DebugSearch) -> Arc<Self> {
        Arc::new(Self {
            binary: Arc::new(binary),
            search,
            table: OnceLock::new(),
            cpython: OnceLock::new(),
            go_threads: OnceLock::new(),
        })
    }

    /// The CPython interpreter in it, if it has one.
    pub fn cpython(&self) -> Option<&Cpython> {
        self.cpython.get_or_init(|| Cpython::of(&self.binary)).as_ref()
    }

    /// How to find its threads' stacks, if it is a Go program.
    pub fn go_threads(&self) -> Option<GoThreads> {
        *self.go_threads.get_or_init(|| GoThreads::of(&self.binary, &GoTable::of(&self.binary)?))
    }

    /// The unwind table, which the first call loads.
    pub fn table(&self) -> &Table {
        &self.table.get_or_init(|| self.load_table()).0
    }

    /// What has gone wrong with the unwind table, if it was ever needed.
    pub fn table_problems(&self) -> Vec<Diagnostic> {
        let Some((table, problems)) = self.table.get() else { return Vec::new() };
        let damage = table.damage().map(|cause| Diagnostic {
            message: format!("{}: damaged unwind table: {cause}", self.binary.path().display()),
            advice: "stacks end at the damaged entries; rebuild or reinstall the file".into(),
            ..Diagnostic::default()
        });
        problems.iter().cloned().chain(damage).collect()
    }

    /// Whether `perf inject --jit` has made it, for one function of generated code.
    pub(crate) fn is_from_perf_inject(&self) -> bool {
        let name = self.binary.path().file_name();
        name.is_some_and(|name| name.as_encoded_bytes().starts_with(b"jitted-"))
    }

    /// Whether a process can begin at its entry point. A library's is only its first function, which has a
    /// caller.
    fn can_be_started(&self) -> bool {
        self.binary.interpreter().is_some()
            || self.binary.needed().is_empty() && !self.is_from_perf_inject()
    }

    fn load_table(&self) -> (Table, Vec<Diagnostic>) {
        let found = self.binary.unwind_sections(&self.search);
        let sections = Sections {
            eh_frame: found.eh_frame.map(convert),
            eh_frame_hdr: found.eh_frame_hdr.map(convert),
            debug_frame: found.debug_frame.map(convert),
            arm_exidx: found.arm_exidx.map(convert),
            arm_extab: found.arm_extab.map(convert),
            plt: found.plt.into_iter().map(convert).collect(),
            text: found.text,
            got: found.got,
            entry: self.binary.entry().filter(|_| self.can_be_started()),
        };
        let table = Table::new(self.binary.arch(), sections).with_code(Code(self.binary.clone()));
        match GoTable::of(&self.binary) {
            Some(functions) => (table.with_go(go::Frames(functions)), found.problems),
            None => (table, found.problems),
        }
    }
}

struct Code(Arc<Binary>);

impl CodeReader for Code {
    fn around(&self, address: ElfAddress) -> Option<Section> {
        self.0.code_around(address, 512).map(convert)
    }
}

fn convert(section: tracewright_binary::Section) -> Section {
    Section { address: section.address, data: section.data }
}

/// Opens the files behind mappings, each only once.
pub struct Finder {
    search: DebugSearch,
    /// The samples come from the kernel that this machine is running.
    same_kernel: bool,
    found: FxHashMap<(PathBuf, Identity), Arc<ModuleFile>>,
}

impl Finder {
    /// `same_kernel` says that the mappings come from the kernel that this machine is running.
    pub fn new(search: DebugSearch, same_kernel: bool) -> Self {
        Self { search, same_kernel, found: FxHashMap::default() }
    }

    /// Fills in the mapping's backing, from its own path or else from one of `elsewhere`.
    pub fn resolve(&mut self, mapping: &mut Mapping, elsewhere: impl Iterator<Item = PathBuf>) {
        let path = as_before_deletion(&mapping.path).as_os_str().as_bytes();
        let is_file = path.starts_with(b"/")
            && !["//anon", "/dev/zero", "/anon_hugepage", "/SYSV"]
                .iter()
                .any(|prefix| path.starts_with(prefix.as_bytes()));
        let is_vdso = path == VDSO.as_bytes();
        // A 32-bit process has a vDSO of its own kind.
        let is_our_vdso = is_vdso && (mapping.start.0 >> 32 != 0) == (usize::BITS == 64);
        let is_memfd = path.starts_with(b"/memfd:");
        mapping.path = std::ffi::OsStr::from_bytes(path).into();
        let is_known_vdso = is_vdso && matches!(mapping.identity, Identity::BuildId(_));
        if self.same_kernel && is_jitdump(&mapping.path) {
            let mut places = self.places_of(&mapping.path).chain(elsewhere);
            let found = places.find_map(|place| open_file(&place, &mapping.identity).ok());
            let missing = || format!("{}: it is gone", mapping.path.display()).into();
            mapping.backing = found
                .map_or_else(|| Backing::Unreadable(missing()), |it| Backing::Jitdump(it.into()));
        } else if is_file || is_our_vdso || is_known_vdso {
            let found = self.find(&mapping.path, &mapping.identity, elsewhere);
            mapping.backing = match found.or_else(|cause| self.supplied(mapping, cause)) {
                Ok(file) => Backing::File(file),
                // JIT compilers map their code through a memfd.
                Err(_) if is_memfd && !matches!(mapping.identity, Identity::BuildId(_)) => {
                    Backing::Anonymous
                }
                Err(cause) => Backing::Unreadable(cause.into()),
            };
        }
    }

    /// Opens the file that has this identity, at `path` or else at one of `elsewhere`. The error
    /// names the file and the cause.
    pub fn find(
        &mut self,
        path: &Path,
        identity: &Identity,
        elsewhere: impl Iterator<Item = PathBuf>,
    ) -> Result<Arc<ModuleFile>, String> {
        let key = (path.to_owned(), identity.clone());
        if let Some(file) = self.found.get(&key) {
            return Ok(file.clone());
        }
        let running = (path == Path::new(VDSO)).then(|| self.vdso(identity));
        let binary = match running {
            Some(Ok(binary)) => binary,
            // Nothing else would show that a copy of a vDSO is the right one.
            Some(Err(cause)) if !matches!(identity, Identity::BuildId(_)) => return Err(cause),
            _ => {
                let mut failure = running.and_then(Result::err);
                let mut try_place = |place: PathBuf| {
                    open(&place, path, identity)
                        .map_err(|cause| failure = failure.take().or(Some(cause)))
                        .ok()
                };
                let found = self.places_of(path).chain(elsewhere).find_map(&mut try_place);
                found.ok_or_else(|| failure.unwrap_or_default())?
            }
        };
        let file = ModuleFile::new(binary, self.search.clone());
        self.found.insert(key, file.clone());
        Ok(file)
    }

    /// `cause` is why the file is not on this machine.
    fn supplied(&mut self, mapping: &Mapping, cause: String) -> Result<Arc<ModuleFile>, String> {
        let Identity::BuildId(id) = &mapping.identity else { return Err(cause) };
        let supplied =
            self.search.supplied(Artifact::Executable, &BuildId(id.clone()), &mapping.path);
        let binary = supplied.map_err(|problem| format!("{cause}; {}", problem.message))?;
        let file = ModuleFile::new(binary.ok_or(cause)?, self.search.clone());
        self.found.insert((mapping.path.clone(), mapping.identity.clone()), file.clone());
        Ok(file)
    }

    /// A relative path is one that the user gave, on this machine.
    fn places_of(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let is_local = path.is_relative() && path != Path::new(VDSO);
        self.search.places_of(path).map(move |place| if is_local { path.into() } else { place })
    }

    fn vdso(&self, identity: &Identity) -> Result<Binary, String> {
        let binary = host::vdso().and_then(|image| Binary::from_bytes(image, VDSO.as_ref()).ok());
        let is_same = |binary: &Binary| match identity {
            Identity::BuildId(id) => has_build_id(binary, id),
            _ => self.same_kernel,
        };
        binary.filter(is_same).ok_or_else(|| format!("{VDSO}: it belongs to another kernel"))
    }
}

fn is_jitdump(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    name.starts_with(b"jit-") && name.ends_with(b".dump")
}

fn open_file(place: &Path, identity: &Identity) -> Result<File, String> {
    let failure = |cause: &dyn std::fmt::Display| format!("{}: {cause}", place.display());
    // Opening a device or a FIFO could disturb whoever uses it.
    let metadata = place.metadata().map_err(|error| failure(&error))?;
    if !metadata.is_file() {
        return Err(failure(&"not a regular file"));
    }
    if matches!(identity, Identity::Inode { number, .. } if *number != metadata.ino()) {
        return Err(failure(&"another file has taken its place"));
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(place, flags, Mode::empty()).map(File::from).map_err(|error| failure(&error))
}

/// Reads a regular file of up to `limit` bytes, by a path that a traced program has given.
pub(crate) fn read_file(place: &Path, limit: u64) -> Option<Vec<u8>> {
    let file = open_file(place, &Identity::Unknown).ok()?;
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes).ok().filter(|&size| size as u64 <= limit)?;
    Some(bytes)
}

fn open(place: &Path, path: &Path, identity: &Identity) -> Result<Binary, String> {
    let file = open_file(place, identity)?;
    let binary = Binary::from_file(file, path).map_err(|error| error.to_string())?;
    match identity {
        Identity::BuildId(id) if !has_build_id(&binary, id) => {
            Err(format!("{}: another build has taken its place", place.display()))
        }
        _ => Ok(binary),
    }
}

/// perf keeps at most 20 bytes of an id, and older versions pad shorter ones with zeros.
fn has_build_id(binary: &Binary, recorded: &[u8]) -> bool {
    let padded = |id: &[u8]| -> [u8; 20] { std::array::from_fn(|i| *id.get(i).unwrap_or(&0)) };
    binary.build_id().is_some_and(|id| padded(&id.0) == padded(recorded))
}

/// Takes off the mark that the kernel puts on the path of a deleted file, and of a memfd.
pub fn as_before_deletion(path: &Path) -> &Path {
    let bytes = path.as_os_str().as_bytes();
    Path::new(std::ffi::OsStr::from_bytes(bytes.strip_suffix(b" (deleted)").unwrap_or(bytes)))
}
