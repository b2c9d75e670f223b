//! From a linker's name for a function to the programmer's.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// Back-references let a short name expand exponentially.
const MAX_DEMANGLED_SIZE: usize = 64 << 10;
/// Real template-heavy names nest deeper than the demangler's default allows.
const MAX_NESTING: u32 = 192;

const NUMBERED_CLONES: [&str; 10] = [
    "constprop",
    "isra",
    "part",
    "cold",
    "lto_priv",
    "llvm",
    "localalias",
    "clone",
    "specialized",
    "__uniq",
];
const PLAIN_CLONES: [&str; 2] = ["cold", "localalias"];

/// C++ with parameters but no return type, and Rust without hashes. Symbol versions and the
/// suffixes of compiler-made clones are dropped, so that time adds up by source function.
pub fn demangle(name: &str) -> Cow<'_, str> {
    if let Some(target) = name.strip_suffix("@plt") {
        return format!("{}@plt", demangle_function(target)).into();
    }
    demangle_function(name)
}

fn demangle_function(name: &str) -> Cow<'_, str> {
    let mut name = name.split('@').next().filter(|name| !name.is_empty()).unwrap_or(name);
    while let Some(original) = without_clone_suffix(name).filter(|name| !name.is_empty()) {
        name = original;
    }
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return name.into();
    }
    rust(name).or_else(|| cpp(name)).map_or(name.into(), Cow::Owned)
}

fn without_clone_suffix(name: &str) -> Option<&str> {
    let (rest, last) = name.rsplit_once('.')?;
    if PLAIN_CLONES.contains(&last) {
        return Some(rest);
    }
    let (rest, kind) = rest.rsplit_once('.')?;
    let is_number = !last.is_empty() && last.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_number && NUMBERED_CLONES.contains(&kind)).then_some(rest)
}

fn rust(name: &str) -> Option<String> {
    let mut output = Bounded::default();
    write!(output, "{:#}", rustc_demangle::try_demangle(name).ok()?).ok()?;
    Some(output.0)
}

fn cpp(name: &str) -> Option<String> {
    let parsing = cpp_demangle::ParseOptions::default().recursion_limit(MAX_NESTING);
    let printing = cpp_demangle::DemangleOptions::new().no_return_type();
    let symbol = cpp_demangle::Symbol::new_with_options(name, &parsing).ok()?;
    let mut output = Bounded::default();
    symbol.structured_demangle(&mut output, &printing.recursion_limit(MAX_NESTING)).ok()?;
    Some(output.0)
}

#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_DEMANGLED_SIZE {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}
