//! The text inside `function(...)` and `statement(...)`: `NAME@FILE:LINES`.

use crate::BadPoint;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use tracewright_pattern::Glob;

/// Selects functions, or lines in them, by name and source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourcePattern {
    /// A glob for the function's name.
    pub function: String,
    /// A glob for the source file, or `None` for any file.
    pub file: Option<String>,
    /// The lines, or `None` if the pattern names none.
    pub lines: Option<Lines>,
}

/// The lines that a [`SourcePattern`] selects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lines {
    /// Every line, written `:*`.
    All,
    /// Lines of the file, written `:10`, `:10-20` or `:10,12`.
    Absolute(Vec<RangeInclusive<u32>>),
    /// Lines counted from the one that declares the function, written `+3`.
    Relative(Vec<RangeInclusive<u32>>),
}

impl Lines {
    /// How far `lines` are from the nearest wanted one, in a function declared at `declared`.
    pub(crate) fn distance(&self, lines: RangeInclusive<u32>, declared: Option<u32>) -> u32 {
        let (ranges, base) = match (self, declared) {
            (Self::All, _) => return 0,
            (Self::Absolute(ranges), _) => (ranges, 0),
            (Self::Relative(ranges), Some(declared)) => (ranges, declared),
            (Self::Relative(_), None) => return u32::MAX,
        };
        let gap = |wanted: &RangeInclusive<u32>| {
            let [first, last] = [wanted.start(), wanted.end()].map(|it| it.saturating_add(base));
            first.saturating_sub(*lines.end()).max(lines.start().saturating_sub(last))
        };
        ranges.iter().map(gap).min().unwrap_or(u32::MAX)
    }
}

/// Matches a whole path, or any tail of it after a slash.
pub(crate) struct FileGlob(Option<Glob>);

impl FileGlob {
    pub fn matches(&self, path: Option<&str>) -> bool {
        let Some(glob) = &self.0 else { return true };
        path.is_some_and(|path| glob.matches_source_file(path))
    }
}

impl SourcePattern {
    /// Makes a pattern for a function in any file.
    pub fn named(function: impl Into<String>) -> Self {
        Self { function: function.into(), file: None, lines: None }
    }

    /// The same pattern for functions in any namespace, to try when none has the whole name. It is
    /// `None` if the pattern already starts with `*`.
    pub fn in_any_namespace(&self) -> Option<Self> {
        let function = Glob::from(&*self.function).in_any_namespace()?.to_string();
        Some(Self { function, ..self.clone() })
    }

    pub(crate) fn file_glob(&self) -> FileGlob {
        FileGlob(self.file.as_deref().map(|file| file.trim_start_matches("./").into()))
    }
}

fn ranges(text: &str) -> Option<Vec<RangeInclusive<u32>>> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|it| !it.is_empty())
    };
    text.split(',').map(range).collect()
}

impl FromStr for SourcePattern {
    type Err = BadPoint;

    fn from_str(text: &str) -> Result<Self, BadPoint> {
        let bad = |fault: &str| Err(BadPoint(format!("`{text}` {fault}")));
        let (function, source) = text.split_once('@').unzip();
        let function = function.unwrap_or(text);
        if function.is_empty() {
            return bad("names no function; `*` stands for any");
        }
        let Some(source) = source else {
            return match text.rsplit_once(':').and_then(|(_, lines)| ranges(lines)) {
                Some(_) => bad("has a line, so it needs the form `FUNCTION@FILE:LINE`"),
                None => Ok(Self::named(function)),
            };
        };
        let relative = source.rsplit_once('+').and_then(|(file, it)| Some((file, ranges(it)?)));
        let (file, lines) = match (source.rsplit_once(':'), relative) {
            (Some((file, "*")), _) => (file, Some(Lines::All)),
            (Some((file, lines)), _) => match ranges(lines) {
                Some(ranges) => (file, Some(Lines::Absolute(ranges))),
                None => return bad("needs lines such as `:12`, `:10-20`, `:10,12` or `:*`"),
            },
            (None, Some((file, ranges))) => (file, Some(Lines::Relative(ranges))),
            (None, None) => (source, None),
        };
        if file.is_empty() {
            return bad("names no file after `@`; `*` stands for any");
        }
        Ok(Self { function: function.into(), file: Some(file.into()), lines })
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, ranges) = match self {
            Self::All => return f.write_str(":*"),
            Self::Absolute(ranges) => (':', ranges),
            Self::Relative(ranges) => ('+', ranges),
        };
        let spelt = |range: &RangeInclusive<u32>| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        write!(f, "{sign}{}", Vec::from_iter(ranges.iter().map(spelt)).join(","))
    }
}

impl fmt::Display for SourcePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.function)?;
        match (&self.file, &self.lines) {
            (file, Some(lines)) => write!(f, "@{}{lines}", file.as_deref().unwrap_or("*")),
            (Some(file), None) => write!(f, "@{file}"),
            (None, None) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_files_may_hold_colons_and_pluses() {
        let pattern: SourcePattern = "a::operator+@c++/a.c+3".parse().unwrap();
        assert_eq!(
            (&*pattern.function, pattern.file.as_deref()),
            ("a::operator+", Some("c++/a.c"))
        );
        assert_eq!(pattern.lines, Some(Lines::Relative(vec![3..=3])));
        assert_eq!("a::b".parse(), Ok(SourcePattern::named("a::b")));
        assert_eq!("f@a.c++".parse::<SourcePattern>().unwrap().lines, None);
    }

    #[test]
    fn malformed_patterns_are_refused() {
        for bad in ["", "@a.c", "f@", "f@:3", "a.c:12", "f@a.c:", "f@a.c:9-3", "f@a.c:x"] {
            assert!(bad.parse::<SourcePattern>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_file_matches_by_whole_components() {
        let matches = |file: &str| {
            let pattern: SourcePattern = format!("f@{file}").parse().unwrap();
            pattern.file_glob().matches(Some("/src/lib/data.c"))
        };
        assert!(["data.c", "./data.c", "lib/*.c", "/src/lib/data.c"].into_iter().all(matches));
        assert!(!["a.c", "src/data.c", "/lib/data.c"].into_iter().any(matches));
    }
}
