//! A recording of the heap, in each export.

use super::{parquet, perfetto, python};
use crate::heap::{MIB, phases};
use serde_json::{Value, json};

#[test]
fn each_export_has_the_blocks_or_their_sums() {
    let lab = phases("cache wait fill drop leak leak wait");
    lab.sh("tracewright export --format pprof -o out");
    for (kind, unit, function, expected) in [
        ("alloc_objects", "", "leak", "2"),
        ("alloc_space", "-unit B", "cache", "20000B"),
        ("inuse_objects", "", "fill", "1"),
        ("inuse_space", "-unit B", "leak", "600000B"),
    ] {
        let top = lab
            .sh(&format!("go tool pprof -top -nodefraction 0 -sample_index {kind} {unit} out"))
            .stdout;
        let line = top.lines().find(|line| line.split_whitespace().nth(5) == Some(function));
        assert_eq!(line.and_then(|it| it.split_whitespace().nth(3)), Some(expected), "{top}");
    }
    let peak: u64 = lab.report("").rows.iter().map(|row| row["peak"].as_u64().unwrap()).sum();
    assert!(peak > 40 * MIB);

    lab.sh("tracewright export --format perfetto -o out");
    let trace = python(&lab, perfetto::DECODE, "out");
    let packets = trace["packet"].as_array().unwrap();
    let track = &packets.iter().find(|it| it["track_descriptor"]["name"] == "Heap").unwrap()["track_descriptor"];
    let events =
        packets.iter().map(|it| &it["track_event"]).filter(|it| it["track_uuid"] == track["uuid"]);
    let levels = events.map(|it| it["counter_value"].as_str().unwrap().parse::<u64>().unwrap());
    assert_eq!((levels.max(), &track["counter"]["unit"]), (Some(peak), &json!("UNIT_SIZE_BYTES")));

    let profile: Value =
        serde_json::from_str(&lab.sh("tracewright export --format firefox").stdout).unwrap();
    let weights = profile["threads"][0]["nativeAllocations"]["weight"].as_array().unwrap();
    assert!(
        [20_000, -20_000, 300_000].iter().all(|&size| weights.contains(&json!(size))),
        "{weights:?}"
    );
    assert_eq!(profile["counters"][0]["category"], "Memory");

    lab.sh("tracewright export --format parquet -o fleet; tracewright export --format ctf -o ctf");
    let blocks = parquet::query(
        &lab,
        "SELECT kind, size FROM blocks WHERE size IN (20000, 300000) ORDER BY ALL",
    );
    assert_eq!(
        blocks,
        json!([["alloc", 20_000], ["alloc", 300_000], ["alloc", 300_000], ["free", 20_000]])
    );
    assert_eq!(lab.sh("babeltrace2 ctf | grep -c 'size = 20000\\b'").stdout, "2\n");
}
