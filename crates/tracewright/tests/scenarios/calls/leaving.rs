//! Calls that do not simply return.

use super::expect::{MODES, build, counts, record};
use crate::lab::Lab;

fn built(flags: &str) -> Lab {
    build(&format!("g++ $FLAGS {flags} -pthread $HERE/leaving.cpp -o leaving"))
}

/// How many calls returned, and how many were unwound.
fn ends(lab: &Lab) -> [usize; 2] {
    let leaves = lab.records("leave", "");
    [false, true].map(|unwound| leaves.iter().filter(|leave| leave["unwound"] == unwound).count())
}

#[test]
fn each_way_out_leaves_the_program_alone_and_is_told_apart() {
    check_each_way_out("", &["--calls"]);
}

/// The last of `modes` has to time calls.
fn check_each_way_out(flags: &str, modes: &[&str]) {
    let lab = built(flags);
    for (way, calls, returned, unwound) in [
        ("throw", 50, 0, 100),
        ("longjmp", 50, 0, 100),
        ("exit", 50, 0, 100),
        ("cancel", 50, 0, 100),
        ("fiber", 100, 200, 0),
        ("migrate", 100, 200, 0),
        ("backtrace", 50, 100, 0),
        ("fork", 100, 200, 0),
        ("signal", 100, 200, 0),
        ("kill", 50, 100, 0),
    ] {
        // glibc ends a thread with its own copy of the unwinder, which a static one cannot work with.
        if !flags.is_empty() && ["exit", "cancel"].contains(&way) {
            continue;
        }
        for mode in modes {
            let report =
                record(&lab, &format!("{mode} outer {mode} inner"), &format!("./leaving {way} 50"));
            assert_eq!(
                counts(&report),
                format!("inner {calls}, outer {calls}"),
                "{mode} {way} {flags}"
            );
        }
        assert_eq!(ends(&lab), [returned, unwound], "{way} {flags}");
    }
}

#[test]
fn rust_panics() {
    let lab = build("rustc --edition 2024 -O -g $HERE/panics.rs");
    assert_eq!(counts(&record(&lab, "--calls panics::inner", "./panics")), "panics::inner 100");
    assert_eq!(ends(&lab), [90, 10]);
    record(&lab, "--calls 'panics:*' --args", "./panics");
}

mod long_tier {
    use super::*;

    #[test]
    fn a_million_jumps() {
        let lab = built("");
        let report = record(&lab, "--calls outer", "./leaving longjmp 1000000");
        assert_eq!(counts(&report), "outer 1000000");
        assert_eq!(lab.sh("tracewright print | grep -c 'outer.*unwound'").stdout, "1000000\n");
    }

    #[test]
    fn each_way_out_works_with_the_unwinder_and_libc_hooked_too() {
        let lab = built("");
        for way in [
            "throw",
            "longjmp",
            "exit",
            "cancel",
            "fiber",
            "migrate",
            "backtrace",
            "fork",
            "signal",
        ] {
            let report = record(&lab, "--calls '*'", &format!("./leaving {way} 20"));
            assert!(counts(&report).contains("outer "), "{way}");
        }
        record(&lab, "--calls libc.so", "./leaving longjmp 20")
            .assert_warns("had entries but no returns");
    }

    #[test]
    fn each_way_out_is_told_apart_with_a_static_unwinder_and_a_fortified_longjmp() {
        super::check_each_way_out("-static-libgcc -static-libstdc++ -D_FORTIFY_SOURCE=2", &MODES);
    }

    #[test]
    fn each_way_out_leaves_counts_exact() {
        super::check_each_way_out("", &MODES);
    }
}
