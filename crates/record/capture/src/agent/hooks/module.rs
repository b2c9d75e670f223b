//! A module that some process has loaded, read only as far as it is needed.

use super::{ProbeAction, ProbeRequest};
use crate::procfs;
use rustc_hash::FxHashSet;
use std::cell::{OnceCell, RefCell, RefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_abi::ElfAddress;
use tracewright_binary::{
    Binary, CodeFacts, CodeSymbol, Error, Import, Mark, Point, Role, Symbolizer, demangle,
    without_suffixes,
};
use tracewright_ingest::{Identity, ModuleFile, as_before_deletion};
use tracewright_patch::{Functions, Survey};
use tracewright_pattern::Glob;
use tracewright_recording::{Name, Unnamed};

/// An executable or a library in which probes may be planted. Its symbols, code and debug
/// information are each read when first needed.
pub struct Module {
    pub(super) file: Arc<ModuleFile>,
    /// Its path with links resolved, and then its other names.
    pub(super) paths: Vec<PathBuf>,
    /// `libz.so.1` for `libz.so.1.2.13`, as the names of its unnamed code have it.
    pub(super) short_name: String,
    with_plt: bool,
    functions: OnceCell<Functions>,
    survey: OnceCell<Result<Survey, Error>>,
    symbolizer: OnceCell<RefCell<Symbolizer>>,
    marks: OnceCell<Vec<Mark>>,
    has_parking_lot: OnceCell<bool>,
    /// The symbols that several functions have.
    repeated_symbols: OnceCell<FxHashSet<String>>,
}

/// The symbol of a whole function, or else of the piece that it is.
fn stem(symbol: &CodeSymbol) -> &str {
    let raw = str::from_utf8(&symbol.raw).unwrap_or_default();
    if symbol.role == Role::Function { without_suffixes(raw) } else { raw }
}

impl Module {
    pub(super) fn new(file: Arc<ModuleFile>, real: PathBuf, requests: &[ProbeRequest]) -> Self {
        let name = real.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let soname = file.binary.soname();
        let short_name = soname.clone().filter(|soname| name.starts_with(soname)).unwrap_or(name);
        // On a merged /usr, a file also goes by its old path.
        let old = real.strip_prefix("/usr").ok().map(|rest| Path::new("/").join(rest));
        let paths = [real].into_iter().chain(old).chain(soname.map(Into::into)).collect();
        let with_plt = requests.iter().any(|request| matches!(request.point, Point::Plt { .. }));
        Self {
            file,
            paths,
            short_name,
            with_plt,
            functions: OnceCell::new(),
            survey: OnceCell::new(),
            symbolizer: OnceCell::new(),
            marks: OnceCell::new(),
            has_parking_lot: OnceCell::new(),
            repeated_symbols: OnceCell::new(),
        }
    }

    /// By its path, or else through the process that has it. Also gives its path without links.
    pub(super) fn open(
        path: &Path,
        build_id: &[u8],
        pid: u32,
    ) -> Result<(Arc<ModuleFile>, PathBuf), String> {
        let identity = if build_id.is_empty() {
            Identity::Unknown
        } else {
            Identity::BuildId(build_id.into())
        };
        let process = procfs::Task::Id(pid).path("");
        let mut finder = crate::mapped::finder_for(pid);
        let place = path.strip_prefix("/proc/self").map_or(path.into(), |rest| process.join(rest));
        let real = place
            .canonicalize()
            .ok()
            .filter(|_| !procfs::in_other_namespace(pid, procfs::NamespaceKind::Mount))
            .unwrap_or(place);
        let inside = process.join("root").join(path.strip_prefix("/").unwrap_or(path));
        // A service may have outlived an upgrade of its files.
        let mapped = [()].into_iter().flat_map(|()| procfs::mapped_files(pid));
        let elsewhere = [inside, process.join("exe")].into_iter().chain(mapped);
        let file = finder.find(&real, &identity, elsewhere.take_while(|_| !build_id.is_empty()))?;
        // A descriptor of a memfd, or of a deleted file, is a link that leads nowhere.
        let named = real.read_link().ok().filter(|_| real.starts_with("/proc")).unwrap_or(real);
        Ok((file, as_before_deletion(&named).into()))
    }

    /// Neither the agent nor our uprobes know the registers of another architecture.
    pub(super) fn is_foreign(&self) -> bool {
        self.file.binary.arch() != tracewright_abi::Arch::HOST
    }

    pub(super) fn is_of(&self, file: &ModuleFile) -> bool {
        self.binary().is_same_version(&file.binary)
    }

    pub(super) fn is_for(&self, request: &ProbeRequest) -> bool {
        let has_parking_lot =
            || *self.has_parking_lot.get_or_init(|| self.binary().has_symbol_with(b"parking_lot"));
        request.module.as_ref().is_none_or(|pattern| pattern.matches(&self.paths))
            && (request.action != ProbeAction::Lock || has_parking_lot())
    }

    /// Returns the parsed ELF file.
    pub fn binary(&self) -> &Binary {
        &self.file.binary
    }

    /// Returns the reader of its debug information. It panics if an earlier result is still held.
    pub fn symbolizer(&self) -> RefMut<'_, Symbolizer> {
        let load = || Symbolizer::new(self.file.binary.clone(), &self.file.search).into();
        self.symbolizer.get_or_init(load).borrow_mut()
    }

    pub(super) fn marks(&self) -> &[Mark] {
        self.marks.get_or_init(|| self.binary().marks().0)
    }

    /// Returns its path, with links resolved.
    pub fn path(&self) -> &Path {
        &self.paths[0]
    }

    /// Returns the file name without the folder.
    pub fn name(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(crate) fn functions(&self) -> &Functions {
        self.functions
            .get_or_init(|| Functions::of(&self.file.binary, &self.file.search, self.with_plt))
    }

    pub(crate) fn survey(&self) -> Result<&Survey, &Error> {
        self.survey.get_or_init(|| Survey::of(&self.file.binary, self.functions())).as_ref()
    }

    /// Returns the survey of its code, only if a plan has needed that already.
    pub(crate) fn known_survey(&self) -> Option<&Survey> {
        self.survey.get()?.as_ref().ok()
    }

    /// Names the function around an ELF address, as the recording's other frames do. Returns `None`
    /// if the address is in no function.
    pub fn name_at(&self, address: u64) -> Option<Name> {
        let function = &self.functions().all[self.functions().around(address)?];
        let (function, unnamed) = match function.symbols.first() {
            _ if function.end <= Some(address) => return None,
            Some(symbol) => (symbol.name().into(), None),
            None if let Some(import) = &function.import => (format!("{import}@plt").into(), None),
            None => (
                format!("{}+{:#x}", self.short_name, function.address).into(),
                Some(Unnamed::NoSymbol),
            ),
        };
        Some(Name { function, unnamed, ..Name::default() })
    }

    /// Whether there is more to know of the function there than its symbol's name.
    pub(crate) fn has_identity_at(&self, address: u64) -> bool {
        let functions = self.functions();
        let Some(symbols) = functions.around(address).map(|it| &functions.all[it].symbols) else {
            return false;
        };
        let repeated = self.repeated_symbols.get_or_init(|| {
            let mut seen = FxHashSet::default();
            let best = functions.all.iter().filter_map(|function| function.symbols.first());
            best.map(stem).filter(|&it| !seen.insert(it)).map(Into::into).collect()
        });
        symbols
            .first()
            .is_some_and(|best| self.binary().has_own_dwarf() || repeated.contains(stem(best)))
            || symbols.iter().any(CodeSymbol::is_folded)
    }

    /// Tells the symbolizer what the function's instructions show of how it is called.
    pub(super) fn note_code_facts(&self, function: usize) {
        let (functions, Some(survey)) = (self.functions(), self.known_survey()) else { return };
        let mut symbolizer = self.symbolizer();
        if symbolizer.has_debug_info() {
            let is_result_used = survey.is_result_used(functions, function);
            let facts =
                CodeFacts { is_result_used, first_read: survey.first_read(functions, function) };
            symbolizer.note_code_facts(ElfAddress(functions.all[function].address), facts);
        }
    }

    /// Whether it calls such a function in another module.
    pub(crate) fn imports(&self, glob: &Glob) -> bool {
        self.functions().imports.values().any(|import| match import {
            Import::Named(symbol) => {
                glob.matches_function(&demangle(&String::from_utf8_lossy(symbol)))
            }
            Import::ChosenBy { .. } => false,
        })
    }

    pub(crate) fn function_names(&self) -> impl Iterator<Item = &str> {
        let symbols = self.functions().all.iter().flat_map(|function| &function.symbols);
        symbols.filter(|symbol| symbol.role != Role::Label).map(|symbol| symbol.name())
    }
}
