//! A running process is recorded with its descendants, and through whichever thread it has.

use super::{assert_ends_well, record, stop};
use crate::calls::expect::{build, counts};
use crate::lab::Lab;

fn with_family() -> Lab {
    build("$CC $PROGRAMS/habits/family.c -o family")
}

#[test]
fn children_that_were_there_are_recorded_unless_they_are_left_out() {
    let lab = with_family();
    let mut service = lab.start("./family");
    for engine in ["agent", "kernel"] {
        for (flag, expected) in [("", "serve 20"), ("--no-inherit", "serve 10")] {
            let flags = format!("--engine {engine} --count family:serve {flag}");
            let recorder = record(&lab, "", service.pid(), &flags);
            service.tell("");
            stop(recorder);
            assert_eq!(counts(&lab.report("--view flat")), expected, "{flags}");
        }
    }
    assert_ends_well(service);
}

#[test]
fn a_launched_programs_children_can_be_left_out() {
    let lab = with_family();
    lab.sh("echo | tracewright record --cpu --count family:serve --no-inherit ./family");
    assert_eq!(counts(&lab.report("--view flat")), "serve 10");
    assert_eq!(lab.report("--view processes").rows.len(), 1);
}

#[test]
fn the_main_thread_has_left() {
    let lab = build("$CC -pthread $PROGRAMS/habits/habits.c -o habits");
    let mut service = lab.start("./habits main-leaves");
    let recorder = record(&lab, "", service.pid(), "--count habits:step");
    service.tell("");
    stop(recorder);
    assert_eq!(counts(&lab.report("--view flat")), "step 10");
}

#[test]
fn a_killed_recorder_keeps_its_counts() {
    let lab = with_family();
    let mut service = lab.start("./family");
    let recorder = record(&lab, "", service.pid(), "--count family:serve");
    service.tell("");
    lab.until("tracewright report --json 2>/dev/null | grep -Eq '\"calls\": ?20'");
    drop(recorder);
    assert_eq!(counts(&lab.report("--view flat")), "serve 20");
    assert_ends_well(service);
}

#[test]
fn a_suspended_recorder_does_not_hold_up_a_dlopen() {
    let lab = with_family();
    lab.sh("echo 'int plugin;' | gcc -shared -fPIC -xc - -o plugin.so");
    let service = lab.start("./family ./plugin.so");
    let recorder = record(&lab, "", service.pid(), "--count family:serve");
    lab.sh(&format!("kill -STOP {}", recorder.pid()));
    assert_ends_well(service);
    lab.sh(&format!("kill -CONT {}", recorder.pid()));
    recorder.finish();
    lab.report("").assert_warns("went ahead before the recorder had answered");
}

#[test]
fn most_of_the_reserve_of_thread_local_storage_is_left() {
    let lab = with_family();
    lab.write("large.c", "__thread char state[1000]; char *get(void) { return state; }");
    lab.sh("gcc -shared -fPIC -ftls-model=initial-exec large.c -o large.so");
    let service = lab.start("./family ./large.so");
    stop(record(&lab, "", service.pid(), "--count family:serve"));
    assert_ends_well(service);
}

fn check_that_threads_sleep_on(count: u32) {
    let lab = build("$CC $PROGRAMS/habits/crowds.c -pthread -o crowds");
    let service = lab.start(&format!("./crowds threads {count}"));
    lab.sh(&format!(
        "ulimit -n 20000; tracewright record -p {} --locks --duration 1ms",
        service.pid()
    ));
    assert_ends_well(service);
}

#[test]
fn a_thousand_threads_sleep_on() {
    check_that_threads_sleep_on(1000);
}

#[test]
fn a_second_recorder_is_told_of_the_first() {
    let lab = with_family();
    let service = lab.start("./family");
    let first = record(&lab, "", service.pid(), "--calls family:serve -o first.twr");
    stop(record(&lab, "", service.pid(), ""));
    lab.report("").assert_warns("another recorder has its agent");
    stop(first);
    assert_ends_well(service);
}

#[test]
fn a_stranger_whose_segment_has_the_same_id_is_left_alone() {
    let lab = with_family();
    // Each pair has a namespace of its own, in which ids start at 0.
    let start_pair = |output: &str| {
        let service = lab.start("unshare --ipc ./family");
        let recorder =
            record(&lab, "", service.pid(), &format!("--count family:serve -o {output}"));
        (service, recorder)
    };
    let (service, recorder) = start_pair("first.twr");
    let (stranger, its_recorder) = start_pair("second.twr");
    // What a killed recorder has left behind is for the next that enters that process to take out.
    drop(its_recorder);
    stop(recorder);
    assert!(!super::changed_code(stranger.pid()).is_empty());
    assert_ends_well(service);
    assert_ends_well(stranger);
}

mod long_tier {
    #[test]
    fn ten_thousand_threads_sleep_on() {
        super::check_that_threads_sleep_on(10_000);
    }
}
