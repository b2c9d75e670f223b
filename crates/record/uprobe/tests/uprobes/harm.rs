//! The program, and others that run the same file, go on as if there were no tracer.

use crate::harness::*;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::process::{Child, Command, Stdio};
use tracewright_testkit::Finished;
use tracewright_uprobe::Site;

/// Has `values watch` make one call, and say what it sees.
fn ask(child: &mut Child) -> String {
    child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

#[test]
fn only_the_target_changes_and_only_until_the_drop() {
    for settings in both_link_kinds() {
        let test_program = TestProgram::build("values");
        let plain = test_program.site(1, "target", &[]);
        let semaphore_offset = Some(test_program.find_in("values", "semaphore").1);
        let first_byte =
            fs::read(test_program.scratch.path("values")).unwrap()[plain.file_offset as usize];
        let start = || test_program.command(&format!("watch {first_byte}")).spawn().unwrap();
        let [mut target, mut bystander] = [start(), start()];
        assert_eq!([ask(&mut target), ask(&mut bystander)], ["0 clean"; 2]);

        let mut uprobes = open(settings);
        let file = test_program.file();
        fs::remove_file(test_program.scratch.path("values")).unwrap();
        let sites = vec![Site { number: 2, semaphore_offset, ..plain.clone() }, plain];
        let set = uprobes.add(file, sites).unwrap();
        assert_eq!(uprobes.attach(target.id(), set), []);
        assert_eq!([ask(&mut target), ask(&mut bystander)], ["1 probed", "0 clean"]);
        let hits: Vec<_> = drain(&mut uprobes).iter().map(|hit| (hit.site, hit.pid)).collect();
        assert_eq!(hits, [(2, target.id()), (1, target.id())]);

        drop(uprobes);
        // Another test's child may hold copies of our descriptors until its exec.
        eventually(|| (ask(&mut target) == "0 clean").then_some(()));
        let status = fs::read_to_string(format!("/proc/{}/status", target.id())).unwrap();
        assert!(status.contains("TracerPid:\t0\n"));
        assert!(target.wait().unwrap().success() && bystander.wait().unwrap().success());
    }
}

#[test]
fn signals_and_job_control_pass_through() {
    let test_program = TestProgram::build("signals");
    for settings in both_link_kinds() {
        let run = test_program.trace(settings, "all", "target", &[]);
        assert_eq!(
            (run.finished.status, &*run.finished.stdout, run.hits.len()),
            (5, "fine\n", 300)
        );
    }
}

#[test]
fn statuses_come_out_and_other_children_are_left_alone() {
    let test_program = TestProgram::build("signals");
    for settings in both_link_kinds() {
        let mut uprobes = open(settings);
        let set =
            uprobes.add(test_program.file(), vec![test_program.site(1, "target", &[])]).unwrap();
        let mut unrelated = test_program.command("race").spawn().unwrap();
        let mut missing = Command::new(test_program.scratch.path("missing"));
        uprobes.gate().unwrap().install(&mut missing);
        assert_eq!(missing.spawn().unwrap_err().kind(), ErrorKind::NotFound);
        for (arguments, status) in
            [("raise 15", 143), ("raise 9", 137), ("raise 5", 133), ("race", 9)]
        {
            let child = launch(&mut uprobes, test_program.command(arguments), set);
            assert_eq!(finish(&mut uprobes, child).finished.status, status);
        }
        let (mut child, _held) = spawn_held(&mut uprobes, test_program.command("all"));
        child.kill().unwrap();
        assert_eq!(finish(&mut uprobes, child).finished.status, 137);
        assert_eq!(unrelated.wait().unwrap().code(), Some(9));
    }
}

#[test]
fn a_held_program_runs_on_after_the_drop() {
    let test_program = TestProgram::build("signals");
    let mut uprobes = open(Default::default());
    let (child, _held) = spawn_held(&mut uprobes, test_program.command("all"));
    drop(uprobes);
    let finished = Finished::from(child.wait_with_output().unwrap());
    assert_eq!((finished.status, &*finished.stdout), (5, "fine\n"));
}

/// Traces until it is killed, and says when it has seen enough. With 0, that is a held exec.
fn be_the_tracer(orders: &str) -> ! {
    let orders: Vec<u64> = orders.split(' ').map(|number| number.parse().unwrap()).collect();
    let [path, pid, file_offset, enough] = orders[..] else { panic!("{orders:?}") };
    let mut uprobes = open(both_link_kinds()[path as usize]);
    let site = Site { number: 1, address: 0, file_offset, semaphore_offset: None, steps: vec![] };
    let set = uprobes.add(File::open(format!("/proc/{pid}/exe")).unwrap(), vec![site]).unwrap();
    assert_eq!(uprobes.attach(pid as u32, set), []);
    let _held = (enough == 0).then(|| eventually(|| uprobes.take_execs().pop()));
    let mut hits = 0;
    eventually(|| {
        uprobes.take_execs();
        uprobes.drain(|_| hits += 1);
        (hits >= enough).then_some(())
    });
    println!("\nenough");
    eventually(|| uprobes.take_execs().iter().find_map(|_| None))
}

#[test]
fn the_program_outlives_a_killed_tracer() {
    if let Ok(orders) = std::env::var("TRACER_ORDERS") {
        be_the_tracer(&orders);
    }
    let test_program = TestProgram::build("signals");
    let (_, offset) = test_program.find_in("signals", "target");
    let program = test_program.command("storm").spawn().unwrap();
    for path in 0..2 {
        for enough in [0, 1, 50, 150, 201, 300, 450, 700] {
            let mut tracer = rerun("", "harm::the_program_outlives_a_killed_tracer");
            tracer.env("TRACER_ORDERS", format!("{path} {} {offset} {enough}", program.id()));
            let mut tracer = tracer.stdout(Stdio::piped()).spawn().unwrap();
            let mut lines = BufReader::new(tracer.stdout.as_mut().unwrap()).lines();
            assert!(lines.any(|line| line.unwrap() == "enough"));
            tracer.kill().unwrap();
            tracer.wait().unwrap();
        }
    }
    let finished = Finished::from(program.wait_with_output().unwrap());
    assert_eq!((finished.status, &*finished.stdout), (5, "fine\n"));
}
