//! Wakers, the critical path, and latency as a check.

mod latency;
mod paths;
mod wakers;

use crate::lab::{Lab, Report, number, strings};
use serde_json::Value;

/// With `tests/programs/critical/NAME.c` built as `NAME`.
pub fn lab_with(name: &str) -> Lab {
    let lab = Lab::new();
    build(&lab, name);
    lab
}

pub fn build(lab: &Lab, name: &str) {
    lab.sh(&format!("gcc -O2 -g -pthread $PROGRAMS/critical/{name}.c -o {name}"));
}

/// Whether a row's or a record's stack under this key has a function whose name has `part`.
pub fn passes(row: &Value, key: &str, part: &str) -> bool {
    strings(&row[key]).iter().any(|name| name.contains(part))
}

/// The time of the path's rows that pass a test.
pub fn time_where(path: &Report, is_counted: impl Fn(&Value) -> bool) -> u64 {
    path.rows.iter().filter(|row| is_counted(row)).map(|row| number(&row["ns"])).sum()
}

/// The path's time in a function, or in its callees.
pub fn time_in(path: &Report, function: &str) -> u64 {
    time_where(path, |row| passes(row, "stack", function))
}
