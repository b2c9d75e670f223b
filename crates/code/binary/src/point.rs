//! Probe points, in SystemTap's spelling.

use crate::SourcePattern;
use std::fmt;
use std::str::FromStr;

/// A probe point without its `process` or `library` prefix. Every name in it is a glob.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Point {
    /// `tracepoint("PROVIDER:EVENT")`.
    Tracepoint(String),
    /// `function("NAME")`, with any suffix.
    Function {
        /// The functions to probe.
        source: SourcePattern,
        /// Where in them to probe.
        part: Part,
    },
    /// `statement("FUNCTION@FILE:LINE")`.
    Statement(SourcePattern),
    /// `statement(ADDRESS)`, at an ELF address.
    StatementAt(u64),
    /// `mark("NAME")`, a USDT probe.
    Mark {
        /// The provider, or `None` for any.
        provider: Option<String>,
        /// The probe's name.
        name: String,
    },
    /// `plt("NAME")`: the calls that a module makes through its PLT.
    Plt {
        /// The name of the imported function.
        name: String,
        /// Whether the probe is at the return, and not at the call.
        is_return: bool,
    },
}

/// The suffix of a `function` point, which says where the probe goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// No suffix: the function's entry, and those of its inlined copies.
    Any,
    /// `.call`: the entry of the out-of-line function alone.
    Call,
    /// `.inline`: the entries of the inlined copies alone.
    Inline,
    /// `.return`: the return from the out-of-line function.
    Return,
}

/// What is in the brackets of one component of a probe point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument<'a> {
    /// A string, without its quotes.
    Text(&'a str),
    /// A decimal or hexadecimal number.
    Number(u64),
}

/// The error for text that is not a probe point. It says which form was expected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadPoint(pub(crate) String);

impl fmt::Display for BadPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadPoint {}

type Component<'a> = (&'a str, Option<Argument<'a>>);

impl Point {
    /// The same point for functions in any namespace, to try when none has the whole name. It is
    /// `None` if the point names no function, or already starts with `*`.
    pub fn in_any_namespace(&self) -> Option<Self> {
        match self {
            Self::Function { source, part } => {
                Some(Self::Function { source: source.in_any_namespace()?, part: *part })
            }
            Self::Statement(source) => source.in_any_namespace().map(Self::Statement),
            _ => None,
        }
    }

    /// Parses the components that follow the `process` or `library` prefix.
    pub fn from_components(components: &[(&str, Option<Argument>)]) -> Result<Point, BadPoint> {
        use Argument::{Number, Text};
        let malformed = || malformed_point(components);
        Ok(match *components {
            [("tracepoint", Some(Text(glob)))] => Self::Tracepoint(glob.into()),
            [("function", Some(Text(source))), ref suffix @ ..] => {
                let part = match suffix {
                    [] => Part::Any,
                    [("call", None)] => Part::Call,
                    [("inline", None)] => Part::Inline,
                    [("return", None)] => Part::Return,
                    _ => return Err(malformed()),
                };
                Self::Function { source: source.parse()?, part }
            }
            [("statement", Some(Text(source)))] => Self::Statement(source.parse()?),
            [("statement", Some(Number(address)))] => Self::StatementAt(address),
            [("mark", Some(Text(name)))] => Self::Mark { provider: None, name: name.into() },
            [("provider", Some(Text(provider))), ("mark", Some(Text(name)))] => {
                Self::Mark { provider: Some(provider.into()), name: name.into() }
            }
            [("plt", name), ref suffix @ ..] if matches!(suffix, [] | [("return", None)]) => {
                let Text(name) = name.unwrap_or(Text("*")) else { return Err(malformed()) };
                Self::Plt { name: name.into(), is_return: !suffix.is_empty() }
            }
            _ => return Err(malformed()),
        })
    }
}

fn malformed_point(components: &[Component]) -> BadPoint {
    let forms = match components.first().map(|(kind, _)| *kind) {
        None => return BadPoint("a prefix alone is not a probe point".into()),
        Some("tracepoint") => r#"tracepoint("PROVIDER:EVENT")"#,
        Some("function") => r#"function("NAME"), alone or with .call, .inline or .return"#,
        Some("statement") => r#"statement("FUNCTION@FILE:LINE") or statement(ADDRESS)"#,
        Some("mark" | "provider") => r#"mark("NAME") or provider("NAME").mark("NAME")"#,
        Some("plt") => r#"plt or plt("NAME"), alone or with .return"#,
        Some(kind) => return BadPoint(format!("`{kind}` is not a known kind of point")),
    };
    let spelt = |(name, argument): &Component| match argument {
        None => name.to_string(),
        Some(Argument::Text(text)) => format!("{name}(\"{text}\")"),
        Some(Argument::Number(number)) => format!("{name}({number:#x})"),
    };
    let text = Vec::from_iter(components.iter().map(spelt)).join(".");
    BadPoint(format!("`{text}` is not a probe point: the form is {forms}"))
}

/// Splits `name("argument").rest`. The quotes are optional, since shells eat them.
fn component(text: &str) -> Option<(Component<'_>, &str)> {
    let (name, rest) = text.split_at(text.find(['(', '.']).unwrap_or(text.len()));
    let (argument, rest) = if let Some(quoted) = rest.strip_prefix("(\"") {
        quoted.split_once("\")").map(|(inside, rest)| (Some(Argument::Text(inside)), rest))?
    } else if let Some(bare) = rest.strip_prefix('(') {
        let (inside, rest) = bare.split_once(')')?;
        let hex = inside.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16));
        let number = hex.unwrap_or_else(|| inside.parse());
        (Some(number.map_or(Argument::Text(inside), Argument::Number)), rest)
    } else {
        (None, rest)
    };
    Some(((name, argument), if rest.is_empty() { rest } else { rest.strip_prefix('.')? }))
}

impl FromStr for Point {
    type Err = BadPoint;

    /// A prefix is dropped, since the caller names the file.
    fn from_str(text: &str) -> Result<Self, BadPoint> {
        let mut rest = text.trim();
        let is_plt = matches!(rest.trim_start_matches("process."), "plt" | "plt.return");
        if !rest.is_empty() && !rest.contains(['(', ')', '"']) && !is_plt {
            return Ok(Self::Tracepoint(rest.into()));
        }
        let mut components = Vec::new();
        while components.is_empty() || !rest.is_empty() {
            let next = component(rest).filter(|((name, _), _)| !name.is_empty());
            let (next, after) =
                next.ok_or_else(|| BadPoint(format!("`{text}` is not a probe point")))?;
            components.push(next);
            rest = after;
        }
        if let [("kernel", None), ("statement", Some(_)), ("absolute", None)] = components[..] {
            components.pop();
        }
        let is_prefix = |it: &&Component| {
            matches!(it, ("process", _) | ("library" | "module", Some(_)) | ("kernel", None))
        };
        Self::from_components(&components[components.iter().take_while(is_prefix).count()..])
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tracepoint(name) => write!(f, "tracepoint(\"{name}\")"),
            Self::Function { source, part } => {
                let suffix = match part {
                    Part::Any => "",
                    Part::Call => ".call",
                    Part::Inline => ".inline",
                    Part::Return => ".return",
                };
                write!(f, "function(\"{source}\"){suffix}")
            }
            Self::Statement(source) => write!(f, "statement(\"{source}\")"),
            Self::StatementAt(address) => write!(f, "statement({address:#x})"),
            Self::Mark { provider: None, name } => write!(f, "mark(\"{name}\")"),
            Self::Mark { provider: Some(provider), name } => {
                write!(f, "provider(\"{provider}\").mark(\"{name}\")")
            }
            Self::Plt { name, is_return } => {
                write!(f, "plt(\"{name}\"){}", if *is_return { ".return" } else { "" })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_point() {
        for spelling in [
            "shop:*",
            "tracepoint(shop:*)",
            r#"tracepoint("shop:*")"#,
            r#"process.tracepoint("shop:*")"#,
            r#"process("./a (1).out").tracepoint("shop:*")"#,
            r#"process.library("libz.so*").tracepoint("shop:*")"#,
        ] {
            assert_eq!(spelling.parse(), Ok(Point::Tracepoint("shop:*".into())), "{spelling}");
        }
        assert_eq!("process.plt".parse(), Ok(Point::Plt { name: "*".into(), is_return: false }));
    }

    #[test]
    fn points_are_shown_as_they_are_written() {
        for spelling in [
            r#"function("ns::f(int)").call"#,
            r#"function("f@a.c").inline"#,
            r#"function("*@a.c:12").return"#,
            r#"statement("f@a.c:10-20,22")"#,
            r#"statement("f@*:*")"#,
            r#"statement("f@a.c+3")"#,
            "statement(0x1234)",
            r#"mark("m")"#,
            r#"provider("p").mark("m")"#,
            r#"plt("f").return"#,
        ] {
            assert_eq!(spelling.parse::<Point>().unwrap().to_string(), spelling);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for bad in [
            "",
            "process(\"a\")",
            "tracepoint(\"a",
            "tracepoint(a).return",
            "tracepoint(a)b",
            "function(f).inline.return",
            "provider(p)",
            "plt(3)",
        ] {
            assert!(bad.parse::<Point>().unwrap_err().0.contains("not a probe point"), "{bad}");
        }
        assert!("process.timer(1)".parse::<Point>().unwrap_err().0.starts_with("`timer` is not"));
    }
}
