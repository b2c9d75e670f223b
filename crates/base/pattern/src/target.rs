//! `MODULE:FUNCTION`, as `--count` and `--calls` take it.

use crate::Glob;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

/// A choice of functions, by module and by name. It displays as the user typed it.
#[derive(Clone, Debug)]
pub struct Target {
    typed: String,
    /// The modules to search. `None` means all of them.
    pub module: Option<ModulePattern>,
    /// The functions to choose. `None` means all of them.
    pub function: Option<Glob>,
}

/// A pattern for modules: a glob, or the path of a file, whose symbolic links are resolved.
#[derive(Clone, Debug)]
pub struct ModulePattern(Glob);

impl From<&str> for ModulePattern {
    fn from(typed: &str) -> Self {
        let real = typed.contains('/').then(|| Path::new(typed).canonicalize().ok()).flatten();
        Self(real.as_deref().and_then(Path::to_str).unwrap_or(typed).into())
    }
}

impl ModulePattern {
    /// Whether the pattern matches any of a module's paths, which are its own and those of the
    /// links that lead to it.
    pub fn matches(&self, paths: &[impl AsRef<Path>]) -> bool {
        paths.iter().any(|path| self.0.matches_module(path.as_ref()))
    }
}

impl fmt::Display for ModulePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Target {
    /// Makes a target from its parts. It displays as the function's pattern alone.
    pub fn new(module: Option<ModulePattern>, function: &Glob) -> Self {
        let typed = function.to_string();
        Self { module, function: (typed != "*").then(|| function.clone()), typed }
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let typed = typed.trim();
        let is_lone =
            |&at: &usize| !typed[..at].ends_with(':') && !typed[at + 1..].starts_with(':');
        // A colon in brackets belongs to a C++ name, as in `name[abi:cxx11]`. A colon after `@`
        // comes before a line number.
        let is_path = ["/", "./", "../"].iter().any(|it| typed.starts_with(it));
        let before_file = typed.split('@').next().filter(|_| !is_path).unwrap_or(typed);
        let mut colons = before_file.match_indices(':').map(|(at, _)| at);
        let colon = colons.find(is_lone).filter(|&at| !typed[..at].ends_with("[abi"));
        let is_module = is_path || before_file.contains(".so");
        let (module, function) = match colon {
            Some(at) => (typed[..at].trim_end(), typed[at + 1..].trim_start()),
            None if is_module => (typed, "*"),
            None => ("*", typed),
        };
        if module.is_empty() || function.is_empty() {
            return Err(
                "give MODULE:FUNCTION, or one of them, as in `libz.so`, `inflate` or `sort:*`",
            );
        }
        let module = (module != "*").then(|| module.into());
        let function = (function != "*").then(|| function.into());
        Ok(Self { typed: typed.into(), module, function })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_colon_separates() {
        for (typed, module, function) in [
            ("libz.so", "libz.so", "*"),
            ("/no/such", "/no/such", "*"),
            ("./absent:f", "./absent", "f"),
            (" sort:* ", "sort", "*"),
            ("shop::order", "*", "shop::order"),
            ("lib*.so:shop::*", "lib*.so", "shop::*"),
            ("step@a.socket.c:12", "*", "step@a.socket.c:12"),
            ("app:step@a.c", "app", "step@a.c"),
            ("name[abi:cxx11]", "*", "name[abi:cxx11]"),
        ] {
            let target: Target = typed.parse().unwrap();
            let or_any = |text: Option<String>| text.unwrap_or("*".into());
            assert_eq!(or_any(target.module.map(|it| it.to_string())), module);
            assert_eq!(or_any(target.function.map(|it| it.to_string())), function);
        }
        assert!(["", ":f", "libz.so:"].iter().all(|typed| typed.parse::<Target>().is_err()));
    }
}
