//! Turns tracepoints on or off by name.

use tracewright_pattern::Glob;

#[derive(Clone)]
pub struct Rule {
    pub glob: Glob,
    pub is_on: bool,
    /// How the user asked for it, unless it may match nothing.
    pub typed: Option<String>,
    /// It is for USDT marks too.
    pub takes_marks: bool,
}

impl Rule {
    /// As by `-e`, or by `--exclude`.
    pub fn typed(pattern: &str, is_on: bool) -> Self {
        let typed = (is_on || pattern != "*")
            .then(|| format!("{} {pattern}", if is_on { "-e" } else { "--exclude" }));
        Self { glob: pattern.into(), is_on, typed, takes_marks: true }
    }
}
