//! The scripts of Debian's systemtap-doc, unchanged.

use super::lab;
use crate::lab::Lab;

#[track_caller]
fn example(lab: &Lab, name: &str, rest: &str) -> String {
    lab.sh(&format!("tracewright run /usr/share/systemtap/examples/{name}.stp {rest}")).stdout
}

#[test]
fn hello_world() {
    assert_eq!(example(&Lab::new(), "general/helloworld", ""), "hello world\n");
}

#[test]
fn a_call_graph() {
    let graph = example(
        &lab(),
        "general/para-callgraph",
        r#"'process("./entry").function("target")' -c ./entry"#,
    );
    let calls: Vec<_> = graph.lines().map(|line| line.split_once("):").unwrap().1.trim()).collect();
    assert_eq!(calls.len(), 220);
    assert_eq!(calls[218..], ["->target x=0x63", "<-target return=0x1383"]);
}

#[test]
fn a_functions_times() {
    let times =
        example(&lab(), "general/func_time_stats", r#"'process.function("target")' -- ./entry"#);
    assert!(times.contains("count:110 ") && times.contains("value |---"), "{times}");
}

#[test]
fn the_last_frees() {
    let lab = Lab::new();
    lab.write("frees.c", "#include <stdlib.h>\nint main(void) { void *all[300]; for (int i = 0; i < 600; i++) i < 300 ? (void)(all[i] = malloc(1)) : free(all[i - 300]); }");
    lab.sh("gcc -g -fno-builtin frees.c -o frees");
    let frees = example(&lab, "memory/last_100_frees", "-- ./frees");
    let entries: Vec<_> = frees.split("free #").skip(1).collect();
    assert_eq!(entries.len(), 100, "{frees}");
    assert!(entries.iter().all(|it| it.contains("frees[") && it.contains(" main ")), "{frees}");
}
