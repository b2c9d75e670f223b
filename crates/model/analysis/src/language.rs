//! Which language a module was written in, as far as a recording shows it.

use tracewright_recording::{FunctionId, Recording};

/// A language that has advice of its own. Where a module shows several, the later one here wins: Rust
/// and Go programs link C, and seldom the other way round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Language {
    C,
    Cpp,
    Rust,
    Go,
}

impl Language {
    /// The language of each module, by the names and the files of its functions. It is `None` where
    /// those do not tell.
    pub fn of_modules(recording: &Recording) -> Vec<Option<Self>> {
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

    pub fn of_file(path: &str) -> Option<Self> {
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
    pub fn of_name(name: &str) -> Option<Self> {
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
