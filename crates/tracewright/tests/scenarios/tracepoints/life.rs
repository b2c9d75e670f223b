//! Whatever a program does from its first constructor to its end, its events are all there.

use super::expect::{build, build_life, record, record_with};
use crate::lab::{Report, as_user, number, strings};
use std::collections::BTreeSet;

#[test]
fn constructors_and_destructors_for_any_user_with_or_without_perf_events() {
    for prefix in ["", as_user(), "./deny"] {
        let lab = build_life("lifecycle");
        lab.sh("gcc $PROGRAMS/deny_perf.c -o deny");
        let trace = record_with(&lab, prefix, "", "./lifecycle");
        trace.assert_exactly("life:hit 7");
        assert_eq!(trace.numbers("life:hit"), Vec::from_iter(1..=7));
    }
}

#[test]
fn children_are_followed_with_or_without_perf_events() {
    let lab = build_life("processes lifecycle");
    lab.sh("gcc $PROGRAMS/deny_perf.c -o deny");
    for prefix in ["", "./deny"] {
        let run = |mode| {
            record_with(&lab, prefix, "--linger 60s", &format!("./processes {mode} ./lifecycle"))
        };
        let fork = run("fork");
        fork.assert_exactly("life:after 1000, life:before 10, life:child 1000");
        let (parent, child) = (fork.only("pid", "life:after"), fork.only("pid", "life:child"));
        assert_eq!(fork.only("tid", "life:child"), child);
        let forks = fork.of_kind("fork").filter(|it| it["pid"] == child);
        assert_eq!(Vec::from_iter(forks.map(|it| number(&it["parent"]))), [parent]);

        let daemon = run("daemon");
        daemon.assert_exactly("life:after 1000, life:before 10");
        assert_ne!(daemon.only("pid", "life:before"), daemon.only("pid", "life:after"));

        let vfork = run("vfork");
        vfork.assert_exactly("life:after 1000, life:before 10, life:child 10, life:hit 7");
        assert_eq!(vfork.only("tid", "life:before"), vfork.only("tid", "life:after"));
        assert_eq!(vfork.only("pid", "life:child"), vfork.only("pid", "life:hit"));

        let spawn = run("spawn");
        spawn.assert_exactly("life:after 1000, life:before 10, life:hit 7");
        let execs = spawn.of_kind("exec").filter(|it| it["pid"] == spawn.only("pid", "life:hit"));
        assert_eq!(Vec::from_iter(execs.map(|it| strings(&it["argv"]))), [["./lifecycle"]]);

        let exec = run("thread-exec");
        exec.assert_exactly("life:before 10, life:hit 7, life:thread 10");
        assert_eq!(exec.only("tid", "life:before"), exec.only("tid", "life:hit"));
        assert!(exec.named("life:hit").all(|event| event["comm"] == "lifecycle"));
    }
}

#[test]
fn a_sudden_end_loses_nothing() {
    let lab = build_life("processes");
    for (mode, status) in [("_exit", 3), ("abort", 134), ("kill", 137)] {
        let trace = record(&lab, &format!("./processes {mode}"));
        assert_eq!((trace.status, trace.counts()), (status, "life:before 10".into()));
        trace.assert_healthy();
    }
}

#[test]
fn a_program_that_runs_without_the_agent_is_named() {
    let lab = build_life("processes lifecycle");
    lab.sh("gcc $PROGRAMS/deny_perf.c -o deny");
    for launcher in ["./deny", as_user()] {
        let trace = record(&lab, &format!("./processes exec {launcher} ./lifecycle"));
        assert_eq!((trace.status, trace.counts()), (0, "life:before 10".into()), "{launcher}");
        trace.assert_warns("`lifecycle` ran without the agent");
    }
}

#[test]
fn a_child_with_an_environment_of_its_own_is_followed() {
    let lab = build_life("processes lifecycle");
    let trace = record(&lab, "./processes exec env -i ./lifecycle");
    trace.assert_exactly("life:before 10, life:hit 7");
}

#[test]
fn a_setuid_program_is_named() {
    let lab = build_life("processes");
    let trace = record_with(&lab, as_user(), "", "./processes spawn su --version");
    assert_eq!(trace.counts(), "life:after 1000, life:before 10");
    trace.assert_warns("ran a privileged program");
}

#[test]
fn losing_descriptors_folders_or_privileges_loses_no_events() {
    let lab = build("$CC $PROGRAMS/life/surroundings.c -o surroundings; plugin one");
    for mode in ["descriptors", "chdir", "chroot", "unprivileged"] {
        let trace = record_with(&lab, "", "--buffer 64K", &format!("./surroundings {mode}"));
        trace.assert_exactly("life:before 10, life:child 10, life:thread 5000, one:hit 10");
        assert_ne!(trace.only("pid", "life:child"), trace.only("pid", "life:before"));
    }
    assert_eq!(std::fs::read(lab.path("reused")).unwrap(), b"");
}

#[test]
fn the_programs_own_handlers_run_and_emit() {
    let lab = build_life("handlers");
    for options in ["", "--cpu"] {
        let trace = record_with(&lab, "", options, "./handlers");
        let counts = "life:main 50000, life:prof 1000, life:segv 1, life:trap 1";
        assert_eq!((trace.counts(), &*trace.stdout), (counts.into(), "1000 1 1\n"));
        assert!(trace.numbers("life:main").into_iter().eq(0..50_000));
        assert!(trace.numbers("life:prof").into_iter().eq(0..1000));
    }
}

#[test]
fn events_nest_six_deep_and_a_seventh_is_counted_as_lost() {
    let lab = build_life("interrupted");
    for stack in ["same", "alternate"] {
        let trace = record(&lab, &format!("./interrupted {stack} 6"));
        trace.assert_exactly("life:after 100, life:touch 6");
        assert_eq!(trace.numbers("life:touch"), Vec::from_iter(0..6));
    }
    let trace = record(&lab, "./interrupted same 7");
    assert_eq!(trace.counts(), "life:after 100, life:touch 6");
    assert_eq!(trace.health["lost"], 1);
}

#[test]
fn a_jump_out_of_an_interrupted_event_loses_only_that_event() {
    let lab = build_life("interrupted");
    let trace = record_with(&lab, "", "--buffer 64K", "./interrupted jump 50");
    assert_eq!((trace.status, trace.counts()), (0, "life:after 5000".into()));
    assert_eq!(trace.health["lost"], 50);
}

/// The health of a recording whose recorder is stopped while that many threads come and go.
fn health_after_stall(threads: u32) -> Report {
    let lab = build_life("stall");
    // One CPU's ring is to take it all.
    let record = "timeout 30 taskset -c 0 tracewright record -e 'life:*' --linger 1h";
    lab.sh(&format!("{record} -- ./stall {threads}"));
    lab.report("")
}

#[test]
fn a_burst_of_threads_outlasts_a_stalled_recorder() {
    assert_eq!(health_after_stall(4000).health["lost"], 0);
}

#[test]
fn a_process_whose_exit_was_lost_is_not_awaited() {
    let report = health_after_stall(20_000);
    report.assert_warns("records of forks, execs and mappings were lost");
    assert!(!report.health["warnings"].to_string().contains("outlived"), "{:#}", report.health);
}

mod long_tier {
    use super::*;

    #[test]
    fn ten_thousand_idle_threads_do_not_stall_the_others() {
        let trace = record_with(&build_life("threads"), "", "--buffer 1M", "./threads idle 10000");
        trace.assert_exactly("life:main 50000, life:thread 10000, life:woken 10000");
        let tids = |name| BTreeSet::from_iter(trace.named(name).map(|event| number(&event["tid"])));
        assert!(tids("life:thread").len() == 10_000 && tids("life:thread") == tids("life:woken"));
    }

    #[test]
    fn ten_thousand_short_threads_with_small_stacks() {
        let lab = build_life("threads");
        record(&lab, "./threads short 10000").assert_exactly("life:thread 10000");
        let with_stacks = record_with(&lab, "", "--stacks", "./threads short 100");
        with_stacks.assert_exactly("life:thread 100");
        assert!(with_stacks.of_kind("event").all(|event| event["stack"][0] == "short_thread"));
    }
}
