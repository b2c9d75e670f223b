//! The kernel's tracepoints.

use crate::lab::Lab;

#[test]
fn a_tracepoint_has_typed_fields_and_an_exact_count() {
    let lab = Lab::new();
    let command = "sh -c '/bin/true; /bin/true; /bin/echo'";
    lab.sh(&format!("tracewright record --kernel-event 'sched:sched_process_*' {command}"));
    let events = lab.records("event", "");
    let execs = events.iter().filter(|event| event["name"] == "sched:sched_process_exec");
    let execs: Vec<_> = execs.collect();
    assert_eq!(execs.len(), 4);
    assert_eq!(execs[3]["fields"]["filename"], "/bin/echo");
    assert_eq!(execs[3]["fields"]["pid"], execs[3]["pid"]);
    assert_eq!(lab.report("--view events").row("name", "sched:sched_process_fork")["count"], 3);
}

#[test]
fn a_filter_chooses_by_field() {
    let lab = Lab::new();
    lab.sh(r#"tracewright record --kernel-event sched:sched_process_exec \
                  --filter 'filename == "/bin/true"' sh -c '/bin/true; /bin/echo; /bin/true'"#);
    assert_eq!(lab.records("event", "").len(), 2);
}

#[test]
fn list_shows_tracepoints_and_calls_with_their_fields() {
    let lab = Lab::new();
    assert!(lab.sh("tracewright list kernel 'sched:*switch'").stdout.contains("next_pid: i32"));
    let calls = lab.sh("tracewright list kernel syscall.openat").stdout;
    assert!(calls.contains("%file") && calls.contains("dfd, filename, flags, mode"), "{calls}");
}
