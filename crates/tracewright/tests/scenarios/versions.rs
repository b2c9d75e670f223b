//! A recording of each version of the format still opens whole.

use crate::calls::{build, counts};
use crate::lab::Lab;
use serde_json::{Value, json};

const RECORDINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings");

#[test]
fn version_1() {
    let (lab, file) = (Lab::new(), &format!("{RECORDINGS}/version-1.twr"));
    let report = lab.report(file);
    let health = ["samples", "complete_stacks", "events", "ended_cleanly", "warnings"]
        .map(|key| &report.health[key]);
    assert_eq!(json!(health), json!([6, 6, 9, true, []]));
    assert!(["price", "tax"].iter().all(|name| report.row("function", name)["calls"] == 3));

    let first = |kind, name: &str| -> Value {
        lab.records(kind, file).into_iter().find(|record| record["name"] == name).unwrap()
    };
    assert_eq!(first("event", "shop:order")["fields"], json!({"item": "tea", "total": 15}));
    let (entry, leave) = (first("enter", "price"), first("leave", "price"));
    assert_eq!(
        json!([entry["args"], entry["stack"][1], leave["return"]]),
        json!([["tea"], "main", 13])
    );
    assert_eq!(leave["duration"], 21_551_957);
    assert_eq!(lab.records("exec", file)[0]["argv"], json!(["./shop"]));
}

#[test]
fn version_1_keeps_its_spellings_and_is_matched_as_a_baseline() {
    let lab = build("g++ -O2 -g $PROGRAMS/identity/spellings.cpp -o spellings");
    let old = format!("{RECORDINGS}/version-1-spellings.twr");
    let spellings = counts(&lab.report(&old));
    assert!(spellings.starts_with("_ZSt4swap") && spellings.contains("nullptr_t"), "{spellings}");
    lab.sh("tracewright record --count 'spellings:*' ./spellings");
    let mut rows = lab.report(&format!("--baseline {old}")).rows;
    rows.retain(|row| !row["calls"].is_null() || !row["baseline_calls"].is_null());
    assert_eq!(rows.len(), 5, "{rows:#?}");
    assert!(rows.iter().all(|row| row["calls"] == 1 && row["baseline_calls"] == 1), "{rows:#?}");
}

#[test]
fn version_2() {
    let report = Lab::new().report(&format!("{RECORDINGS}/version-2.twr --module nickname"));
    let expected = "step@few.c:4 2, step@many.c:4 30, weigh_pears (same code as weigh_apples) 3";
    assert_eq!(counts(&report), expected);
    assert_eq!(report.row("function", "step@few.c:4")["file"], "./few.c");
    assert_eq!(report.health["ended_cleanly"], true);
    report.assert_warns("shorter than 1ns");
}
