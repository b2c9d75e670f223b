//! `--hide`, `--fold`, `--root` and `--own-code`, in the views, the comparisons and the exports.

use crate::lab::{Lab, number};
use crate::warnings::assert_suggests;
use std::collections::BTreeMap;
use tracewright_testkit::consumers_dir;

/// Records the stack of each call of `tick`, so that every weight is an exact count.
fn recorded() -> Lab {
    let lab = Lab::with("layers");
    lab.sh("tracewright record --calls layers:tick --stacks -- ./layers 1");
    lab
}

/// The folded stacks, without the thread's name.
#[track_caller]
fn folded(lab: &Lab, flags: &str) -> Vec<String> {
    let text = lab.sh(&format!("tracewright export --format folded --weight calls {flags}")).stdout;
    let mut lines: Vec<_> = text.lines().map(|it| it.replacen("layers;", "", 1)).collect();
    lines.sort();
    lines
}

#[test]
fn each_flag_gives_the_stacks_that_it_promises() {
    let lab = recorded();
    let own = ["main;load;decode;tick 3", "main;save;compare;tick 1", "main;save;tick 2"];
    assert_eq!(folded(&lab, "--own-code"), own);
    assert_eq!(folded(&lab, "--root main --hide libc.so"), own);
    assert_eq!(folded(&lab, "--root decode"), ["decode;tick 3"]);
    assert_eq!(
        folded(&lab, "--root main --fold save --fold decode"),
        ["main;load;decode 3", "main;save 3"]
    );
    assert_eq!(folded(&lab, "--root load --hide load --hide layers:tick"), ["decode 3"]);
    assert_eq!(folded(&lab, "--hide '*'"), ["[hidden] 6"]);
}

#[test]
fn every_view_of_stacks_is_shaped_and_keeps_the_whole_weight() {
    let lab = recorded();
    for view in ["flat", "tree", "callers", "graph", "lines", "annotate"] {
        let flags = format!("--view {view} --weight calls --own-code --hide tick --hide load");
        let rows = serde_json::to_string(&lab.report(&flags).rows).unwrap();
        assert!(rows.contains(r#""decode""#), "{view}: {rows}");
        for dropped in [r#""tick""#, r#""load""#, "bsearch", "libc.so"] {
            assert!(!rows.contains(dropped), "{view} has {dropped}: {rows}");
        }
    }
    let flat = lab.report("--weight calls --own-code --hide tick");
    let own = |name| number(&flat.row("function", name)["self"]);
    assert_eq!(["decode", "save", "compare", "main"].map(own), [3, 2, 1, 0]);
    let modules = lab.report("--view modules --weight calls --own-code");
    assert_eq!(modules.rows.len(), 1, "{modules:?}");
    assert_eq!(modules.row("module", "layers")["total"], 6);

    // The function that the view is about stays, although it is the C library's.
    let callers = lab.report("--view callers --weight calls --own-code --function '*bsearch'");
    assert_eq!(callers.rows[0]["children"][0]["function"], "save", "{callers:?}");
}

#[test]
fn both_sides_of_a_comparison_are_shaped() {
    let lab = recorded();
    lab.sh("tracewright record -o more.twr --calls layers:tick --stacks -- ./layers 3");
    let report = lab
        .report("more.twr --baseline trace.twr --weight calls --root main --fold load --fold save");
    let figures = report.rows.iter().map(|row| {
        (row["function"].as_str().unwrap(), [&row["baseline_self"], &row["self"]].map(number))
    });
    let expected = [("load", [3, 9]), ("main", [0, 0]), ("save", [3, 3])];
    assert_eq!(figures.collect::<BTreeMap<_, _>>(), expected.into());
}

#[test]
fn every_export_has_the_shaped_stacks() {
    let lab = recorded();
    let python = consumers_dir().join("python/bin/python");
    let query =
        r#"import duckdb; print(duckdb.sql("select stack from 'out/calls/*.parquet'").fetchall())"#;
    lab.write("stacks.py", query);
    for (format, reader) in [
        ("svg", "cat out"),
        ("pprof", "zcat <out"),
        ("firefox", "cat out"),
        ("perfetto", "cat out"),
        ("ctf", "cat out/*"),
        ("parquet", &format!("{} stacks.py", python.display())),
    ] {
        let text = lab.sh(&format!(
            "rm -rf out; tracewright export --format {format} --weight calls --hide 'deco*' --fold 'sav?' -o out
             {reader} | tr -cd '[:print:]'"
        ));
        let has = ["load", "save", "decode", "compare"].map(|name| text.stdout.contains(name));
        assert_eq!(has, [true, true, false, false], "{format}: {}", text.stdout);
    }
}

#[test]
fn the_paths_of_timed_calls_are_shaped_with_their_counts() {
    let lab = Lab::with("layers");
    lab.sh("tracewright record --calls layers:main --calls layers:load --calls layers:save --calls layers:tick -- ./layers 1");
    let plain = lab.report("");
    let total = |name| &plain.row("function", name)["total_ns"];

    let folded = lab.report("--fold load --fold save");
    assert_eq!(folded.rows.len(), 3, "{folded:?}");
    assert_eq!(&folded.row("function", "load")["self_ns"], total("load"));

    let tree = lab.report("--view tree --root save --hide tick");
    let [save] = &tree.rows[..] else { panic!("{tree:?}") };
    assert_eq!([&save["self_ns"], &save["calls"]], [total("save"), &1.into()]);
    assert!(lab.report("--hide tick").rows.iter().all(|row| row["function"] != "tick"));
}

#[test]
fn a_flag_that_matches_nothing_is_a_warning_with_near_names() {
    let lab = recorded();
    for command in ["report", "view -o page.html", "export --format folded"] {
        let script = format!("tracewright {command} --fold decoed");
        lab.fails(&script, 0, &["warning: `--fold decoed` matched nothing", "has `decode`"]);
    }
    lab.fails("tracewright report --hide libc.so:", 2, &["MODULE:FUNCTION"]);
}

#[test]
fn the_default_summary_leads_with_own_code_where_the_library_has_the_time() {
    let lab = Lab::with("formats");
    let recorded = lab.sh("tracewright record -- ./formats").stderr;
    assert_suggests(&recorded, "tracewright report --view tree --own-code");
    let shaped = lab.sh("tracewright report --own-code").stdout;
    let words = |line: &str| line.split_whitespace().take(3).collect::<Vec<_>>().join(" ");
    let figures = shaped.lines().find(|line| line.contains("render")).map(words);
    for text in [recorded, lab.sh("tracewright report").stdout] {
        let first_row = text.lines().skip_while(|it| !it.starts_with("Own code")).nth(2);
        assert!(first_row.is_some_and(|row| row.contains("render")), "{text}");
        assert_eq!(first_row.map(words), figures);
    }
    let flat = lab.sh("tracewright report --view flat").stdout;
    assert!(!flat.contains("Own code") && !shaped.contains("Own code"), "{flat}{shaped}");
    assert_eq!(lab.report("").rows, lab.report("--view flat").rows);
}
