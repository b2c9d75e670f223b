//! `--locks` and `--off-cpu`.

mod hazards;
mod holders;
mod off_cpu;
mod real_programs;

use crate::lab::{Lab, Report, number, strings};
use serde_json::Value;

fn build(name: &str, flags: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!("gcc -O2 -g -pthread {flags} $PROGRAMS/locks/{name}.c -o {name}"));
    lab
}

/// Gives the program's output, and the table of locks.
#[track_caller]
fn record(lab: &Lab, command: &str) -> (String, Report) {
    let output = lab.sh(&format!("tracewright record --locks -- {command}")).stdout;
    let report = lab.report("--view locks");
    assert!(report.health["lost"] == 0 && report.health["ended_cleanly"] == true, "{report:#?}");
    (output, report)
}

fn has(stack: &Value, function: &str) -> bool {
    strings(stack).iter().any(|name| name.contains(function))
}

/// The wait at those of a row's `waiters` or `holders` that go through such a function.
fn through(stacks: &Value, function: &str) -> u64 {
    let matching = stacks.as_array().unwrap().iter().filter(|it| has(&it["stack"], function));
    matching.map(|it| number(&it["wait_ns"])).sum()
}

/// A sleep lasts at least as long as it was asked to, but may have begun before a wait for it.
#[track_caller]
fn assert_most_of_ms(nanoseconds: u64, asked: u64) {
    assert!(nanoseconds >= asked * 500_000, "{nanoseconds} ns is not most of {asked} ms");
}
