//! Functions that are hard to hook, or to name.

use super::expect::{MODES, build, calls_by_name, counts, pairs, record, remarks};
use crate::lab::number;

#[test]
fn odd_first_instructions_keep_their_meaning_and_every_register() {
    let lab = build(
        "$CC -shared $HERE/shapes.S -Wl,-Bsymbolic -o libshapes.so; $CC $HERE/shapes.c -lshapes -o shapes",
    );
    for flags in [
        "--count libshapes.so",
        "--calls libshapes.so",
        "--args --stacks --calls 'libshapes.so:*' --depth 1",
    ] {
        let report = record(&lab, flags, "./shapes");
        let skipped = remarks(&report, "skipped");
        assert_eq!(Vec::from_iter(skipped.keys()), ["crowded", "returns_into_start"], "{flags}");
        assert!(
            skipped["crowded"].contains("shorter")
                && skipped["returns_into_start"].contains("a call returns")
        );
        report.assert_warns("2 of 19 matching functions in libshapes.so could not be hooked");
        if !flags.contains("--depth") {
            let found = calls_by_name(&report);
            let expected = |name: &str| match name {
                "round_trip" | "touches_nothing" => 100_000,
                "short_before_padding" => 200,
                _ => 100,
            };
            assert!(
                found.len() == 15 && found.iter().all(|(name, &count)| count == expected(name)),
                "{found:#?}"
            );
        }
    }
    record(&lab, "--args --calls touches_nothing", "./shapes");
}

pub const NAMES: &str = "echo 'V1 { global: versioned; }; V2 { global: *; local: *_version; } V1;' >versions
    $CC -DLIBRARY -shared -fPIC -O3 $HERE/names.c -Wl,--version-script=versions -o libnames.so
    nm libnames.so >symbols; grep -q 'cloned.*constprop' symbols; [[ $HOSTTYPE != x86_64 ]] || grep -q 'has_cold_part.cold' symbols
    $CC -fno-builtin $HERE/names.c -lnames -o names";

#[test]
fn each_call_counts_once_under_the_name_that_was_called() {
    let lab = build(NAMES);
    for mode in MODES {
        let report = record(&lab, &format!("{mode} libnames.so"), "./names");
        let expected = "chosen 100, cloned 100, first_version 100, has_cold_part 100, inlines 100, never_returns 1, original 200, \
                        rarely 10, tail_first 100, tail_last 100, tail_middle 100, versioned 100";
        assert_eq!(counts(&report), expected, "{mode}");
        assert_eq!(
            pairs(&lab, "--function 'tail_*'"),
            "main>tail_first 100, tail_first>tail_middle 100, tail_middle>tail_last 100"
        );
        assert_eq!(pairs(&lab, "--function rarely"), "has_cold_part>rarely 10");
    }
}

#[test]
fn a_name_covers_its_aliases_versions_and_implementations() {
    let lab = build(NAMES);
    for mode in MODES {
        let targets = ["__also_known", "versioned", "strcmp", "memcpy", "time", "only_inlined"]
            .map(|name| format!("{mode} {name}"));
        let report = record(&lab, &format!("{} --caller names", targets.join(" ")), "./names");
        assert_eq!(
            counts(&report),
            "__also_known 200, memcpy 100, strcmp 100, versioned 200",
            "{mode}"
        );
        assert!(remarks(&report, "skipped")["time"].contains("IFUNC"));
        report.assert_warns("inlined `only_inlined` in 1 place");
    }
}

#[test]
fn a_tail_call_ends_with_the_call_that_made_it() {
    let lab = build(NAMES);
    record(&lab, "--args --calls 'tail_*' --calls never_returns", "./names");
    let leaves = lab.records("leave", "");
    let first: Vec<_> =
        leaves[..3].iter().map(|it| format!("{} {}", it["name"], it["unwound"])).collect();
    assert_eq!(first, [r#""tail_last" false"#, r#""tail_middle" false"#, r#""tail_first" false"#]);
    assert!(
        leaves.len() == 300
            && leaves[..3].iter().all(|leave| leave["return"] == number(&leaves[0]["return"]))
    );
}

#[test]
fn threads_and_signal_handlers_lose_no_call() {
    let lab = build("$CC -pthread $HERE/crowd.c -o crowd");
    for mode in MODES {
        for arguments in ["4 500000", "10000 3"] {
            let made =
                lab.sh(&format!("tracewright record {mode} work ./crowd {arguments}")).stdout;
            assert_eq!(counts(&lab.report("")), format!("work {made}"), "{mode} {arguments}");
        }
    }
    let made: u64 = lab
        .sh("tracewright record --calls work --on-full drop --buffer 64K ./crowd 4 500000")
        .stdout
        .parse()
        .unwrap();
    let health = lab.report("").health;
    assert!(
        number(&health["timed_calls"]) + number(&health["lost"]) >= made && health["lost"] != 0,
        "{health}"
    );
}

#[test]
fn a_module_that_cannot_be_changed_is_refused_by_name() {
    let lab = build(
        "echo '__attribute__((used, section(\".go.buildinfo\"))) int mark = 1;' >go.c
         $CC $HERE/{main,demo}.c go.c -o go
         $CC -shared -fno-pic -mcmodel=large $HERE/demo.c -Wl,-z,notext -o libdemo.so; $CC $HERE/main.c -ldemo -o moved",
    );
    for (program, reason) in [("./go", "Go program"), ("./moved", "the loader changes")] {
        let report = record(&lab, "--calls 'demo_*'", program);
        assert!(report.rows.is_empty() && remarks(&report, "skipped")["demo_a"].contains(reason));
    }
}
