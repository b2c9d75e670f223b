//! The agent follows an exec in a process that it has entered, and the new program cannot tell.

use super::{assert_ends_well, changed_code, record, stop};
use crate::calls::expect::{build, counts};
use crate::lab::Lab;

const UNTOUCHED: &str = "7 arguments, 1 variables, pages of 4096";

fn with_execs() -> Lab {
    build("$CC -pthread $PROGRAMS/habits/execs.c -o execs")
}

#[test]
fn each_way_of_starting_a_program_is_followed() {
    let lab = with_execs();
    let mut service = lab.start("./execs");
    let recorder = record(&lab, "", service.pid(), "--locks --count execs:step");
    let ways = "execve execv execvp execl execlp execle posix_spawn posix_spawnp itself";
    for way in ways.split(' ') {
        if way.starts_with("exec") {
            assert_eq!(service.tell(&format!("{way} missing")).trim(), "status 2", "{way}");
        }
        assert_eq!(service.tell(&format!("{way} execs")).trim(), UNTOUCHED, "{way}");
    }
    assert!(!recorder.finish().stdout.contains("without the agent"));
    assert_eq!(counts(&lab.report("--view flat")), "step 9");
    assert_eq!(lab.records("acquired", "").iter().filter(|it| it["lock"] == "lock").count(), 9);
}

#[test]
fn a_program_that_cannot_take_the_agent_is_left_alone_and_named() {
    let lab = with_execs();
    lab.sh("gcc -static $PROGRAMS/habits/execs.c -o static
            gcc -m32 -idirafter /usr/include/x86_64-linux-gnu $PROGRAMS/habits/execs.c -o narrow
            musl-gcc $PROGRAMS/habits/execs.c -o musl
            gcc -fsanitize=address $PROGRAMS/habits/execs.c -o sanitized");
    let mut service = lab.start("./execs");
    let recorder = record(&lab, "", service.pid(), "--locks --count step");
    for program in ["static", "narrow", "musl", "sanitized"] {
        assert_eq!(service.tell(&format!("execvp {program}")).trim(), UNTOUCHED, "{program}");
    }
    assert_ends_well(service);
    recorder.finish();
    let report = lab.report("--view flat");
    assert_eq!(counts(&report), "step 1");
    report.assert_warns("`static` is a static program");
    report.assert_warns("`narrow` is a 32-bit program");
    report.assert_warns("`musl` ran without the agent");
}

#[test]
fn the_new_program_is_put_back_and_can_be_entered_again() {
    let lab = with_execs();
    let mut service = lab.start("sh -c 'echo ready; read _; exec ./execs'");
    let recorder = record(&lab, "", service.pid(), "--count execs:main");
    service.tell("");
    assert!(!changed_code(service.pid()).is_empty());
    assert!(!stop(recorder).contains("still leads to the agent"));
    assert_eq!(counts(&lab.report("--view flat")), "main 1");
    assert_eq!(changed_code(service.pid()), [""; 0]);

    let recorder = record(&lab, "", service.pid(), "--count execs:step");
    assert_eq!(service.tell("execv execs").trim(), UNTOUCHED);
    stop(recorder);
    assert_eq!(counts(&lab.report("--view flat")), "step 1");
    assert_ends_well(service);
}
