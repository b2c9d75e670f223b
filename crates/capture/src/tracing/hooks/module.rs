//! A module that some process has loaded, read only as far as it is needed.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_binary::{Error, Role};
use tracewright_ingest::{ModuleFile, Stubs};
use tracewright_patch::{Functions, Survey};
use tracewright_recording::{Name, Unnamed};

pub struct Module {
    pub file: Arc<ModuleFile>,
    /// With links followed, and then whatever else it goes by.
    pub paths: Vec<PathBuf>,
    /// `libz.so.1` for `libz.so.1.2.13`, as the names of its unnamed code have it.
    pub short_name: String,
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
        let name = paths[0].file_name().unwrap_or_default().to_string_lossy().into_owned();
        let short_name =
            file.binary.soname().filter(|soname| name.starts_with(soname)).unwrap_or(name);
        Self { file, paths, short_name, is_wanted_caller, stubs, plan, functions, survey }
    }

    pub fn path(&self) -> &Path {
        &self.paths[0]
    }

    pub fn name(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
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

    /// As the recording's other frames name it.
    pub fn name_at(&self, address: u64) -> Option<Name> {
        let function = &self.functions().all[self.functions().around(address)?];
        let (function, unnamed) = match function.symbols.first() {
            _ if function.end <= Some(address) => return None,
            Some(symbol) => (symbol.name().into(), None),
            None => (
                format!("{}+{:#x}", self.short_name, function.address).into(),
                Some(Unnamed::NoSymbol),
            ),
        };
        Some(Name { function, file: None, line: None, unnamed })
    }

    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        let symbols = self.functions().all.iter().flat_map(|function| &function.symbols);
        symbols.filter(|symbol| symbol.role != Role::Label).map(|symbol| symbol.name())
    }
}
