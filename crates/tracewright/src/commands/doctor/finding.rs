//! One reason why something would not be seen.

use serde::Serialize;
use tracewright_binary::Error;

#[derive(Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub affects: Affects,
    pub message: String,
    pub advice: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Affects {
    /// We repair it while recording.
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

/// As in "`a`, `b`, `c` and 4 more".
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
