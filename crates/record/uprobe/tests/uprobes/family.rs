//! Every call is seen once, in whichever thread or process makes it.

use crate::harness::*;
use std::fs::{self, File};
use std::io::Read;
use tracewright_testkit::run_ok;

/// Compares the hits with the calls that the program says it made.
#[track_caller]
pub fn assert_exact(run: &Run, status: i32) {
    assert_eq!((run.finished.status, run.lost), (status, 0), "{:?}", run.finished);
    let mut made = Vec::new();
    for line in run.finished.stdout.lines() {
        let numbers: Vec<u64> = line.split(' ').map(|number| number.parse().unwrap()).collect();
        let [pid, tid, first, count] = numbers[..] else { panic!("{line}") };
        made.extend((first..first + count).map(|x| (pid as u32, tid as u32, x)));
    }
    let mut seen: Vec<_> = run.hits.iter().map(|h| (h.pid, h.tid, h.entries()[0].word)).collect();
    made.sort_unstable();
    seen.sort_unstable();
    let difference = made.iter().zip(&seen).find(|(made, seen)| made != seen);
    assert_eq!((seen.len(), difference), (made.len(), None), "{}", run.finished.stdout);
    assert!(!seen.is_empty());
}

fn check(mode: &str, status: i32, execs: usize) {
    let test_program = TestProgram::build("family");
    for settings in both_link_kinds() {
        let run = test_program.trace(settings, mode, "target", &[register(FIRST_ARGUMENT)]);
        assert_exact(&run, status);
        assert_eq!(run.execs, execs);
    }
}

#[test]
fn threads() {
    check("threads", 7, 0);
}

#[test]
fn children_by_fork_vfork_spawn_and_clone() {
    check("children", 7, 1);
}

#[test]
fn exec() {
    check("exec", 7, 1);
}

#[test]
fn exec_from_a_second_thread() {
    check("thread-exec", 7, 1);
}

#[test]
fn first_threads_exit_while_another_calls() {
    check("main-exits", 0, 0);
}

#[test]
fn exec_after_the_main_thread_has_gone() {
    check("main-exits-exec", 7, 1);
}

#[test]
fn ids_are_those_of_our_pid_namespace() {
    let test = "family::children_by_fork_vfork_spawn_and_clone";
    let inside = run_ok(&mut rerun("unshare --pid --fork --mount-proc", test));
    assert!(inside.stdout.contains("1 passed"), "{inside:?}");
}

#[test]
fn running_process_with_threads() {
    let test_program = TestProgram::build("family");
    for settings in both_link_kinds() {
        for (mode, status, state) in [("running", 7, ") S "), ("running-headless", 0, ") Z ")] {
            let mut child = test_program.command(mode).spawn().unwrap();
            let pid = child.id();
            let mut ready = vec![0; format!("{pid} {pid} 0 0\n").len()];
            child.stdout.as_mut().unwrap().read_exact(&mut ready).unwrap();
            let stat = format!("/proc/{pid}/stat");
            eventually(|| fs::read_to_string(&stat).unwrap().contains(state).then_some(()));

            let mut uprobes = open(settings);
            let site = test_program.site(1, "target", &[register(FIRST_ARGUMENT)]);
            let set = uprobes.add(test_program.file(), vec![site]).unwrap();
            uprobes.follow(pid).unwrap();
            assert_eq!(uprobes.attach(pid, set), []);
            assert_eq!(uprobes.attach(pid, set), []);
            assert_exact(&finish(&mut uprobes, child), status);
        }
    }
}

#[test]
fn library_that_is_loaded_later() {
    let test_program = TestProgram::build("family");
    test_program.scratch.sh("gcc -O1 -shared -fPIC $PROGRAMS/uprobes/family.c -o family.so");
    let site =
        |number, at| test_program.site_in("family.so", number, at, &[register(FIRST_ARGUMENT)]);
    for settings in both_link_kinds() {
        let mut uprobes = open(settings);
        let file = File::open(test_program.scratch.path("family.so")).unwrap();
        let set = uprobes.add(file, vec![site(1, "target"), site(2, "unfit")]).unwrap();
        let (child, exec) = spawn_held(&mut uprobes, test_program.command("library"));
        let refused = uprobes.attach(exec.pid, set);
        assert_eq!(refused, [(2, "the kernel cannot probe this instruction".into())]);
        drop(exec);
        assert_exact(&finish(&mut uprobes, child), 0);
    }
}
