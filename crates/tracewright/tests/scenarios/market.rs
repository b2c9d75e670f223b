//! A program with every kind of record, for the page and the exports.

use crate::lab::{Lab, number};
use serde_json::Value;

pub const SOURCES: &str =
    "--cpu --off-cpu --locks -e 'market:*' --calls market:reserve_stock --args";

/// With `tests/programs/page/NAME.c` built as `NAME`.
pub fn built(name: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!("tracewright header >tracewright.h; gcc -O2 -g -I. -pthread $PROGRAMS/page/{name}.c -o {name} -lm"));
    lab
}

/// Of 60 orders.
pub fn recorded() -> Lab {
    let lab = built("market");
    lab.sh(&format!("tracewright record --label service=market {SOURCES} ./market"));
    lab
}

pub fn sum(rows: &[Value], key: &str) -> u64 {
    rows.iter().map(|row| number(&row[key])).sum()
}
