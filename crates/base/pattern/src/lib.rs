//! Matches the patterns that users type against functions, modules and source files.
//!
//! Start with [`Glob`]. A [`Target`] pairs a pattern for modules with one for functions, and
//! [`nearest`] suggests names when a pattern matches nothing.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod function;
mod target;

pub use function::{SHARED_CODE, parameter_count, plain_name, without_parameters, without_remarks};
pub use target::{ModulePattern, Target};

use std::fmt;
use std::path::Path;
use wildmatch::WildMatch;

/// A pattern in which `*` stands for any text and `?` for one character. Brackets have no special
/// meaning, since C++ names contain them.
#[derive(Clone, Debug)]
pub struct Glob {
    pattern: WildMatch,
    /// The pattern's longest word. Any name that matches contains it, so most names are rejected
    /// before their shorter spellings are worked out.
    word: String,
}

impl From<&str> for Glob {
    fn from(pattern: &str) -> Self {
        let words = pattern.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let word = words.max_by_key(|word| word.len()).unwrap_or_default().into();
        Self { pattern: WildMatch::new(pattern), word }
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pattern.fmt(f)
    }
}

impl Glob {
    /// Whether the pattern matches all of `text`.
    pub fn matches(&self, text: &str) -> bool {
        self.pattern.matches(text)
    }

    /// Whether the pattern matches a function's name, either in full or without its parameters,
    /// template arguments, ABI tags or trait.
    pub fn matches_function(&self, name: &str) -> bool {
        name.contains(&self.word) && function::any_spelling(name, |it| self.matches(it))
    }

    /// The pattern `*::PATTERN`, which matches in any namespace or class. It is `None` if this
    /// pattern already starts with `*`.
    pub fn in_any_namespace(&self) -> Option<Self> {
        let typed = self.to_string();
        (!typed.starts_with('*')).then(|| format!("*::{typed}").as_str().into())
    }

    /// Chooses the pattern to search `functions` with: this one if it matches any of them, and
    /// otherwise the one that matches in any namespace.
    pub fn among<'a>(&self, mut functions: impl Iterator<Item = &'a str>) -> Self {
        let wider = self.in_any_namespace();
        wider.filter(|_| !functions.any(|it| self.matches_function(it))).unwrap_or(self.clone())
    }

    /// Whether the pattern matches a source file's whole path, or any part that follows a slash.
    pub fn matches_source_file(&self, path: &str) -> bool {
        self.matches(path) || path.match_indices('/').any(|(at, _)| self.matches(&path[at + 1..]))
    }

    /// Whether the pattern matches a module. For `libz.so.1.2` it may match the file's name,
    /// `libz.so.1` or `libz.so`. A pattern with a slash may also match the whole path.
    pub fn matches_module(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
        let shorter = name.match_indices('.').map(|(end, _)| &name[..end]);
        shorter.filter(|shorter| shorter.contains(".so")).any(|shorter| self.matches(shorter))
            || self.matches(&name)
            || (self.to_string().contains('/') && self.matches(&path.to_string_lossy()))
    }
}

/// Suggests up to three of `names` that the user may have meant by `typed`, likeliest first.
pub fn nearest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = typed.trim_matches('*').to_lowercase();
    let score = |name: &str| {
        let name = name.to_lowercase();
        let likeness = strsim::normalized_damerau_levenshtein(&typed, &name);
        if name.contains(&typed) { 0.6 + 0.4 * likeness } else { likeness }
    };
    let mut scored: Vec<_> = names.map(|name| (score(name), name)).collect();
    scored.retain(|(score, _)| *score >= 0.6);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_file_matches_by_whole_trailing_components() {
        let patterns = ["/src/shop/cart.c", "shop/cart.c", "cart.c", "*.c", "art.c", "shop"];
        let matched = patterns.map(|it| Glob::from(it).matches_source_file("/src/shop/cart.c"));
        assert_eq!(matched, [true, true, true, true, false, false]);
    }

    #[test]
    fn a_misspelt_name_suggests_only_similar_ones() {
        let names = ["main", "deflate", "inflate", "inflate"];
        assert_eq!(nearest("Inflat*", names.into_iter()), ["inflate"]);
        assert!(nearest("zzz", names.into_iter()).is_empty());
    }

    #[test]
    fn at_most_three_names_are_suggested_and_the_closest_comes_first() {
        let names = ["read_all", "readv", "pread", "read", "read_to_end"];
        assert_eq!(nearest("read", names.into_iter()), ["read", "pread", "readv"]);
    }

    #[test]
    fn a_library_matches_without_its_version() {
        let path = Path::new("/usr/lib/libz.so.1.2.13");
        let patterns = ["libz.so", "libz.so.1", "libz*", "/usr/*", "libz", "libz.so.2", "*usr*"];
        let matched = patterns.map(|pattern| Glob::from(pattern).matches_module(path));
        assert_eq!(matched, [true, true, true, true, false, false, false]);
    }

    #[test]
    fn a_function_matches_without_its_parameters() {
        let name = "(anonymous namespace)::Table::operator[](int) const";
        assert!(Glob::from("*::operator[]").matches_function(name));
        assert!(!Glob::from("*::Table").matches_function(name));
    }

    #[test]
    fn a_name_selects_a_function_and_not_what_is_nested_in_it() {
        let names = ["handle()", "handle<int>(int)", "handle()::{lambda()#1}::operator()() const"];
        assert_eq!(names.map(|it| Glob::from("handle").matches_function(it)), [true, true, false]);
    }

    #[test]
    fn other_namespaces_are_searched_only_if_nothing_has_the_whole_name() {
        let method = "app::Index::touch(int)";
        let selects = |typed: &str, others: &[&str]| {
            Glob::from(typed).among(others.iter().copied()).matches_function(method)
        };
        assert!(selects("touch", &[]) && selects("Index::touch", &["touch"]));
        assert!(!selects("touch", &["touch"]) && !selects("dex::touch", &[]));
    }
}
