//! Arguments and results, and what users of ltrace expect.

use super::expect::{build, record};
use crate::lab::Lab;
use serde_json::{Value, json};

fn values(lab: &Lab, kind: &str, key: &str) -> Value {
    lab.records(kind, "").iter().map(|record| record[key].clone()).collect()
}

#[test]
fn types_come_from_dwarf() {
    for compiler in ["gcc $FLAGS", "gcc $FLAGS -O0 -gsplit-dwarf", "clang $FLAGS"] {
        let lab = build(&format!("{compiler} $HERE/arguments.c -o arguments"));
        record(&lab, "--calls 'take_*' --args --string-size 8", "./arguments");
        // Only optimised code says where the argument after a `long double` arrives. On ppc64le
        // it is unknown even there.
        let is_unplaced = compiler.contains("-O0") || cfg!(target_arch = "powerpc64");
        let (last, shown) = if is_unplaced { (None, "?") } else { (Some(7), "7") };
        let shown = format!("take_structures(?, ?, 4, 5.5, ?, {shown}) = ?");
        let arguments = json!([
            [-1, 65535, -3, true, "GREEN", 1u64 << 40, 7, "stack"],
            [0.5, 2, -1.25],
            [null, null, 4, 5.5, null, last],
            ["tea\n\u{1b}", "0x10"],
            ["longer t", "0x0"],
            ["", "0x0"],
            ["end", "0x0"],
            [null, "0x0"],
            [],
        ]);
        assert_eq!(values(&lab, "enter", "args"), arguments, "{compiler}");
        let cut = json!(["text"]);
        assert_eq!(
            values(&lab, "enter", "cut"),
            json!([null, null, null, null, cut, cut, cut, null, null])
        );
        assert_eq!(
            values(&lab, "leave", "return"),
            json!([-2, 1.25, null, "tea\n\u{1b}", null, null, null, null, null])
        );
        let text = lab.sh("tracewright print").stdout;
        assert!(text.contains(r#"take_text("tea\n\u{1b}", 0x10) = "tea\n\u{1b}"  ["#), "{text}");
        assert!(text.contains(&shown), "{text}");
        lab.sh("tracewright export --format ctf -o ctf; babeltrace2 ctf | grep 'take_floats_exit.*return = 1.25'");
    }
}

#[test]
fn without_dwarf_libc_has_a_table_and_the_rest_is_hex() {
    let lab = build("musl-gcc -O2 $HERE/arguments.c -o arguments");
    record(&lab, "--calls take_integers --calls puts --args", "./arguments");
    let text = lab.sh("tracewright print").stdout;
    assert!(
        text.contains(", 0x10000000000) = 0x") && text.contains(r#"puts("done") = 0"#),
        "{text}"
    );
}

#[test]
fn date_makes_the_calls_that_ltrace_shows() {
    let lab = Lab::new();
    let live = lab
        .sh("TZ=UTC tracewright record --calls libc.so --caller date --args --live -- date")
        .stderr;
    assert!(live.contains(r#"getenv("TZ") = "UTC""#), "{live}");
    lab.sh("tracewright record --calls libc.so --caller date -- date -d @0; ltrace -o theirs date -d @0");
    let theirs = lab.sh("grep -oP '^\\w+(?=\\()' theirs").stdout;
    let ours = values(&lab, "enter", "name");
    // ltrace misses what is called through the GOT alone.
    let unseen = lab.sh("readelf -rW /bin/date | grep -oP 'GLOB_DAT +\\w+ \\K\\w+'").stdout;
    let ours = ours.as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    let ours: Vec<_> = ours.filter(|name| unseen.lines().all(|it| it != *name)).collect();
    assert_eq!(ours, theirs.lines().collect::<Vec<_>>());
}
