//! The patterns that users type, and what they may have meant.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod target;

pub use target::{ModulePattern, Target};

use std::fmt;
use std::path::Path;
use wildmatch::WildMatch;

/// `*` stands for any text and `?` for one character. Brackets are plain, as C++ names hold them.
#[derive(Clone, Debug)]
pub struct Glob(WildMatch);

impl From<&str> for Glob {
    fn from(pattern: &str) -> Self {
        Self(WildMatch::new(pattern))
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Glob {
    pub fn matches(&self, text: &str) -> bool {
        self.0.matches(text)
    }

    /// A C++ function also goes by its name without parameters.
    pub fn matches_function(&self, name: &str) -> bool {
        let mut before_parameters = name.match_indices('(').map(|(end, _)| &name[..end]);
        self.matches(name) || before_parameters.any(|bare| !bare.is_empty() && self.matches(bare))
    }

    /// `libz.so.1.2` goes by its path, its name, `libz.so.1` and `libz.so`.
    pub fn matches_module(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
        let shorter = name.match_indices('.').map(|(end, _)| &name[..end]);
        shorter.filter(|shorter| shorter.contains(".so")).any(|shorter| self.matches(shorter))
            || self.matches(&name)
            || (self.to_string().contains('/') && self.matches(&path.to_string_lossy()))
    }
}

/// Up to three names that `typed` may have been meant for, likeliest first.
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
}
