//! Long recordings, split into files.

use crate::lab::{Lab, number};
use crate::tracepoints::expect::build;
use serde_json::json;

fn files(lab: &Lab) -> Vec<String> {
    let numbered = lab.sh("ls -v trace-*.twr").stdout;
    numbered.lines().chain(["trace.twr"]).map(Into::into).collect()
}

#[test]
fn each_file_is_complete_and_together_they_hold_everything_once() {
    let lab = build("$CC -g $PROGRAMS/live/service.c -o service");
    let sources = "--cpu -e service:request --count service:request --locks";
    let mut service =
        lab.start(&format!("tracewright record --rotate 200ms {sources} -- ./service"));
    for turn in 1..=4 {
        service.tell("1000");
        lab.until(&format!("[ -s trace-{turn}.twr ]"));
    }
    assert!(service.finish().stderr.contains("the parts before are in trace-1.twr to trace-"));
    let (mut ids, mut calls) = (Vec::new(), 0);
    for file in files(&lab) {
        let report = lab.report(&format!("--view flat {file}"));
        assert_eq!(
            json!([report.health["ended_cleanly"], report.health["lost"]]),
            json!([true, 0]),
            "{file}"
        );
        calls += report
            .rows
            .iter()
            .find(|row| row["function"] == "request")
            .and_then(|it| it["calls"].as_u64())
            .unwrap_or(0);
        ids.extend(lab.records("event", &file).iter().map(|event| number(&event["fields"]["id"])));
    }
    assert!(
        calls == 4000 && ids.iter().copied().eq((0..4).flat_map(|_| 0..1000)),
        "{calls} {}",
        ids.len()
    );

    lab.sh("mkdir alone; mv trace-3.twr alone/trace.twr; rm service trace*.twr");
    let samples = lab.records("sample", "alone/trace.twr --function grind");
    assert!(samples.iter().any(|sample| sample["comm"] == "first worker"), "{samples:?}");
    assert_eq!(lab.records("attach", "alone/trace.twr")[0]["argv"], json!(["./service"]));
}

#[test]
fn only_the_newest_of_its_own_files_are_kept() {
    let lab = build("$CC $PROGRAMS/live/service.c -o service; echo earlier >trace-7.twr");
    let mut service =
        lab.start("tracewright record --rotate 16K --keep 3 -e service:request -- ./service");
    while lab.try_sh("ls trace-1[2-9].twr trace-[2-9]?.twr 2>/dev/null; true").stdout.is_empty() {
        service.tell("20000");
    }
    assert_eq!(service.finish().status, 0);
    let files = files(&lab);
    assert!(
        files.len() == 4 && files[0] == "trace-7.twr" && files[1] != "trace-8.twr",
        "{files:?}"
    );
    assert_eq!(
        lab.sh(&format!("cat trace-7.twr; stat -c %a {}", files[1])).stdout,
        "earlier\n600\n"
    );
    assert!(lab.path(&files[1]).metadata().unwrap().len() >= 16 << 10);
}

#[test]
fn what_cannot_be_rotated_is_refused() {
    let lab = Lab::new();
    for (flags, words) in [
        ("--rotate 10", "such as 100M"),
        ("--rotate 1ms", "100ms or more"),
        ("--keep 2", "--rotate"),
        ("--rotate 1M --ring 1M", "--ring"),
        ("--rotate 1M -o /dev/null", "not a regular file"),
    ] {
        let finished = lab.try_sh(&format!("tracewright record {flags} -- touch ran"));
        assert!(finished.status != 0 && finished.stderr.contains(words), "{flags}: {finished:?}");
    }
    assert!(!lab.path("ran").exists());
}
