//! `record --heap` and `--heap-every`.

mod figures;
#[cfg(target_arch = "x86_64")]
mod long_tier;
mod over_time;
mod sampled;
#[cfg(target_arch = "x86_64")]
mod services;
mod unseen;

use crate::lab::{Lab, Report, number};

pub const MIB: u64 = 1 << 20;

/// With `tests/programs/heap/NAME.c` built as `NAME`.
pub fn with(name: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!("gcc -O2 -g -fno-builtin -pthread $PROGRAMS/heap/{name}.c -o {name}"));
    lab
}

/// A recording of `phases`, which has taken these steps.
pub fn phases(steps: &str) -> Lab {
    let lab = with("phases");
    lab.sh(&format!("printf '%s\\n' {steps} | tracewright record --heap ./phases"));
    lab
}

/// The sum of one figure over the rows of one function. A compiler's suffix is not part of its name.
pub fn total(report: &Report, function: &str, key: &str) -> u64 {
    let is_its = |name: &str| name.split('.').next() == Some(function);
    let rows = report.rows.iter().filter(|row| row["function"].as_str().is_some_and(is_its));
    rows.map(|row| number(&row[key])).sum()
}

/// The time of the first allocation of that size, as a flag's value.
pub fn time_of(lab: &Lab, size: u64, later_by: i64) -> String {
    let records = lab.records("alloc", "");
    let record = records.iter().find(|it| it["size"] == size).unwrap();
    format!("{}ns", number(&record["time"]) as i64 + later_by)
}
