//! Sites that share a place or are refused, a full ring, and refusals.

use crate::harness::*;
use std::sync::mpsc;
use tracewright_channel::steps::{LONGEST_READ, Operation::*, Step};
use tracewright_testkit::run_ok;
use tracewright_uprobe::{Settings, Uprobes};

#[test]
fn shared_offsets_keep_their_order_beside_a_refused_site() {
    let test_program = TestProgram::build("family");
    let one = [register(FIRST_ARGUMENT)];
    let other = [step(Bias, 0, [0, 0])];
    let sites = vec![
        test_program.site(9, "target", &one),
        test_program.site(3, "target", &other),
        test_program.site(4, "unfit", &one),
        test_program.site(7, "target", &one),
        test_program.site(1, "main", &one),
    ];
    for settings in both_link_kinds() {
        let mut uprobes = open(settings);
        let set = uprobes.add(test_program.file(), sites.clone()).unwrap();
        let (child, exec) = spawn_held(&mut uprobes, test_program.command("exec"));
        let refused = uprobes.attach(exec.pid, set);
        assert_eq!(refused, [(4, "the kernel cannot probe this instruction".into())]);
        assert_eq!(uprobes.attach(exec.pid, set), refused);
        drop(exec);
        let fired: Vec<_> = finish(&mut uprobes, child).hits.iter().map(|hit| hit.site).collect();
        assert_eq!(fired, [vec![1], [9, 3, 7].repeat(5), vec![1], [9, 3, 7].repeat(20)].concat());
    }
}

#[test]
fn a_small_ring_wakes_wraps_and_counts_every_loss() {
    let test_program = TestProgram::build("family");
    for settings in both_link_kinds() {
        let (woken, wakes) = mpsc::channel();
        let wake = Box::new(move || woken.send(()).unwrap());
        let mut uprobes =
            Uprobes::open_with(Settings { ring_bytes: 4096, ..settings }, wake).unwrap();
        let site = test_program.site(1, "target", &[register(FIRST_ARGUMENT)]);
        let set = uprobes.add(test_program.file(), vec![site]).unwrap();
        let mut kept = 0;
        for round in 1..=3 {
            let child = launch(&mut uprobes, test_program.command("threads"), set);
            let pid = child.id();
            let run = finish(&mut uprobes, child);
            assert!(!run.hits.is_empty() && run.lost > 0);
            assert!(run.hits.iter().all(|hit| hit.pid == pid && hit.entries()[0].word < 500));
            kept += run.hits.len() as u64;
            assert_eq!(kept + run.lost, round * (8 * 500 + 20));
        }
        // Three are for the execs.
        (0..4).for_each(|_| eventually(|| wakes.try_recv().ok()));
    }
}

#[test]
fn bad_programs_are_refused() {
    let test_program = TestProgram::build("values");
    let mut uprobes = open(Settings { ring_bytes: 4096, ..Settings::default() });
    for (bad, cause) in [
        (step(Add, 0, [0, 1]), "a later one"),
        (Step { size: 9, ..step(Load, 0, [0, 0]) }, "out of range"),
        (step(Text, LONGEST_READ + 1, [0, 0]), "out of range"),
        (step(Block, 4096, [0, 0]), "the buffer"),
    ] {
        let site = test_program.site(1, "target", &[register(0), bad]);
        let refusal = uprobes.add(test_program.file(), vec![site]).unwrap_err();
        assert!(refusal.message.contains(cause), "{refusal}");
    }
}

#[test]
fn each_reason_not_to_follow_has_its_words() {
    let test_program = TestProgram::build("values");
    let mut child = test_program.command("watch 0").spawn().unwrap();
    let pid = child.id();
    let [mut first, mut second] = both_link_kinds().map(open);
    first.follow(pid).unwrap();
    assert!(second.follow(pid).unwrap_err().message.contains("already being debugged"));
    assert!(second.follow(std::process::id()).unwrap_err().message.contains("not permitted"));
    drop(first);
    assert!(child.wait().unwrap().success());
    assert!(second.follow(pid).unwrap_err().message.contains("has ended"));
}

#[test]
fn without_root_the_cure_is_named() {
    if std::env::var_os("UNPRIVILEGED").is_some() {
        let refusal = Uprobes::open(Box::new(|| {})).err().unwrap();
        return assert!(refusal.message.contains("root") && refusal.advice.contains("sudo"));
    }
    let wrapper = "UNPRIVILEGED=1 setpriv --bounding-set=-sys_admin";
    let inside = run_ok(&mut rerun(wrapper, "sites::without_root_the_cure_is_named"));
    assert!(inside.stdout.contains("1 passed"), "{inside:?}");
}
