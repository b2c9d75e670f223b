//! Globs, exclusions, levels and filters.

use super::fields::with_program;
use crate::lab::{Lab, number};

#[track_caller]
fn counts(lab: &Lab, flags: &str) -> String {
    lab.sh(&format!("tracewright record {flags} ./shop"));
    let rows = lab.report("--view events").rows;
    let rows = rows.iter().map(|row| format!("{} {}", row["name"].as_str().unwrap(), row["count"]));
    rows.collect::<Vec<_>>().join(", ")
}

#[test]
fn globs_exclusions_and_levels() {
    let lab = with_program("shop");
    for (flags, expected) in [
        ("-e 'bank:*' -e shop:robbed", "bank:paid 1, shop:robbed 1"),
        ("-e '*' --exclude 'shop:*e*'", "bank:paid 1"),
        ("-e '!*:order,!*:check*' -e 'shop:*'", "shop:robbed 1, shop:swept 1"),
        ("-e '*' --level warning", "shop:robbed 1"),
        ("-e 'shop:*' --level TRACE_INFO", "shop:order 101, shop:checkout 100, shop:robbed 1"),
    ] {
        assert_eq!(counts(&lab, flags), expected, "{flags}");
        assert_eq!(lab.report("").health["warnings"], serde_json::json!([]), "{flags}");
    }
    let evaluations = |flags| lab.sh(&format!("tracewright record {flags} ./shop")).stdout;
    assert_eq!(
        [evaluations("-e 'shop:*' --level info"), evaluations("-e shop:swept")],
        ["0\n", "1\n"]
    );
}

#[test]
fn filters_on_fields_and_contexts() {
    let lab = with_program("shop");
    for (filter, expected) in [
        ("id <= 7", 7),
        (r#"item == "tea*" && item != "tea" && price < 45.5"#, 3),
        (r#"$ctx.procname == "cl*""#, 1),
        ("$ctx.vpid == $ctx.vtid && (id & 1)", 50),
    ] {
        assert_eq!(
            counts(&lab, &format!("-e shop:order --filter '{filter}'")),
            format!("shop:order {expected}")
        );
    }
    lab.sh("tracewright record -e shop:checkout --filter 'cart > 98' ./shop");
    assert_eq!((lab.records("enter", "").len(), lab.records("leave", "").len()), (2, 2));
}

#[test]
fn a_rejected_event_takes_no_room() {
    let lab = with_program("obedient");
    lab.sh("tracewright record -e 'clock:*' --filter 'n >= 999990' --on-full drop --buffer 64K -- sh -c '
            (echo 1; until [ -s out ]; do :; done; kill -STOP $PPID; echo 999999) | ./obedient >out; kill -CONT $PPID'");
    let report = lab.report("");
    assert_eq!(
        (number(&report.row("name", "clock:tick")["count"]), number(&report.health["lost"])),
        (10, 0)
    );
}

#[test]
fn mistakes_are_shown_where_they_are() {
    let lab = with_program("shop");
    let before_start = |flags: &str, words: &[&str]| {
        assert_eq!(lab.fails(&format!("tracewright record {flags} ./shop"), 125, words).stdout, "");
    };
    before_start("-e 'shop:*' --filter 'id = 5'", &["\n    id = 5\n       ^\n", "=="]);
    before_start("-e 'shop:*' --filter '$ctx.pid > 1'", &["^^^", "vpid"]);
    before_start("-e malloc", &["provider:event", "--calls malloc"]);
    before_start("--snapshot-on shop:robbed", &["--ring"]);
    before_start("-e '*' --level loud", &["warning, notice, info"]);

    let unknown_field = ["\n    id > 1 && prise > 2\n              ^^^^^\n", "`price`"];
    lab.fails(
        "tracewright record -q -e shop:order --filter 'id > 1 && prise > 2' ./shop",
        0,
        &unknown_field,
    );
    lab.fails(
        "tracewright record -q -e shop:ordr ./shop",
        0,
        &["`-e shop:ordr` matched no", "shop has `shop:order`"],
    );
    lab.fails(
        "tracewright record -q -e shop:swept --level info ./shop",
        0,
        &["`--level` left out", "debug"],
    );
}

#[test]
fn list_shows_what_is_recorded() {
    let lab = with_program("shop");
    let listed = lab.sh("tracewright list shop 'tracepoint(\"shop:o*\")' --json").stdout;
    let listed: serde_json::Value = serde_json::from_str(&listed).unwrap();
    assert_eq!(listed["function"], "order");
    let notes = lab.sh("readelf -n shop").stdout;
    assert!(
        notes.contains(&format!("Location: 0x{:0>16}", &listed["address"].as_str().unwrap()[2..]))
    );
    assert!(lab.sh("tracewright list shop").stdout.contains("price: f64"));
}
