//! The files that glibc writes under LD_PROFILE.

use super::expect::{LIBRARY, build, counts, pairs};
use crate::lab::{Lab, number};

fn profiled() -> Lab {
    build(&format!(
        "CC=\"$CC -DWORK=2000\"; {LIBRARY}; LD_PROFILE=libdemo.so LD_PROFILE_OUTPUT=. ./library"
    ))
}

#[test]
fn a_profile_gives_its_plt_calls_and_its_time() {
    let lab = profiled();
    for arguments in ["libdemo.so.profile", "--binary libdemo.so libdemo.so.profile"] {
        let report = lab.report(arguments);
        assert_eq!(counts(&report), "demo_a 30000, demo_b 10000");
        assert!(number(&report.row("function", "inner")["self_ns"]) >= 30_000_000);
        assert_eq!(pairs(&lab, arguments), "?>demo_a 10000, ?>demo_b 10000, demo_b>demo_a 20000");
        assert!(
            report.health["ended_cleanly"] == true
                && !report.health.to_string().contains("another build")
        );
    }
    lab.sh("tracewright import libdemo.so.profile --binary libdemo.so -o kept.twr; rm libdemo.so");
    assert_eq!(counts(&lab.report("kept.twr")), "demo_a 30000, demo_b 10000");
    lab.fails(
        "tracewright report libdemo.so.profile",
        1,
        &["libdemo.so, was not found", "--binary"],
    );
}

#[test]
fn a_cut_profile_is_named_as_such() {
    let lab = profiled();
    let whole = std::fs::read(lab.path("libdemo.so.profile")).unwrap();
    for size in [6, 30, 100, 2130, whole.len() / 2, whole.len() - 1] {
        lab.write("cut", &whole[..size]);
        lab.fails(
            "tracewright report --binary libdemo.so cut",
            i32::from(size < 64),
            &["cut short"],
        );
    }
}

#[test]
fn another_build_is_named_as_such() {
    let lab = profiled();
    lab.sh("gcc -O0 -shared -fPIC $PROGRAMS/calls/demo.c -o other.so");
    for library in ["other.so", "/usr/lib/*-linux-gnu/libm.so.6"] {
        lab.fails(
            &format!("tracewright report libdemo.so.profile --binary {library}"),
            1,
            &["another build"],
        );
    }
}
