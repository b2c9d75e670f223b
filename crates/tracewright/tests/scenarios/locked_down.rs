//! Where perf events are denied, as in a default container, the agent's timers take the samples.

use crate::lab::{Lab, OUTERMOST, Report, as_user, assert_about_ms, number};
use crate::tracepoints::expect::build;
use serde_json::json;

fn with(name: &str) -> Lab {
    build(&format!("$CC -g -DSELDOM $PROGRAMS/cpu/{name}.c -o {name}"))
}

/// Runs a command as an ordinary user, who may use neither perf_event_open nor bpf.
fn locked_down(lab: &Lab, command: &str) -> tracewright_testkit::Finished {
    lab.sh(&format!(
        "[ -e deny ] || gcc $PROGRAMS/deny_perf.c -o deny; {} ./deny {command}",
        as_user()
    ))
}

#[test]
fn the_first_command_works_and_says_what_sampled() {
    let lab = with("shares");
    let said = locked_down(&lab, "tracewright record -- ./shares").stderr;
    let line =
        said.lines().find(|line| line.contains("sampled by the agent's CPU timers")).expect(&said);
    let report = lab.report("");
    let rate = format!("at {} Hz", report.health["sample_rate"]);
    assert!(
        [&rate, "seccomp filter", "block signal 33"].iter().all(|it| line.contains(it)),
        "{line}"
    );
    assert_eq!(report.health["engine"], "agent");
    assert!(
        20 * number(&report.health["complete_stacks"]) >= 19 * number(&report.health["samples"])
    );
    // An emulator's clock also counts the time that its host takes away, so there is no upper bound here.
    for (function, time) in [("heavy", 300), ("outer", 400), ("helper", 200), ("in_child", 100)] {
        assert!(
            number(&report.row("function", function)["total_ns"]) >= time * 1_000_000 / 2,
            "{report:#?}"
        );
    }
    assert_eq!(lab.records("exit", "").len(), 2);
}

#[test]
fn every_source_works_and_so_do_scripts() {
    let lab = build("$CC -g $PROGRAMS/live/service.c -o service; echo 500 >input");
    let sources = "--cpu -e 'service:*' --count service:grind --calls service:request --locks";
    assert!(
        locked_down(&lab, &format!("tracewright record {sources} -- ./service <input"))
            .stdout
            .ends_with("ok\n")
    );
    let events = lab.report("--view events");
    for name in ["service:request", "service:mark"] {
        assert_eq!(events.row("name", name)["count"], 500);
    }
    let functions = lab.report("--view flat");
    assert_eq!(
        json!([functions.row("function", "request")["calls"], functions.health["lost"]]),
        json!([500, 0])
    );
    assert!(number(&functions.row("function", "grind")["calls"]) >= 2);
    assert!(number(&lab.report("--view locks").row("lock", "shared_lock")["acquired"]) >= 500);
    let script =
        r#"global sum probe process.function("request") { sum += $id } probe end { println(sum) }"#;
    let printed =
        locked_down(&lab, &format!("tracewright run -e '{script}' -- ./service <input")).stdout;
    assert!(printed.ends_with("ok\n124750\n"), "{printed}");
}

#[test]
fn stacks_of_any_depth_are_complete() {
    let lab = with("stacks");
    let deep = [&["recurse"; 20_000][..], &["main"]].concat();
    for (arguments, callers) in [
        ("frames 20000", &deep[..]),
        ("touched 1000000", &["large_frame", "main"]),
        ("untouched 1000000", &["large_frame", "main"]),
        ("alternate", &["interrupted", "main"]),
    ] {
        lab.sh(&format!("tracewright record --engine agent -- sh -c 'for _ in 1 2; do ./stacks {arguments}; done'"));
        for (stack, end) in lab.stacks_from("leaf", "") {
            let has_callers = stack.windows(callers.len()).any(|it| it == callers);
            assert!(
                has_callers && end == "complete" && stack.last().unwrap() == OUTERMOST,
                "{arguments}: {end}"
            );
        }
        assert_about_ms(&lab.report("").row("function", "leaf")["total_ns"], 400);
    }
    lab.sh("tracewright record -- ./stacks touched 1000000");
    lab.report("").assert_warns("`record --engine agent`");
}

#[test]
fn the_programs_signals_sleeps_loader_and_allocator_are_left_alone() {
    let lab = with("own_signals");
    assert_eq!(locked_down(&lab, "tracewright record -- ./own_signals").stdout, "ok\n");
    let report = lab.report("");
    for function in ["load_and_allocate", "work_and_sleep", "main"] {
        assert!(number(&report.row("function", function)["total_ns"]) > 0);
    }
}

#[test]
fn a_child_that_ends_during_a_sample_wakes_no_thread() {
    let lab = build("$CC $PROGRAMS/live/parent.c -o parent");
    let recorder = lab.start("tracewright record --engine agent ./parent");
    lab.until("(( $(tracewright print --function have_children | grep -c sample) >= 50 ))");
    let finished = recorder.finish();
    assert_eq!((finished.status, &*finished.stdout), (0, "ok\n"));
}

#[test]
fn what_the_timers_cannot_see_is_reported() {
    let lab = with("own_signals");
    locked_down(&lab, "tracewright record -- ./own_signals blocked");
    lab.report("").assert_warns("of the CPU time has no samples");
    lab.sh("gcc -O2 -static -pthread $PROGRAMS/cpu/shares.c -o static; tracewright record --engine agent ./static");
    lab.report("")
        .assert_warns("`static` is a static program, which the agent's timers cannot sample");
}

mod long_tier {
    use super::*;

    #[test]
    fn shares_agree_with_the_perf_engine_within_three_points() {
        let lab = with("shares");
        let shares = |report: Report| {
            let time = |function| number(&report.row("function", function)["total_ns"]) as f64;
            let all: u64 = report.rows.iter().map(|row| number(&row["self_ns"])).sum();
            ["heavy", "light", "helper", "in_child"]
                .map(|function| 100.0 * time(function) / all as f64)
        };
        let thrice = "-- sh -c './shares; ./shares; ./shares'";
        lab.sh(&format!("tracewright record -o perf.twr {thrice}"));
        locked_down(&lab, &format!("tracewright record {thrice}"));
        assert_eq!(lab.report("perf.twr").health["engine"], "kernel");
        assert_eq!(lab.report("").health["warnings"], json!([]));
        let (by_perf, by_timers) = (shares(lab.report("perf.twr")), shares(lab.report("")));
        assert!(
            by_perf.iter().zip(by_timers).all(|(a, b)| (a - b).abs() <= 3.0),
            "{by_perf:?} {by_timers:?}"
        );
    }
}
