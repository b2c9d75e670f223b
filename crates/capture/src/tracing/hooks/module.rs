//! A module that some process has loaded, read only as far as it is needed.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_binary::{Error, Role};
use tracewright_ingest::{ModuleFile, Stubs};
use tracewright_patch::{Functions, Survey};

pub struct Module {
    pub file: Arc<ModuleFile>,
    /// With links followed, and then whatever else it goes by.
    pub paths: Vec<PathBuf>,
    pub is_wanted_caller: bool,
    pub stubs: Arc<Stubs>,
    /// As the agent reads it.
    pub plan: Vec<u8>,
    functions: OnceCell<Functions>,
    survey: OnceCell<Result<Survey, Error>>,
}

impl Module {
    pub fn new(file: Arc<ModuleFile>, paths: Vec<PathBuf>, is_wanted_caller: bool) -> Self {
        let (stubs, plan, functions, survey) = <_>::default();
        Self { file, paths, is_wanted_caller, stubs, plan, functions, survey }
    }

    pub fn path(&self) -> &Path {
        &self.paths[0]
    }

    pub fn name(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// `libz.so.1` for `libz.so.1.2.13`, as the names of its unnamed code have it.
    pub fn short_name(&self) -> String {
        let name = self.name();
        self.file.binary.soname().filter(|soname| name.starts_with(soname)).unwrap_or(name)
    }

    pub fn functions(&self) -> &Functions {
        self.functions.get_or_init(|| Functions::of(&self.file.binary, &self.file.search))
    }

    pub fn survey(&self) -> Result<&Survey, &Error> {
        self.survey.get_or_init(|| Survey::of(&self.file.binary, self.functions())).as_ref()
    }

    /// Only if it has been made for a plan.
    pub fn known_survey(&self) -> Option<&Survey> {
        self.survey.get()?.as_ref().ok()
    }

    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        let symbols = self.functions().all.iter().flat_map(|function| &function.symbols);
        symbols.filter(|symbol| symbol.role != Role::Label).map(|symbol| symbol.name.as_str())
    }
}
