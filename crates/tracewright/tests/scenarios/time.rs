//! Time is charged to whoever spent it, by the program's own clocks.

use crate::calls::build;
use crate::lab::{Lab, assert_about_ms, number, strings};
use serde_json::json;

/// Also gives the numbers that the case prints.
fn recorded(flags: &str, case: &str) -> (Lab, Vec<u64>) {
    let lab = build("$CC -pthread $PROGRAMS/time/cases.c -o cases");
    let printed = lab.sh(&format!("tracewright record {flags} -- ./cases {case}")).stdout;
    let numbers = printed.split_whitespace().map(|it| it.parse().unwrap()).collect();
    (lab, numbers)
}

#[test]
fn sampling_does_not_fall_in_step_with_the_program() {
    let (lab, used) = recorded("", "lockstep");
    let report = lab.report("");
    for (function, used) in ["first_half", "second_half"].into_iter().zip(used) {
        assert_about_ms(&report.row("function", function)["total_ns"], used / 1_000_000);
    }
}

#[test]
fn threads_shorter_than_a_period_have_their_share() {
    let (lab, used) = recorded("", "short_threads");
    let report = lab.report("--view processes");
    assert_about_ms(&report.rows[0]["cpu_ns"], used[0] / 1_000_000);
    let flat = lab.report("");
    let in_rows: u64 = flat.rows.iter().map(|row| number(&row["self_ns"])).sum();
    assert_eq!(in_rows, report.rows[0]["cpu_ns"]);
    assert!(number(&flat.row("function", "errand")["samples"]) > 0);
    flat.row("function", "[no stack: it ran, but was not sampled]");
}

#[test]
fn the_wait_for_a_cpu_after_a_wake_up_is_no_sleep() {
    let (lab, waited) = recorded("--cpu --off-cpu --calls doze", "wake_ups");
    let report = lab.report("--view slowest");
    let preempted = number(&report.rows[0]["preempted_ns"]);
    // In a pid namespace, the kernel's wake-ups name threads by ids that we do not have.
    let is_in_first_namespace = lab.sh("readlink /proc/self/ns/pid").stdout == "pid:[4026531836]\n";
    let has_tracefs = lab.sh("cat /proc/filesystems").stdout.contains("tracefs");
    let has_wake_ups = is_in_first_namespace && has_tracefs;
    assert_eq!(report.health["has_wake_ups"], has_wake_ups);
    let asleep = if has_wake_ups { 0 } else { number(&report.rows[0]["sleeping_ns"]) };
    assert!(preempted + asleep >= waited[0] / 2, "{waited:?} {report:#?}");
}

#[test]
fn time_before_an_exec_is_the_old_programs() {
    let lab = Lab::new();
    lab.sh("tracewright record --cpu --off-cpu -- sh -c 'sleep 0.2; exec /bin/true'");
    let report = lab.report("--view processes");
    assert!(number(&report.row("comm", "sh")["sleeping_ns"]) >= 100_000_000, "{report:#?}");
    assert_eq!(report.row("comm", "true")["pid"], report.row("comm", "sh")["pid"]);
}

#[test]
fn a_semaphore_that_processes_share_as_a_mutex_is_contention() {
    let (lab, _) = recorded("--locks", "semaphore");
    let report = lab.report("");
    let gate = report.row("kind", "semaphore");
    assert_eq!(json!([gate["idle"], gate["contended"]]), json!([false, 3]), "{gate:#}");
    assert!(strings(&gate["holders"][0]["stack"]).contains(&"hold".into()), "{gate:#}");
}

#[test]
fn a_call_counts_where_it_never_returns_and_where_it_spans_the_window() {
    let (lab, _) = recorded("--cpu --calls job", "unfinished");
    let longest = &lab.report("--view slowest").rows[0];
    assert_eq!(longest["end"], "unfinished");
    assert_about_ms(&lab.report("--during job").row("function", "job")["total_ns"], 100);

    let since = number(&longest["time"]) + 10_000_000;
    let window = format!("--since {since}ns --until {}ns", since + 20_000_000);
    assert_eq!(lab.report(&window).row("function", "job")["timed_total_ns"], 20_000_000);
    assert_eq!(lab.report(&format!("--view slowest {window}")).rows[0]["time"], longest["time"]);
}

#[test]
fn a_call_has_its_time_in_each_file_that_it_spans() {
    let lab = build("$CC -pthread $PROGRAMS/time/cases.c -o cases");
    let recorder = lab.start("tracewright record --rotate 100ms --calls shift -- ./cases shift");
    let next = lab.sh("ls | grep -c '^trace.*twr$'").stdout.trim().parse::<u32>().unwrap() + 2;
    lab.until(&format!("[ -s trace-{next}.twr ]"));
    recorder.finish();
    let middle = lab.report(&format!("trace-{next}.twr"));
    let row = middle.row("function", "shift");
    assert!(number(&row["timed_total_ns"]) >= 100_000_000 && row["calls"] != 1, "{row:#}");
}

#[test]
fn a_call_counts_at_any_depth_and_recursion_once() {
    let (lab, _) = recorded("--calls descend --calls bottom", "deep");
    let report = lab.report("");
    let outermost = &lab.report("--view slowest --limit 1").rows[0];
    assert_eq!(report.row("function", "descend")["timed_total_ns"], outermost["duration"]);
    assert!(number(&report.row("function", "bottom")["timed_self_ns"]) >= 19_000_000);
}

#[test]
fn calls_that_min_duration_left_out_are_spoken_of() {
    let (lab, _) = recorded("--calls bottom --min-duration 1ms", "deep");
    lab.report("").assert_warns("shorter than 1ms were left out");
}
