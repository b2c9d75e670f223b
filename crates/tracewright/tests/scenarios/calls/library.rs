//! One small library, whose calls are known exactly.

use super::expect::{DEMO_COUNTS, LIBRARY, MODES, build, counts, pairs, record};
use crate::lab::{Lab, as_user, number};

const PAIRS: &str = "demo_a>inner 90000, demo_b>demo_a 20000, main>demo_a 10000, main>demo_b 10000";

#[track_caller]
fn assert_exact(lab: &Lab, command: &str, expected_pairs: &str) {
    for mode in MODES {
        let report = record(lab, &format!("{mode} libdemo.so"), command);
        assert_eq!(counts(&report), DEMO_COUNTS, "{mode} {command}: {:#}", report.health);
        assert_eq!(pairs(lab, ""), expected_pairs, "{mode} {command}");
    }
}

#[test]
fn counts_and_pairs_are_exact_from_inside_and_through_the_plt() {
    let lab = build(&format!(
        "{LIBRARY}
         $CC -fno-plt $HERE/main.c -ldemo -o library-now -Wl,-z,now"
    ));
    assert_exact(&lab, "./library", PAIRS);
    assert_exact(&lab, "./library-now", PAIRS);
}

#[test]
fn counts_and_pairs_are_exact_after_dlopen_and_before_main() {
    let lab = build(&format!(
        "{LIBRARY}
         $CC $HERE/late.c -o late
         $CC -shared -fPIC $HERE/early.c -ldemo -o libearly.so
         echo 'int main(void) {{}}' | $CC -xc - -Wl,--no-as-needed -learly -o early"
    ));
    assert_exact(&lab, "./late ./libdemo.so", PAIRS);
    assert_exact(&lab, "./late ./libdemo.so twice", PAIRS);
    assert_exact(&lab, "./early", &PAIRS.replace("main", "early"));
}

#[test]
fn a_programs_own_functions_with_and_without_pie_and_root() {
    let lab = build(
        "$CC $HERE/{main,demo}.c -o pie; $CC -no-pie -fno-pie $HERE/{main,demo}.c -o fixed; chmod -R a+rwX .",
    );
    for mode in MODES {
        for program in ["pie", "fixed"] {
            lab.sh(&format!(
                "rm -f trace.twr*; {} tracewright record {mode} '{program}:*' ./{program}",
                as_user()
            ));
            assert_eq!(
                counts(&lab.report("")),
                format!("{DEMO_COUNTS}, main 1"),
                "{mode} {program}"
            );
        }
    }
}

#[test]
fn the_graph_has_both_sides_of_each_pair_and_sampled_time() {
    let lab = build(&format!("CC=\"$CC -DWORK=2000\"; {LIBRARY}"));
    record(&lab, "--count libdemo.so", "./library");
    // A sample may fall in an interrupt or a fault, which makes the kernel a callee of any function.
    let graph = lab.report("--view graph --hide '[kernel]:*'");
    let side = |key: &str| -> Vec<_> {
        let rows = graph.row("function", "demo_a")[key].as_array().unwrap().iter();
        rows.map(|row| format!("{} {}", row["function"].as_str().unwrap(), row["calls"])).collect()
    };
    assert_eq!(
        (side("callers"), side("callees")),
        (vec!["demo_b 20000".into(), "main 10000".into()], vec!["inner 90000".to_owned()])
    );
    let own = |name| number(&graph.row("function", name)["self_ns"]);
    assert!(own("inner") > 5 * (own("demo_a") + own("demo_b")));
    assert!(lab.sh("tracewright report --view graph").stdout.contains("← demo_b"));
    assert!(lab.path("trace.twr").metadata().unwrap().len() < 20_000);
    lab.report("--since 1ms").assert_warns("counted calls have no times");
}

#[test]
fn a_caller_chooses_its_own_calls() {
    let lab = build(LIBRARY);
    for mode in MODES {
        let report = record(&lab, &format!("{mode} libdemo.so --caller library"), "./library");
        assert_eq!(counts(&report), "demo_a 10000, demo_b 10000");
    }
}

#[test]
fn a_target_that_matches_nothing_says_what_is_near() {
    let lab = build(&format!("{LIBRARY}; $CC -static $HERE/{{main,demo}}.c -o static"));
    for (flags, words) in [
        ("--count demo_c ./library", ["`--count demo_c` matched no function", "`demo_a`"]),
        (
            "--calls libdemu.so ./library",
            ["`--calls libdemu.so` matched no module", "`libdemo.so`"],
        ),
        ("--count library ./library", ["matched no function", "'library:*'"]),
        ("--count libc.so:demo_a ./library", ["matched no function", "libdemo.so has `demo_a`"]),
        (
            "--count inner --caller librarx ./library",
            ["`--caller librarx` matched no module", "`library`"],
        ),
        (
            "--engine agent --count inner ./static",
            ["`static` is a static program", "link it dynamically"],
        ),
    ] {
        lab.fails(&format!("tracewright record -q {flags}"), 0, &words);
    }
    lab.fails("tracewright record --count 1000 ./library", 125, &["-F HZ"]);
    lab.fails("tracewright record --count libdemo.so: ./library", 125, &["MODULE:FUNCTION"]);
}

mod long_tier {
    use super::*;

    #[test]
    fn every_way_of_building_it_gives_the_same() {
        for compiler in [
            "gcc -pg",
            "gcc -pg -mfentry",
            "gcc -O0",
            "gcc -Os",
            "gcc -fcf-protection -Wl,-z,ibtplt",
            "gcc -Wl,-Bsymbolic -fuse-ld=gold",
            "gcc -fuse-ld=mold",
            "gcc -fpatchable-function-entry=5",
            "gcc -fsanitize=address",
            "clang -O0 -fuse-ld=lld -Wno-unknown-attributes",
            "musl-gcc",
        ] {
            let (program, flags) = compiler.split_once(' ').unwrap_or((compiler, ""));
            let lab = build(&format!("CC=\"{program} $FLAGS {flags}\"; {LIBRARY}"));
            for mode in MODES {
                let report =
                    record(&lab, &format!("{mode} 'libdemo.so:demo_*' {mode} inner"), "./library");
                assert_eq!(
                    (&*counts(&report), &*pairs(&lab, "")),
                    (DEMO_COUNTS, PAIRS),
                    "{compiler} {mode}"
                );
            }
        }
    }
}
