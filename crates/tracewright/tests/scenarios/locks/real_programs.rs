//! Locks under load.

use super::{build, has, record, through};
use crate::lab::{Lab, number};
use serde_json::json;

#[test]

fn eight_million_acquisitions_on_glibc_2_17() {
    let lab = Lab::new();
    crate::stacks::build_contend_on_glibc_2_17(&lab);
    let (_, report) = record(&lab, "./contend");
    let row = report.row("lock", "lock");
    assert_eq!(json!([row["acquired"], report.health["warnings"]]), json!([8_000_000, []]));
    assert!(
        number(&row["contended"]) > 0 && through(&row["waiters"], "worker") == row["wait_ns"],
        "{row:#}"
    );
    assert!(through(&row["holders"], "worker") >= number(&row["wait_ns"]) / 10 * 9, "{row:#}");
}

#[test]
fn memcached() {
    const REQUESTS: u64 = 8 * 2 * 2000;
    let lab = build("client", "");
    let output = lab.sh("sh $PROGRAMS/locks/serve.sh 2000 tracewright record --locks --").stdout;
    assert!(
        output.lines().any(|line| line
            .strip_prefix("requests a second: ")
            .is_some_and(|it| it.parse::<u64>().is_ok())),
        "{output}"
    );
    let report = lab.report("");
    assert_eq!(json!([report.health["lost"], report.health["warnings"]]), json!([0, []]));
    // Thousands of item locks come from one site, and each request takes one.
    let busiest = report.rows.iter().max_by_key(|row| row["acquired"].as_u64()).unwrap();
    assert!(number(&busiest["acquired"]) >= REQUESTS && report.rows.len() < 400, "{report:#?}");
    let idle: Vec<_> = report.rows.iter().filter(|row| row["idle"] == true).collect();
    assert!(idle.len() >= 3 && idle.iter().all(|row| row["kind"] == "condition"), "{report:#?}");
    let mut waiters = report.rows.iter().flat_map(|row| row["waiters"].as_array().unwrap());
    assert!(
        waiters.all(|it| it["stack_end"] == "complete" && !has(&it["stack"], "tracewright")),
        "{report:#?}"
    );
}
