//! Finds the language of a stripped binary, so that advice about it can name the right flags.

use crate::input;
use tracewright_analysis::Language;
use tracewright_binary::{Binary, DebugSearch};
use tracewright_recording::Module;

/// Looks at the sections that `strip` leaves. `None` if the recorded file is not here any more.
pub fn of_module(module: &Module) -> Option<Language> {
    let search = DebugSearch::within(input::sysroot());
    let mut files = search.places_of(&module.path).filter_map(|path| Binary::open(&path).ok());
    let binary = files.find(|it| it.build_id().map(|id| &id.0) == module.build_id.as_ref())?;
    let is_cpp_library =
        |name: &String| name.starts_with("libstdc++") || name.starts_with("libc++");
    Some(if binary.is_from_go() {
        Language::Go
    } else if binary.is_from_rust() {
        Language::Rust
    } else if binary.needed().iter().any(is_cpp_library) {
        Language::Cpp
    } else {
        Language::C
    })
}
