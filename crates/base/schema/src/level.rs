//! Log levels, numbered as LTTng and syslog number them: lower is more severe.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// A log level, from 0 (`emerg`) to 14 (`debug`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Level(pub u8);

impl Level {
    /// The least severe level.
    pub const DEBUG: Self = Self(14);
}

const NAMES: [&str; 15] = [
    "emerg",
    "alert",
    "crit",
    "error",
    "warning",
    "notice",
    "info",
    "debug_system",
    "debug_program",
    "debug_process",
    "debug_module",
    "debug_unit",
    "debug_function",
    "debug_line",
    "debug",
];

impl FromStr for Level {
    type Err = String;

    /// Takes a number or a name in any case, with or without LTTng's `TRACE_`.
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let name = match lower.trim_start_matches("trace_") {
            "err" => "error",
            "warn" => "warning",
            "trace" => "debug",
            name => name,
        };
        let number = NAMES.iter().position(|known| *known == name).or_else(|| name.parse().ok());
        let number = number.filter(|&number| number < NAMES.len());
        number.map(|number| Self(number as u8)).ok_or_else(|| {
            format!("give {}, debug, or a number from 0 to 14", NAMES[..=6].join(", "))
        })
    }
}

impl Level {
    /// The level's name in lower case. Numbers above 14 are called `debug`.
    pub fn name(self) -> &'static str {
        NAMES[usize::from(self.0).min(NAMES.len() - 1)]
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_is_read_from_a_number_a_name_or_an_alias() {
        for (text, number) in [("0", 0), ("Info", 6), ("TRACE_ERR", 3), ("warn", 4), ("trace", 14)]
        {
            assert_eq!(text.parse::<Level>().map(|level| level.0), Ok(number), "{text}");
        }
        assert!(["15", "loud", ""].iter().all(|text| text.parse::<Level>().is_err()));
    }
}
