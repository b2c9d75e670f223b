//! A recording of each version of the format still opens whole.

use crate::lab::Lab;
use serde_json::{Value, json};

#[test]
fn version_1() {
    let (lab, file) =
        (Lab::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/version-1.twr"));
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
