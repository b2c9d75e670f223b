//! Real programs, whose names are as long and whose stacks are as deep as users' are.

use super::{STACK_VIEWS, table};
use crate::lab::Lab;
use std::collections::HashSet;
use tracewright_pattern::plain_name;
use tracewright_testkit::run_ok;

const TOP_ROWS: usize = 20;

/// The last word of a function's name. This is worked out by the selectors' code, and not by that
/// which shortens names.
fn own_name(row: &serde_json::Value) -> String {
    let plain = plain_name(row["function"].as_str().unwrap());
    plain.rsplit("::").next().unwrap().into()
}

fn assert_readable(lab: &Lab) {
    for width in [80, 120] {
        let flags = format!("--view flat --limit {TOP_ROWS}");
        let rows = lab.report(&flags).rows;
        let lines = table(lab, width, &flags);
        assert_eq!(rows.len(), TOP_ROWS);
        // A row that took two lines would put the later ones out of step.
        for (row, line) in rows.iter().zip(&lines[1..=TOP_ROWS]) {
            assert!(line.contains(&own_name(row)), "{}: {lines:#?}", row["function"]);
        }
        let start = lines[0].find("function").unwrap();
        let names = lines[1..=TOP_ROWS].iter().map(|it| it.chars().skip(start).collect());
        assert_eq!(names.collect::<HashSet<String>>().len(), TOP_ROWS, "{lines:#?}");

        for view in STACK_VIEWS.into_iter().chain(["processes", "threads"]) {
            assert!(table(lab, width, &format!("--view {view}")).len() > 1, "{view}");
        }
        // Only source can be annotated with a baseline, and clang has none here.
        for view in STACK_VIEWS.into_iter().filter(|view| *view != "annotate") {
            let lines = table(lab, width, &format!("--view {view} --baseline trace.twr"));
            assert!(lines.len() > 1, "{view}");
        }
    }
}

#[test]
fn clang_compiling_a_file() {
    let lab = Lab::new();
    lab.sh("tracewright record clang++ -std=c++17 -O2 -c $PROGRAMS/cpu/containers.cpp");
    assert_readable(&lab);
    assert!(table(&lab, 80, "--view processes")[1].contains("containers.cpp"));
}

#[test]
fn cpp_that_is_full_of_containers_and_lambdas() {
    let lab = Lab::new();
    for compiler in ["g++ -O0", "clang++ -O2"] {
        lab.sh(&format!("{compiler} -std=c++17 -g $PROGRAMS/cpu/containers.cpp -o containers"));
        lab.record_enough(|rounds| format!("tracewright record ./containers {rounds}"));
        assert_readable(&lab);
    }
}

#[test]
fn a_tokio_server() {
    let lab = Lab::new();
    lab.sh("cp -r $PROGRAMS/cpu/tokio-server/. .");
    let build = ["build", "--release", "--locked", "--target-dir", "target"];
    run_ok(lab.command(env!("CARGO")).args(build));
    lab.record_enough(|scale| format!("tracewright record target/release/tokio-server {scale}000"));
    assert_readable(&lab);
}
