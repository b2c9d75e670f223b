//! Turns a function's symbol into its name in the source, for C, C++, Rust and Fortran.
//!
//! Start with [`demangle`]. The `suffix` module strips what compilers append, such as
//! `.constprop.0`, and `itanium` reads C++. [`shorten`] fits the names that they give into a table.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod bounded;
mod itanium;
pub mod shorten;
mod suffix;

pub use itanium::Variant;
pub use suffix::{Piece, is_nameless_region, piece, without_suffixes};

use bounded::Bounded;
use std::borrow::Cow;
use std::fmt::Write;

/// Demangles a symbol: C++ with parameters but no return type, and Rust without hashes. A piece
/// that a compiler made of a function gets that function's name, so that time adds up by what the
/// source has. A symbol that cannot be demangled only loses its suffixes.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    match symbol.strip_suffix("@plt") {
        Some(target) => format!("{}@plt", source_name(target)).into(),
        None => source_name(symbol),
    }
}

/// Like [`demangle`], for a module that holds Fortran, whose compilers put an underscore after a
/// procedure's name.
pub fn demangle_in_fortran(symbol: &str) -> Cow<'_, str> {
    let is_procedure = |name: &&str| {
        name.starts_with(|first: char| first.is_ascii_lowercase())
            && !name.contains(|letter: char| letter.is_ascii_uppercase())
            && !name.ends_with('_')
    };
    let procedure = without_suffixes(symbol).strip_suffix('_').filter(is_procedure);
    procedure.map_or_else(|| demangle(symbol), Cow::Borrowed)
}

/// Which entry point of a C++ function the symbol is, or `None` unless it is a thunk, a constructor
/// or a destructor.
pub fn variant(symbol: &str) -> Option<Variant> {
    itanium::variant(without_suffixes(symbol))
}

fn source_name(symbol: &str) -> Cow<'_, str> {
    let name = without_suffixes(symbol);
    let demangled = match name.get(..2) {
        // Rust's older scheme is a part of C++'s, but for its escapes and its hash.
        Some("_Z") if !is_older_rust(name) => itanium::demangle(name),
        Some("_Z" | "_R") => rust(name),
        Some("__") => fortran_module_procedure(name),
        _ => None,
    };
    demangled.map_or(name.into(), Cow::Owned)
}

fn is_older_rust(name: &str) -> bool {
    let hash = name.rsplit_once("17h").and_then(|(_, end)| end.split_once('E'));
    hash.is_some_and(|(hash, _)| hash.len() == 16 && hash.bytes().all(|it| it.is_ascii_hexdigit()))
}

fn rust(name: &str) -> Option<String> {
    let mut output = Bounded::default();
    write!(output, "{:#}", rustc_demangle::try_demangle(name).ok()?).ok()?;
    Some(output.0)
}

fn fortran_module_procedure(name: &str) -> Option<String> {
    let (module, procedure) = name.strip_prefix("__")?.split_once("_MOD_")?;
    Some(format!("{module}::{procedure}"))
}
