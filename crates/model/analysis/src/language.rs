//! Which language a module was written in, as far as a recording shows it.

use std::sync::OnceLock;
use tracewright_recording::{FunctionId, Module, ModuleId, Recording};

/// Finds a module's language in its file.
pub type LanguageReader = fn(&Module) -> Option<Language>;

static READER: OnceLock<LanguageReader> = OnceLock::new();

/// A language that has advice of its own. Where a module shows several, the later one here wins: Rust
/// and Go programs link C, and seldom the other way round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    /// C.
    C,
    /// C++.
    Cpp,
    /// Rust.
    Rust,
    /// Go.
    Go,
}

impl Language {
    /// Sets how this process finds the language of a stripped module, of which a recording has no
    /// names. This crate reads no binaries itself.
    pub fn read_files_with(reader: LanguageReader) {
        READER.get_or_init(|| reader);
    }

    /// The language of one module, by its file or else by the recording.
    pub(crate) fn of_module(recording: &Recording, module: ModuleId) -> Option<Self> {
        let by_file = READER.get().and_then(|read| read(recording.definitions.module(module)));
        by_file.max(Self::of_modules(recording)[module.0 as usize])
    }

    /// The language of each module, by the names and the files of its functions. It is `None` where
    /// those do not tell.
    pub(crate) fn of_modules(recording: &Recording) -> Vec<Option<Self>> {
        let names = &recording.names;
        let mut languages = vec![None; recording.definitions.modules.len()];
        for (id, function) in (0..).map(FunctionId).zip(names.functions()) {
            if function.unnamed.is_none() {
                let found = names.file_of(id).and_then(Self::of_file);
                let known = &mut languages[function.module.0 as usize];
                *known = (*known).max(found.or_else(|| Self::of_name(names.source_name(id))));
            }
        }
        languages
    }

    fn of_file(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "c" => Self::C,
            "cc" | "cpp" | "cxx" | "C" | "hh" | "hpp" | "hxx" | "tcc" => Self::Cpp,
            "rs" => Self::Rust,
            "go" => Self::Go,
            _ => return None,
        })
    }

    /// The language that a function's name gives away. Fortran's look like Rust's, so only Rust's
    /// standard library counts.
    pub(crate) fn of_name(name: &str) -> Option<Self> {
        if name.starts_with("runtime.") {
            Some(Self::Go)
        } else if name.ends_with(')') || name.ends_with(") const") {
            Some(Self::Cpp)
        } else {
            let modules =
                ["std::rt::", "std::sys", "std::thread::Builder", "core::ops::function::"];
            modules.iter().any(|module| name.starts_with(module)).then_some(Self::Rust)
        }
    }
}
