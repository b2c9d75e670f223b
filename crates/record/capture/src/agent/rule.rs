//! Turns tracepoints on or off by name.

use tracewright_pattern::Glob;

/// Turns the tracepoints whose names match on or off.
#[derive(Clone)]
pub struct Rule {
    /// The pattern for names of the form `provider:event`.
    pub glob: Glob,
    /// Whether matching tracepoints are turned on.
    pub is_on: bool,
    /// The rule as the user wrote it, for a warning if it matches nothing. With `None` there is no
    /// such warning.
    pub typed: Option<String>,
    /// Whether it also applies to USDT marks.
    pub takes_marks: bool,
}

impl Rule {
    /// Makes the rule for `-e PATTERN` if `is_on`, or else for `--exclude PATTERN`.
    pub fn typed(pattern: &str, is_on: bool) -> Self {
        let typed = (is_on || pattern != "*")
            .then(|| format!("{} {pattern}", if is_on { "-e" } else { "--exclude" }));
        Self { glob: pattern.into(), is_on, typed, takes_marks: true }
    }
}
