//! Who has ended each sleep.

use super::{lab_with, passes};
use crate::lab::{Lab, as_user};
use serde_json::Value;

fn sleeps_in(lab: &Lab, function: &str) -> Vec<Value> {
    let sleeps = lab.records("sleep", &format!("--function {function}")).into_iter();
    let is_own = |it: &Value| !passes(it, "stack", "await_sleep") && !passes(it, "stack", "fork");
    sleeps.filter(is_own).collect()
}

#[test]
fn each_way_of_waking_has_its_waker_and_its_stack() {
    let lab = lab_with("wakers");
    lab.sh("tracewright record --off-cpu -- ./wakers");
    let waker = &lab.records("thread_start", "")[0]["tid"];
    for way in ["futex", "pipe", "tcp", "eventfd", "epoll"] {
        let sleep = sleeps_in(&lab, &format!("await_{way}")).pop().unwrap();
        assert_eq!((&sleep["woken_by"], &sleep["waker_tid"]), (&"thread".into(), waker), "{sleep}");
        assert!(passes(&sleep, "waker_stack", &format!("wake_{way}")), "{sleep}");
        assert_eq!(sleep["waker_stack_end"], "complete");
    }
    let child = &lab.records("fork", "")[0]["pid"];
    assert_eq!(&sleeps_in(&lab, "await_child").pop().unwrap()["waker_tid"], child);
    assert!(lab.sh("tracewright print").stdout.contains("woken by"));
}

#[test]
fn a_timer_is_no_thread_even_on_a_busy_threads_cpu() {
    let lab = lab_with("wakers");
    lab.sh("tracewright record --off-cpu -- taskset -c 0 ./wakers");
    let sleeps = sleeps_in(&lab, "await_timer");
    let is_timer = |it: &Value| it["woken_by"] == "interrupt" && it["waker_tid"].is_null();
    assert!(sleeps.len() >= 15 && sleeps.iter().all(is_timer), "{sleeps:#?}");
}

#[test]
fn a_process_that_is_not_recorded_is_outside_and_leaves_the_sleep_on_the_path() {
    let lab = lab_with("wakers");
    lab.sh("mkfifo line");
    let mut recorder =
        lab.start("sh -c 'echo; exec tracewright record --off-cpu -- ./wakers line'");
    let pid = recorder.next_line();
    lab.until(&format!("grep -q pipe_read /proc/{}/wchan", pid.trim()));
    lab.sh("echo >line");
    assert_eq!(recorder.finish().status, 0);
    assert_eq!(sleeps_in(&lab, "await_stranger").pop().unwrap()["woken_by"], "outside");
    let path = lab.report("--view critical --function await_stranger");
    assert_eq!(path.row("state", "sleeping")["woken_by"], "outside");
}

#[test]
fn without_the_right_to_see_them_no_waker_is_made_up() {
    let lab = lab_with("wakers");
    lab.sh(&format!("{} tracewright record --off-cpu -- ./wakers", as_user()));
    let sleeps = lab.records("sleep", "");
    assert!(sleeps.len() > 20 && sleeps.iter().all(|it| it["woken_by"].is_null()), "{sleeps:#?}");
    assert_eq!(lab.report("").health["has_wakers"], false);
}
