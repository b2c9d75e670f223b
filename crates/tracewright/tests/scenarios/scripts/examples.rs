//! The scripts of Debian's systemtap-doc, unchanged.

use super::{ENGINES, built, lab};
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

#[test]
fn library_calls() {
    let lab = built("gcc -O2", "lines");
    for engine in ENGINES {
        example(&lab, "process/ltrace", &format!("--engine {engine} -o printed -c ./lines"));
        let printed = lab.sh("cat printed").stdout;
        let calls = printed.lines().filter(|line| line.starts_with("printf ("));
        let results: Vec<_> = calls.map(|line| line.rsplit('=').next().unwrap()).collect();
        assert_eq!(results.concat(), "22223333332", "{printed}");
    }
}

#[test]
fn the_times_of_lines() {
    let lab = built("gcc -O0", "lines");
    for engine in ENGINES {
        let times = example(
            &lab,
            "profiling/linetimes",
            &format!("process walk --engine {engine} -c ./lines"),
        );
        assert!(
            times.contains("walk call count: 2") && times.contains("lines.c:17\") 11\n"),
            "{times}"
        );
    }
}

#[test]
fn a_watched_variable() {
    let lab = built("gcc -O0", "lines");
    for engine in ENGINES {
        let rest = format!(
            r#"'process.statement("walk@lines.c:*")' '$count' --engine {engine} -o printed -c ./lines"#
        );
        example(&lab, "general/varwatch", &rest);
        assert_eq!(lab.sh("grep -v statement printed").stdout, "30\n3\n");
    }
}
