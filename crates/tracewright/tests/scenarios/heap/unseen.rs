//! What cannot be recorded is said.

use super::with;
use crate::lab::Lab;

#[test]
fn after_lost_records_what_is_live_is_uncertain() {
    let lab = with("phases");
    // The recorder is stopped while the program fills its buffer.
    let mut program = lab.start("tracewright record --heap --on-full drop --buffer 64K ./phases");
    lab.sh(&format!("kill -STOP {}", program.pid()));
    program.tell("sampled");
    lab.sh(&format!("kill -CONT {}", program.pid()));
    program.tell("leak");
    program.finish();
    let health = lab.report("").health;
    assert!(health["lost"] != 0 && health["heap"]["uncertain"] == true, "{health:#}");
    let text = lab.sh("tracewright report").stdout;
    assert!(text.contains("Left at the end (uncertain"), "{text}");
    lab.fails("tracewright report --baseline trace.twr --fail-above 50", 1, &["cannot judge"]);
}

/// `build` makes a `program`, about which both the recorder and the report have to say `words`.
#[cfg(target_arch = "x86_64")]
#[track_caller]
pub fn assert_is_named(lab: &Lab, build: &str, words: &str) {
    let said = lab
        .try_sh(&format!("{build}; echo leak | COLUMNS=500 tracewright record --heap ./program"))
        .stderr;
    assert!(said.contains(words), "{build}: {said}");
    lab.report("").assert_warns(words);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn an_allocator_that_cannot_be_hooked_is_named() {
    let lab = Lab::new();
    let c = "gcc -O1 -fno-builtin -pthread $PROGRAMS/heap/phases.c -o program";
    for (flags, words) in [
        (
            "-s -Wl,--exclude-libs,ALL -l:libjemalloc_pic.a -lm",
            "program has jemalloc linked in with no symbols",
        ),
        ("-fsanitize=address", "sanitizer's allocator"),
        ("-static", "static"),
    ] {
        assert_is_named(&lab, &format!("{c} {flags}"), words);
    }
    let rust = "rustc --edition 2024 -O --cfg own $PROGRAMS/heap/figures.rs -o program";
    assert_is_named(&lab, rust, "global allocator of its own");
}

#[test]
fn wrong_flags_are_refused() {
    let lab = Lab::new();
    lab.fails("tracewright record --heap-every 0 true", 125, &["--heap-every"]);
    lab.fails("tracewright record --heap-every lots true", 125, &["--heap-every"]);
    let kernel = lab.try_sh("tracewright record --heap --engine kernel true");
    assert!(kernel.status != 0 && kernel.stderr.contains("agent"), "{kernel:?}");
    for flag in ["--view heap", "--weight peak"] {
        let shown = lab.try_sh(&format!("tracewright record true; tracewright report {flag}"));
        assert!((shown.stdout + &shown.stderr).contains("--heap"), "{flag}");
    }
}
