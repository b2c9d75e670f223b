//! A process that cannot be entered gets its cause and its cure, and is left alone.

use super::{assert_ends_well, record, stop, with_service};
use crate::lab::{Lab, as_user};

#[track_caller]
fn refused(lab: &Lab, prefix: &str, pid: u32, words: &[&str]) {
    lab.fails(&format!("{prefix} tracewright record -o refused.twr -p {pid} --locks"), 125, words);
    assert!(!lab.path("refused.twr").exists());
}

#[test]
fn gone_stopped_debugged_recorded_or_another_users() {
    let lab = with_service();
    let service = lab.start("env MAY_SEE_EINTR=1 ./service");
    let pid = service.pid();
    refused(&lab, as_user(), pid, &["belongs to another user", "as that user, or with sudo"]);
    lab.sh(&format!("kill -STOP {pid}"));
    lab.until(&format!("grep -q 'State:.T' /proc/{pid}/status"));
    refused(&lab, "", pid, &["is stopped", "SIGCONT"]);
    lab.until(&format!("grep -q 'State:.T' /proc/{pid}/status"));
    lab.sh(&format!("kill -CONT {pid}"));

    let debugger = lab.start(&format!("gdb -q -nx -readnever -p {pid}"));
    lab.until(&format!("! grep -q 'TracerPid:.0' /proc/{pid}/status"));
    refused(&lab, "", pid, &["already being debugged", "`gdb`", "detach"]);
    debugger.finish();

    let recorder = record(&lab, "", pid, "--locks");
    refused(&lab, "", pid, &["another recorder has the agent", "control"]);
    stop(recorder);
    assert_ends_well(service);
    refused(&lab, "", pid, &["there is no process", "may have ended"]);
}

#[test]
fn a_program_in_which_the_agent_could_do_harm() {
    let lab = with_service();
    lab.sh("gcc -O2 -I. -pthread -static $PROGRAMS/live/service.c -o static");
    for (command, cause) in [("./static", "it is static"), ("./deny ./service", "seccomp filter")] {
        let service = lab.start(command);
        refused(&lab, "", service.pid(), &["the agent cannot enter", cause, "`-- COMMAND`"]);
        assert_ends_well(service);
    }
}

#[test]
fn a_thread_is_never_borrowed_inside_the_loader() {
    let lab = with_service();
    lab.sh(r#"echo '#include <unistd.h>
        __attribute__((constructor)) static void hold(void) { char c; write(1, "held\n", 5); read(0, &c, 1); }' |
        gcc -x c - -shared -fPIC -o hold.so"#);
    let mut service = lab.start("env LD_PRELOAD=./hold.so ./service");
    refused(&lab, "", service.pid(), &["no thread was seen to be outside the loader"]);
    assert_eq!(service.tell(""), "ready\n");
    assert_ends_well(service);
}
