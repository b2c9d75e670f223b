//! Every view and selector, on a program that counts its own CPU time.

use crate::lab::{Lab, assert_about_ms, number, strings};
use serde_json::Value;

fn recorded() -> Lab {
    let lab = Lab::with("shares");
    lab.sh("tracewright record ./shares");
    lab
}

#[track_caller]
fn descend<'a>(mut rows: &'a [Value], path: &[&str]) -> &'a Value {
    let mut found = &Value::Null;
    for name in path {
        found =
            rows.iter().find(|row| row["function"] == *name).unwrap_or_else(|| panic!("no {name}"));
        rows = found["children"].as_array().unwrap();
    }
    found
}

#[test]
fn each_view_agrees_with_the_programs_own_clock() {
    let lab = recorded();
    let flat = lab.report("");
    assert_eq!(
        (&flat.rows[0]["function"], &flat.rows[0]["module"]),
        (&"heavy".into(), &"shares".into())
    );
    assert_about_ms(&flat.rows[0]["self_ns"], 300);
    assert!(
        flat.rows.iter().all(|it| it["self"] == it["self_ns"] && it["total"] == it["total_ns"])
    );
    assert_about_ms(&flat.row("function", "light")["self_ns"], 100);
    assert_about_ms(&flat.row("function", "outer")["total_ns"], 400);
    assert_eq!(
        flat.rows.iter().map(|row| number(&row["samples"])).sum::<u64>(),
        number(&flat.health["samples"])
    );
    assert_eq!(
        (flat.rows[0].get("calls"), lab.report("--limit 2").rows.len()),
        (Some(&Value::Null), 2)
    );

    let to_main = ["_start", "__libc_start_main", "__libc_start_call_main", "main"];
    let tree = lab.report("--view tree").rows;
    assert_about_ms(
        &descend(&tree, &[&to_main[..], &["outer", "light"]].concat())["total_ns"],
        100,
    );
    assert_about_ms(&descend(&tree, &to_main)["total_ns"], 500);
    assert_about_ms(
        &descend(&lab.report("--view callers").rows, &["heavy", "outer", "main"])["total_ns"],
        300,
    );
    let callers = lab.report("--view callers --function outer").rows;
    assert_eq!(callers.len(), 1);
    assert_about_ms(&descend(&callers, &["outer", "main"])["total_ns"], 400);

    let hot_line = lab.sh("grep -n 'the hot line' $PROGRAMS/cpu/shares.c | cut -d: -f1").stdout;
    let line = &lab.report("--view lines").rows[0];
    assert_eq!(format!("{}\n", line["line"]), hot_line);
    assert!(line["file"].as_str().unwrap().ends_with("/cpu/shares.c"));
    let annotated = lab.report("--view annotate");
    assert_eq!(
        annotated.row("text", "    BURN(300); /* the hot line */")["self_ns"],
        line["self_ns"]
    );

    let processes = lab.report("--view processes").rows;
    assert_eq!((processes.len(), &processes[1]["parent"]), (2, &processes[0]["pid"]));
    assert_about_ms(&processes[0]["cpu_ns"], 600);
    assert_about_ms(&processes[1]["cpu_ns"], 100);
    assert_eq!(strings(&processes[1]["argv"]), ["./shares"]);
    assert_about_ms(&lab.report("--view threads").row("comm", "helper")["cpu_ns"], 200);
    assert_about_ms(&lab.report("--view modules").row("module", "shares")["cpu_ns"], 700);
}

#[test]
fn selectors_find_a_child_and_a_library_and_explain_mistakes() {
    let lab = recorded();
    let child = lab.report(&format!("--only-pid {}", lab.records("fork", "")[0]["pid"]));
    assert_about_ms(&child.rows.iter().map(|row| number(&row["self_ns"])).sum::<u64>().into(), 100);
    let in_libc = lab.report("--module libc.so");
    assert_about_ms(&in_libc.row("function", "__libc_start_call_main")["self_ns"], 500);
    assert_about_ms(&in_libc.row("function", "start_thread")["self_ns"], 200);

    lab.report("--function haevy").assert_warns("the recording has `heavy`");
    lab.fails("tracewright report --since soon", 2, &["such as 250ms"]);
}

#[test]
fn print_and_the_exports_hold_every_sample() {
    let lab = recorded();
    let records = lab.records("", "--frames");
    assert!(records.is_sorted_by_key(|record| number(&record["time"])));
    let in_light = lab.records("sample", "--frames --function light --module shares");
    let frames = &in_light.iter().find(|sample| sample["stack"][0] == "light").unwrap()["frames"];
    assert_eq!((&frames[0]["inlined"], &frames[1]["inlined"]), (&true.into(), &false.into()));
    let address = frames[0]["address"].as_str().unwrap();
    assert!(lab.sh(&format!("addr2line -fe shares {address}")).stdout.starts_with("light\n"));

    let sampled: u64 = records.iter().filter_map(|record| record["weight_ns"].as_u64()).sum();
    let folded = lab.sh("tracewright export --format folded -o out; cat out").stdout;
    let weights =
        folded.lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap());
    assert_eq!(weights.sum::<u64>(), sampled);
    assert!(
        folded
            .lines()
            .any(|line| line.starts_with("shares;_start;") && line.contains(";main;outer;heavy "))
    );
    assert!(
        folded
            .lines()
            .any(|line| line.starts_with("helper;") && line.contains(";start_thread;helper "))
    );
    assert!(
        lab.sh("tracewright export --format svg -o out.svg; cat out.svg")
            .stdout
            .contains("in_child")
    );
    lab.fails("tracewright export --format svg -o trace.twr", 1, &["it is the recording"]);
    assert_eq!(lab.sh("tracewright print --json --frames | head -n 1 >/dev/null").stderr, "");
}

#[test]
fn text_fits_the_terminal_and_honours_no_color() {
    let lab = recorded();
    let on_terminal = |setting: &str, view: &str| {
        let report = format!("stty cols 60; TERM=xterm {setting} tracewright report --view {view}");
        lab.sh(&format!("script -qec '{report}' /dev/null")).stdout
    };
    assert!(on_terminal("", "flat").contains('\x1b'));
    for view in [
        "flat",
        "tree",
        "callers",
        "lines",
        "annotate",
        "processes",
        "threads",
        "modules",
        "health",
    ] {
        let text = on_terminal("NO_COLOR=1", view);
        assert!(
            !text.contains('\x1b') && text.lines().all(|line| line.chars().count() <= 60),
            "{text}"
        );
    }
}

#[test]
fn instructions_are_objdumps_where_there_is_no_source() {
    let lab = Lab::new();
    lab.sh("gcc -O2 $PROGRAMS/cpu/stacks.c -o stacks; tracewright record ./stacks frames 1");
    let rows = lab.report("--view annotate").rows;
    let ours: Vec<_> =
        rows.iter().map(|row| format!("{}:", &row["address"].as_str().unwrap()[2..])).collect();
    let objdump = lab.sh(
        "objdump --disassemble=leaf --no-show-raw-insn stacks | awk '/^ +[0-9a-f]+:/ {print $1}'",
    );
    assert_eq!(ours, objdump.stdout.lines().collect::<Vec<_>>());
    assert_about_ms(&rows.iter().map(|row| number(&row["self_ns"])).sum::<u64>().into(), 200);
}
