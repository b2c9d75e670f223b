//! Traces that LTTng wrote, whole and damaged, given to the reading commands.

use super::programs::build;
use crate::lab::{Lab, number};
use serde_json::Value;
use std::fs;
use tracewright_testkit::{LttngDaemon, run_ok};

/// A lab in which LTTng has traced `./kinds` into `theirs`.
fn traced(contexts: &str) -> Lab {
    let (lab, daemon) = (build("compile kinds.c kinds"), LttngDaemon::start());
    let script = format!(
        "cd '{0}'; lttng() {{ command lttng --no-sessiond \"$@\"; }}
         lttng create --output '{0}/theirs'
         lttng enable-channel -u --subbuf-size=2M large
         lttng enable-event -u --channel=large 'all:*'
         {contexts}
         lttng start; taskset -c $(taskset -cp $$ | sed 's/.*[ ,-]//') ./kinds; lttng destroy
         ln -s $(ls -S theirs/ust/uid/*/*/large_* | head -1) stream
         ln -s theirs/ust/uid/*/*/metadata metadata",
        lab.dir().display()
    );
    run_ok(daemon.command("sh").args(["-ec", &script]));
    lab
}

const THREADS: &str = "lttng add-context -u -t vpid -t vtid -t procname";

#[test]
fn it_holds_what_we_record_at_the_times_that_babeltrace_gives() {
    let lab = traced(THREADS);
    lab.sh("tracewright record -e 'all:*' ./kinds; tracewright import theirs -o imported.twr");
    let essence = |file| {
        let events = lab.records("event", file);
        let keys = ["name", "level", "comm", "fields"];
        events.iter().map(|event| keys.map(|key| event[key].clone())).collect::<Vec<_>>()
    };
    assert_eq!(essence("theirs").len(), 16);
    assert!(essence("theirs") == essence("trace.twr"));
    assert!(essence("theirs") == essence("imported.twr"));
    assert_eq!(lab.report("theirs").health["warnings"], Value::Array(vec![]));

    let cycles = lab.sh("babeltrace2 --clock-cycles theirs | cut -c2-21").stdout;
    let cycles: Vec<u64> = cycles.lines().map(|line| line.parse().unwrap()).collect();
    let times: Vec<_> =
        lab.records("event", "theirs").iter().map(|it| number(&it["time"])).collect();
    let steps = |times: &[u64]| times.windows(2).map(|it| it[1] - it[0]).collect::<Vec<_>>();
    assert_eq!(steps(&times), steps(&cycles));
}

#[test]
fn missing_thread_ids_are_named() {
    let report = traced("").report("theirs");
    assert_eq!(report.health["events"], 16);
    report.assert_warns("lttng add-context");
}

#[test]
fn damage_gives_what_is_readable_and_its_place() {
    let lab = traced(THREADS);
    let (stream, metadata) = (lab.path("stream"), lab.path("metadata"));
    let (events, text) = (fs::read(&stream).unwrap(), fs::read(&metadata).unwrap());

    fs::write(&stream, &events[..300]).unwrap();
    let report = lab.report("theirs");
    assert!((1..16).contains(&number(&report.health["events"])), "{report:?}");
    ["large_", "at byte", "cut short"].iter().for_each(|words| report.assert_warns(words));
    assert_eq!(report.health["ended_cleanly"], false);
    fs::write(&stream, &events).unwrap();

    let last = text.windows(7).rposition(|word| word == b"event {").unwrap();
    let mut broken = text.clone();
    broken[last + 6] = b'?';
    fs::write(&metadata, broken).unwrap();
    let report = lab.report("theirs");
    let warning = report.health["warnings"][0]["message"].as_str().unwrap();
    let place = warning.split_once("/metadata:").unwrap().1;
    assert!(place.starts_with(|first: char| first.is_ascii_digit()), "{warning}");

    fs::write(&metadata, "not metadata").unwrap();
    lab.fails("tracewright print theirs", 1, &["metadata"]);
    lab.fails("mkdir empty; tracewright print empty", 1, &["no CTF trace"]);

    let mut seed = 1u64;
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % limit
    };
    for round in 0..120 {
        let (mut events, mut text) = (events.clone(), text.clone());
        let bytes = if round % 2 == 0 { &mut events[..700] } else { &mut text[..] };
        (0..3).for_each(|_| bytes[below(bytes.len())] = b"\0\xff09{};[ ="[below(10)]);
        fs::write(&stream, events).unwrap();
        fs::write(&metadata, text).unwrap();
        let finished = lab.try_sh("timeout 20 tracewright print theirs >/dev/null");
        assert!(finished.status <= 1, "round {round}: {finished:?}");
    }
}
