//! One reason why something would not be seen.

use serde::Serialize;
use tracewright_binary::Error;

#[derive(Serialize)]
pub struct Finding {
    /// A short, stable name for the problem, which the JSON output has.
    pub kind: &'static str,
    pub affects: Affects,
    pub message: String,
    pub advice: String,
}

/// Which tracer loses data because of the problem.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Affects {
    /// Only LTTng does, since Tracewright repairs the problem while it records.
    Lttng,
    Tracewright,
    Both,
}

impl Finding {
    pub fn new(
        kind: &'static str,
        affects: Affects,
        message: impl Into<String>,
        advice: impl Into<String>,
    ) -> Self {
        Self { kind, affects, message: message.into(), advice: advice.into() }
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        Self::new("unreadable", Affects::Both, error.to_string(), "rebuild or reinstall the file")
    }
}

/// Lists the first few names, as in "`a`, `b`, `c` and 4 more".
pub fn abbreviated_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 3;
    let mut names: Vec<_> = names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    if names.len() > SHOWN + 1 {
        let more = names.drain(SHOWN..).count();
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_abbreviated_only_where_that_saves_two_names() {
        assert_eq!(abbreviated_list(["a"]), "`a`");
        assert_eq!(abbreviated_list(["a", "b", "c", "d"]), "`a`, `b`, `c` and `d`");
        assert_eq!(abbreviated_list(["a", "b", "c", "d", "e"]), "`a`, `b`, `c` and 2 more");
    }
}
