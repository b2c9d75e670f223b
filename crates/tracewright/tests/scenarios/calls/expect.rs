//! Builds and records the programs of `tests/programs/calls`.

use crate::lab::{Lab, Report, number};
use std::collections::BTreeMap;

pub const MODES: [&str; 2] = ["--count", "--calls"];
pub const LIBRARY: &str = "$CC -shared -fPIC -Wl,-soname,libdemo.so $HERE/demo.c -o libdemo.so
    $CC $HERE/main.c -ldemo -o library -Wl,-z,lazy";
pub const DEMO_COUNTS: &str = "demo_a 30000, demo_b 10000, inner 90000";

/// Runs shell lines in a new lab. There `$CC` optimises, and finds the libraries that it has built.
#[track_caller]
pub fn build(script: &str) -> Lab {
    let lab = Lab::new();
    let prelude =
        "HERE=$PROGRAMS/calls; FLAGS=\"-O2 -g -fwrapv -L. -Wl,-rpath,$PWD\"; CC=\"gcc $FLAGS\"";
    lab.sh(&format!("{prelude}\n{script}"));
    lab
}

/// Checks that the command does the same when it is recorded, and that nothing is lost.
#[track_caller]
pub fn record(lab: &Lab, flags: &str, command: &str) -> Report {
    let plain = lab.try_sh(&format!("{command} | cat"));
    let traced =
        lab.try_sh(&format!("timeout -k 5 200 tracewright record -q {flags} -- {command}"));
    assert_eq!(
        (traced.status, &traced.stdout),
        (plain.status, &plain.stdout),
        "{flags} {command}: {}",
        traced.stderr
    );
    assert!(plain.status == 0 || command.contains("kill"), "{command}: {plain:?}");
    let report = lab.report("--view flat");
    assert!(
        report.health["lost"] == 0 && report.health["ended_cleanly"] == true,
        "{:#}",
        report.health
    );
    report
}

fn listed(counts: BTreeMap<String, u64>) -> String {
    counts.iter().map(|(name, count)| format!("{name} {count}")).collect::<Vec<_>>().join(", ")
}

pub fn calls_by_name(report: &Report) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for row in report.rows.iter().filter(|row| !row["calls"].is_null()) {
        *counts.entry(row["function"].as_str().unwrap().into()).or_default() +=
            number(&row["calls"]);
    }
    counts
}

/// As in `demo_a 3, demo_b 1`.
pub fn counts(report: &Report) -> String {
    listed(calls_by_name(report))
}

/// As in `demo_b>demo_a 2, main>demo_b 1`.
pub fn pairs(lab: &Lab, arguments: &str) -> String {
    let rows = lab.report(&format!("--view pairs {arguments}")).rows;
    let name = |name: &serde_json::Value| name.as_str().unwrap_or("?").to_owned();
    let pair = |row: &serde_json::Value| {
        (name(&row["caller"]) + ">" + &name(&row["callee"]), number(&row["calls"]))
    };
    listed(rows.iter().map(pair).collect())
}

/// The functions in one of the health report's lists, each with its reason.
pub fn remarks(report: &Report, list: &str) -> BTreeMap<String, String> {
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let all = report.health["functions"][list].as_array().unwrap().iter();
    all.map(|it| (text(&it["function"]), text(&it["reason"]))).collect()
}
