//! Ranges of time, mappings, early ends and comparisons.

use super::{MIB, phases, time_of, total, with};
use crate::lab::number;

#[test]
fn what_grew_between_two_times_and_was_never_freed() {
    let lab = phases("early wait cache leak wait fill wait drop");
    let range = format!(
        "--since {} --until {}",
        time_of(&lab, 20_000, -50_000_000),
        time_of(&lab, 300_000, 50_000_000)
    );
    let report = lab.report(&format!("{range} --weight leaked"));
    let figures =
        |key| ["early", "cache", "leak", "fill"].map(|function| total(&report, function, key));
    assert_eq!(figures("leaked"), [0, 0, 300_000, 0]);
    assert_eq!(figures("live"), [0, 20_000, 300_000, 0]);
    assert_eq!(figures("peak"), [1000, 20_000, 300_000, 0]);
    let text = lab.sh(&format!("tracewright report {range} --weight leaked")).stdout;
    assert!(text.contains("Never freed: 293 KiB in 1 block"), "{text}");
}

#[test]
fn own_mappings_stand_apart_and_explain_the_resident_size() {
    let lab = phases("fill map wait");
    let report = lab.report("");
    let figures = |key| ["fill", "map"].map(|function| total(&report, function, key));
    assert_eq!([figures("peak"), figures("mapped")], [[40 * MIB, 0], [0, 71 * MIB]]);
    assert!(
        (110 * MIB..140 * MIB).contains(&number(&report.health["heap"]["resident"])),
        "{:#}",
        report.health
    );
    let text = lab.sh("COLUMNS=500 tracewright report").stdout;
    assert!(text.contains("40.0 MiB of heap and 71.0 MiB of own mappings"), "{text}");
}

#[test]
fn a_program_that_is_killed_leaves_its_profile() {
    let lab = with("phases");
    let killed =
        lab.try_sh("printf '%s\\n' cache fill drop leak kill | tracewright record --heap ./phases");
    assert_eq!(killed.status, 137, "{killed:?}");
    let report = lab.report("");
    assert_eq!(
        ["cache", "fill", "leak"].map(|function| total(&report, function, "live")),
        [0, 40 * MIB, 300_000]
    );
}

#[test]
fn a_check_fails_when_the_peak_grows_and_only_then() {
    let lab = phases("early leak");
    lab.sh("mv trace.twr old.twr
            printf '%s\\n' early leak | tracewright record --heap -o same.twr ./phases
            printf '%s\\n' early leak cache | tracewright record --heap ./phases
            tracewright report same.twr --baseline old.twr --fail-above 0
            tracewright report --baseline old.twr --fail-above 10");
    for weight in ["", "--weight live", "--weight allocated"] {
        lab.fails(
            &format!("tracewright report --baseline old.twr --fail-above 5 {weight}"),
            1,
            &["`cache` by +"],
        );
    }
}
