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
