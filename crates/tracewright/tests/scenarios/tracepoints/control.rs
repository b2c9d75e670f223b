//! A recording while it runs: live output, switches, the flight recorder and its snapshots.

use super::fields::with_program;
use crate::lab::{Lab, Running, as_user, number};

fn start(flags: &str) -> (Lab, Running) {
    let lab = with_program("obedient");
    let recorder = lab.start(&format!("tracewright record {flags} ./obedient"));
    (lab, recorder)
}

fn ticks(lab: &Lab, file: &str) -> Vec<u64> {
    let events = lab.records("event", file);
    assert!(events.iter().all(|event| event["comm"] == "obedient"));
    events
        .iter()
        .filter(|event| event["name"] == "clock:tick")
        .map(|tick| number(&tick["fields"]["n"]))
        .collect()
}

/// The file holds the newest ticks before `end`, with no gap, and says how many it does not hold.
#[track_caller]
fn assert_newest(lab: &Lab, file: &str, end: u64) {
    let (kept, health) = (ticks(lab, file), lab.report(file).health);
    assert!((5_000..30_000).contains(&kept.len()), "{file} has {}", kept.len());
    assert!(
        kept.iter().copied().eq(end - kept.len() as u64..end),
        "{file} ends at {:?}",
        kept.last()
    );
    assert_eq!(
        (number(&health["overwritten"]) + kept.len() as u64, &health["lost"]),
        (end, &0.into())
    );
    assert!(health["ended_cleanly"] == true && lab.path(file).metadata().unwrap().len() < 70 << 10);
}

#[test]
fn live_output_comes_while_the_program_runs_and_in_order() {
    let (lab, mut recorder) = start("-e 'clock:*' --live 2>live");
    recorder.tell("3");
    lab.until("grep -q 'clock:tick n=2$' live");
    recorder.tell("50000");
    recorder.finish();
    assert!(
        lab.sh("grep 'clock:tick n=' live").stdout
            == lab.sh("tracewright print | grep clock:tick").stdout
    );
    assert_eq!(ticks(&lab, "").len(), 50_003);
}

#[test]
fn events_are_switched_by_either_pid_and_the_recording_is_stopped() {
    let (lab, mut recorder) = start("-e '!*'");
    let by_recorder = format!("tracewright control {}", recorder.pid());
    let by_program = format!("tracewright control $(pgrep -nP {})", recorder.pid());
    recorder.tell("2");
    assert_eq!(lab.sh(&format!("{by_recorder} enable '*:tick'")).stdout, "on  clock:tick\n");
    recorder.tell("2");
    lab.sh(&format!("{by_program} disable 'clock:*'"));
    recorder.tell("2");
    lab.sh(&format!("{by_program} enable clock:tick"));
    recorder.tell("1");
    lab.fails(
        &format!("{by_program} enable clock:tock"),
        0,
        &["matches no tracepoint", "`clock:tick`"],
    );
    assert!(
        lab.sh(&format!("{by_program} status"))
            .stdout
            .ends_with("3 events, 0 lost\noff clock:alarm\non  clock:tick\n")
    );
    lab.sh(&format!("{by_program} snapshot -o so-far.twr; {by_recorder} stop"));
    assert_eq!(lab.report("").health["ended_cleanly"], true);
    assert_eq!(recorder.tell("5000000"), "5000007\n");
    assert_eq!(recorder.finish().status, 0);
    assert_eq!([ticks(&lab, ""), ticks(&lab, "so-far.twr")], [[2, 3, 6]; 2]);
    lab.fails("tracewright control 1 status", 1, &["process 1 is not being recorded"]);
}

#[test]
fn only_the_same_user_or_root_is_obeyed() {
    let (lab, mut recorder) = start("-e 'clock:*'");
    for action in ["status", "disable '*'", "snapshot -o stolen.twr", "stop"] {
        lab.fails(
            &format!("{} tracewright control {} {action}", as_user(), recorder.pid()),
            1,
            &["another user"],
        );
    }
    recorder.tell("1");
    recorder.finish();
    assert!(ticks(&lab, "") == [0] && !lab.path("stolen.twr").exists());

    let users = lab.start(&format!("{} tracewright record -e 'clock:*' ./obedient", as_user()));
    lab.sh(&format!(
        "{} tracewright control {1} status; tracewright control {1} stop",
        as_user(),
        users.pid()
    ));
}

#[test]
fn the_ring_is_saved_on_request_on_a_trigger_and_on_exit() {
    let (lab, mut recorder) = start("-e clock:tick --ring 64K --snapshot-on '*:alarm'");
    recorder.tell("200000");
    lab.sh(&format!("tracewright control {} snapshot -o asked.twr", recorder.pid()));
    // More events follow the trigger at once, and must not push it out.
    recorder.tell("100000\nalarm\n400000");
    recorder.finish();
    assert_newest(&lab, "asked.twr", 200_000);
    assert_newest(&lab, "trace-1.twr", 300_000);
    assert_eq!(lab.records("event", "trace-1.twr").last().unwrap()["name"], "clock:alarm");
    assert_eq!(ticks(&lab, "trace.twr").last(), Some(&699_999));
    assert_eq!(lab.sh("ls *.twr").stdout, "asked.twr\ntrace-1.twr\ntrace.twr\n");
}

#[test]
fn the_ring_is_saved_on_a_crash() {
    let lab = with_program("obedient");
    lab.fails(
        "ulimit -c 0; printf '500000\\ncrash\\n' | tracewright record -e '*' --ring 64K ./obedient",
        139,
        &[],
    );
    assert_newest(&lab, "trace.twr", 500_000);
}

#[test]
fn a_trigger_that_keeps_firing_cannot_fill_the_disk() {
    let lab = with_program("obedient");
    lab.fails(
        "echo 1000 | tracewright record --ring 64K --snapshot-on clock:tick ./obedient",
        0,
        &["stopped after 20"],
    );
    assert_eq!(
        (lab.sh("ls trace-*.twr | wc -l").stdout, ticks(&lab, "").len()),
        ("20\n".into(), 1000)
    );
}
