//! Log levels, numbered as LTTng and syslog number them: lower is more severe.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Level(pub u8);

impl Level {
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
    pub fn name(self) -> &'static str {
        NAMES[usize::from(self.0).min(NAMES.len() - 1)]
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
