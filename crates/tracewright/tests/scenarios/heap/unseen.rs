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

#[cfg(target_arch = "x86_64")]
#[test]
fn an_allocator_that_cannot_be_hooked_is_named() {
    let lab = Lab::new();
    lab.write("main.go", "package main\nfunc main() {}\n");
    let c = "gcc -O1 -fno-builtin -pthread $PROGRAMS/heap/phases.c -o program";
    for (build, words) in [
        (
            format!("{c} -s -Wl,--exclude-libs,ALL -l:libjemalloc_pic.a -lm"),
            "program has jemalloc linked in with no symbols",
        ),
        (format!("{c} -fsanitize=address"), "sanitizer's allocator"),
        (format!("{c} -static"), "static"),
        (
            "rustc --edition 2024 -O --cfg own $PROGRAMS/heap/figures.rs -o program".into(),
            "global allocator of its own",
        ),
        (
            "go build -buildmode=pie -ldflags=-linkmode=external -o program main.go".into(),
            "Go's allocator",
        ),
    ] {
        let said = lab
            .try_sh(&format!(
                "{build}; echo leak | COLUMNS=500 tracewright record --heap ./program"
            ))
            .stderr;
        assert!(said.contains(words), "{build}: {said}");
        lab.report("").assert_warns(words);
    }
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
