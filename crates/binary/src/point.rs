//! Probe points, in SystemTap's spelling.

use std::fmt;
use std::str::FromStr;

/// Each holds a glob.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Point {
    /// For `provider:event`.
    Tracepoint(String),
    /// For a name, with a source file after any `@`.
    Function { pattern: String, is_return: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadPoint(String);

impl fmt::Display for BadPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadPoint {}

/// Splits `name("argument").rest`. The quotes are optional, since shells eat them.
fn component(text: &str) -> Option<(&str, Option<&str>, &str)> {
    let (name, rest) = text.split_at(text.find(['(', '.']).unwrap_or(text.len()));
    let (argument, rest) = match (rest.strip_prefix("(\""), rest.strip_prefix('(')) {
        (Some(quoted), _) => quoted.split_once("\")").map(|(inside, rest)| (Some(inside), rest))?,
        (_, Some(bare)) => bare.split_once(')').map(|(inside, rest)| (Some(inside), rest))?,
        _ => (None, rest),
    };
    Some((name, argument, if rest.is_empty() { rest } else { rest.strip_prefix('.')? }))
}

impl FromStr for Point {
    type Err = BadPoint;

    /// A `process` prefix is dropped, since the caller names the file.
    fn from_str(text: &str) -> Result<Self, BadPoint> {
        let mut rest = text.trim();
        if !rest.is_empty() && !rest.contains(['(', ')', '"']) {
            return Ok(Self::Tracepoint(rest.into()));
        }
        loop {
            match component(rest) {
                Some(("process", _, after) | ("library", Some(_), after)) => rest = after,
                Some(("tracepoint", Some(glob), "")) => return Ok(Self::Tracepoint(glob.into())),
                Some(("function", Some(pattern), suffix @ ("" | "call" | "return"))) => {
                    return Ok(Self::Function {
                        pattern: pattern.into(),
                        is_return: suffix == "return",
                    });
                }
                Some((kind, Some(_), _)) if !["tracepoint", "function"].contains(&kind) => {
                    return Err(BadPoint(format!("`{kind}` is not a known kind of point")));
                }
                _ => return Err(BadPoint(format!("`{text}` is not a probe point"))),
            }
        }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tracepoint(name) => write!(f, "tracepoint(\"{name}\")"),
            Self::Function { pattern, is_return } => {
                write!(f, "function(\"{pattern}\"){}", if *is_return { ".return" } else { "" })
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
    }

    #[test]
    fn anything_else_is_refused() {
        for bad in
            ["", "process(\"a\")", "tracepoint(\"a", "tracepoint(a).return", "tracepoint(a)b"]
        {
            assert!(bad.parse::<Point>().unwrap_err().0.ends_with("not a probe point"), "{bad}");
        }
        assert!("process.timer(1)".parse::<Point>().unwrap_err().0.starts_with("`timer` is not"));
    }
}
