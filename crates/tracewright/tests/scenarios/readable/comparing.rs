//! Each view with `--baseline`.

use super::made_up::{Call, MILLISECOND, MadeUp, call};
use super::{STACK_VIEWS, line_with, table, values, with_shop};
use crate::lab::{Lab, number};
use serde_json::{Value, json};

/// In the newer build, `add` has moved down by 20 lines, its second line is slower, and zlib has
/// another version and is quicker.
fn recorded() -> Lab {
    let lab = Lab::new();
    lab.write(
        "shop.c",
        (1..=40).map(|number| format!("statement_{number};\n")).collect::<String>(),
    );
    let builds =
        [("old.twr", 5, 10, "/lib/libz.so.1.2", 8), ("trace.twr", 25, 50, "/lib/libz.so.1.3", 3)];
    for (file, declared, slow, zlib, deflating) in builds {
        let add = |offset| Call { lines: Some([declared, declared + offset]), ..call("add") };
        let mut recording = MadeUp::new(&lab, file);
        recording.sample(7, &[call("main"), call("buy"), add(1)]);
        recording.sample(slow, &[call("main"), call("sell"), add(2)]);
        recording.sample(deflating, &[call("main"), Call { module: zlib, ..call("deflate") }]);
        recording.finish();
    }
    lab
}

fn changes(rows: &Value, key: &str) -> Value {
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| json!([row[key], row["total_change"].as_i64().unwrap() / MILLISECOND as i64]))
        .collect()
}

#[test]
fn every_view_of_stacks_compares() {
    let lab = recorded();
    let rows = |view| Value::from(lab.report(&format!("--baseline old.twr --view {view}")).rows);

    assert_eq!(changes(&rows("modules"), "module"), json!([["shop", 35], ["libz.so.1.3", -5]]));
    let by_caller = json!([["sell", 40], ["buy", 0]]);
    assert_eq!(changes(&rows("callers")[0]["children"], "function"), by_caller);
    let graph = rows("graph");
    assert_eq!(changes(&graph[0]["callers"], "function"), by_caller);
    let by_callee = json!([["sell", 40], ["deflate", -5], ["buy", 0]]);
    assert_eq!(changes(&graph[2]["callees"], "function"), by_callee);

    let lines = rows("lines");
    let figures =
        ["line", "baseline_line", "baseline_self", "self"].map(|key| number(&lines[0][key]));
    assert_eq!(figures, [27, 7, 10 * MILLISECOND, 50 * MILLISECOND]);
    let listing = table(&lab, 80, "--baseline old.twr --view annotate");
    assert!(line_with(&listing, "statement_27;").contains("+40.0 ms"), "{listing:#?}");
    assert!(!line_with(&listing, "statement_26;").contains('+'), "{listing:#?}");

    for view in STACK_VIEWS {
        let lines = table(&lab, 80, &format!("--baseline old.twr --view {view}"));
        line_with(&lines, "+40.0 ms");
    }
    let shrunk = lab.report("--baseline old.twr --sort self-change --reverse --limit 1").rows;
    assert_eq!(values(&shrunk, "function"), json!(["deflate"]));
}

#[test]
fn locks_and_pairs_compare() {
    let lab = with_shop();
    lab.sh("tracewright record --locks --count take_item -o old.twr ./shop
            tracewright record --cpu --locks --count serve_order --count take_item ./shop");
    let wait = |file: &str| {
        let report = lab.report(&format!("{file} --view locks"));
        report.row("lock", "stock_lock")["wait_ns"].as_i64().unwrap()
    };
    let changes = lab.report("--baseline old.twr --view locks");
    let row = changes.row("lock", "stock_lock");
    let figures = ["baseline_wait_ns", "wait_ns", "wait_change_ns"].map(|key| &row[key]);
    assert_eq!(figures, [wait("old.twr"), wait(""), wait("") - wait("old.twr")]);
    assert!(row["baseline_holders"].to_string().contains("restock"), "{row}");
    let lines = table(&lab, 80, "--baseline old.twr --view locks");
    assert!(lines[0].contains("wait change"), "{lines:#?}");
    line_with(&lines, "mutex  stock_lock");

    let pairs = lab.report("--baseline old.twr --view pairs --weight wait");
    let figures = |callee| {
        let row = pairs.row("callee", callee);
        ["baseline_calls", "calls", "calls_change"].map(|key| row[key].clone())
    };
    assert_eq!(figures("serve_order"), [0, 200, 200]);
}
