//! What an event carries, and choosing events by it.

use super::programs::{build, record, values};
use crate::lab::strings;
use serde_json::json;

const EVERYTHING: &str = "all:hidden 3, all:large 1, all:level_error 1, all:level_unit 1, \
    all:level_unset 1, all:lists 1, all:numbers 1, all:state 6, all:texts 1";

#[test]
fn every_kind_of_field_from_c_and_cpp() {
    let lab = build("compile kinds.c c; CC=g++ compile kinds.c cpp -D_LGPL_SOURCE -Wno-narrowing");
    let numbers = json!({
        "i8": -128, "i16": -32768, "i32": i32::MIN, "i64": i64::MIN, "u8": 255, "u16": 65535,
        "u32": u32::MAX, "u64": u64::MAX, "hex": 0xbeef, "port": 8080, "host": 0x7f00_0001,
        "f32": 0.25, "f64": -1.5,
    });
    let texts = json!({
        "plain": "é", "empty": "", "null": "(null)", "full": "abc", "padded": "ab",
        "_counted_length": 4, "counted": "abcd",
    });
    let lists = json!({
        "array": [1, 32767, -32768], "array_hex": [1, 32767], "array_net": [1, 0x0102_0304],
        "array_net_hex": [1], "_seq_length": 3, "seq": [1, 32767, -32768],
        "_seq_hex_length": 1, "seq_hex": [1], "_seq_net_length": 2, "seq_net": [1, 0x0102_0304],
        "_nothing_length": 0, "nothing": [],
    });
    for program in ["c", "cpp"] {
        let trace = record(&lab, &format!("-e 'all:*' ./{program}"));
        trace.assert_exactly(EVERYTHING);
        let first = |name| &trace.named(name).next().unwrap()["fields"];
        assert_eq!(first("all:numbers"), &numbers);
        assert_eq!(first("all:texts"), &texts);
        assert_eq!(first("all:lists"), &lists);
        assert_eq!(first("all:hidden"), &json!({"n": 0}));
        assert_eq!(
            json!(values(&trace, "all:state", "state")),
            json!(["FIRST", "BROKEN", "BUSY", "BUSY", "AFTER_BUSY", 5])
        );
    }
}

#[test]
fn levels_and_filters_choose_events() {
    let lab = build("compile kinds.c kinds");
    for (level, kept) in [("error", &[1][..]), ("11", &[1, 2]), ("12", &[1, 2]), ("13", &[1, 2, 3])]
    {
        let trace = record(&lab, &format!("-e 'all:level_*' --level {level} ./kinds"));
        let found: Vec<_> = trace.of_kind("event").map(|it| it["fields"]["n"].clone()).collect();
        assert_eq!(found, kept, "{level}");
    }
    for (filter, kept) in [
        ("twice == 2", &[1][..]),
        ("word == \"t*\"", &[2]),
        ("half < 0.75", &[0, 1]),
        ("rest[0] < 0", &[2]),
        ("n != 1 && $ctx.procname == \"kinds\"", &[0, 2]),
    ] {
        let trace = record(&lab, &format!("-e all:hidden --filter '{filter}' ./kinds"));
        assert_eq!(trace.numbers("all:hidden"), kept, "{filter}");
    }
    for (event, filter, count) in [
        ("numbers", "port == 8080 && i8 == -128 && f32 == 0.25", 1),
        ("texts", "padded == \"ab\" && counted == \"abcd\"", 1),
        ("lists", "seq[2] == -32768 && array_net[1] == 0x01020304", 1),
        ("state", "state == \"BUSY\"", 2),
    ] {
        record(&lab, &format!("-e all:{event} --filter '{filter}' ./kinds"))
            .assert_exactly(&format!("all:{event} {count}"));
    }
}

#[test]
fn an_event_larger_than_a_chunk_or_the_pool_arrives_whole() {
    let lab = build("compile kinds.c kinds");
    let expected = json!({
        "text": ('a'..='z').cycle().take(60_000).collect::<String>(),
        "_values_length": 15_000, "values": (0..15_000).collect::<Vec<_>>(), "n": 7,
    });
    for flags in ["", "--buffer 64K", "--stacks"] {
        let trace = record(&lab, &format!("-e 'all:*' {flags} ./kinds"));
        trace.assert_exactly(EVERYTHING);
        assert!(trace.named("all:large").all(|event| event["fields"] == expected), "{flags}");
    }
}

#[test]
fn a_stack_starts_in_the_function_with_the_call_site() {
    let lab = build("compile kinds.c kinds");
    let trace = record(&lab, "-e 'all:level_*' --stacks ./kinds");
    trace.assert_exactly("all:level_error 1, all:level_unit 1, all:level_unset 1");
    for event in trace.of_kind("event") {
        assert_eq!(strings(&event["stack"])[..2], ["fire_levels", "main"]);
        assert_eq!(event["stack_end"], "complete");
    }
}

#[test]
fn the_older_macros_work() {
    let trace = record(&build("compile old.c old"), "-e 'old:*' ./old");
    trace.assert_exactly("old:hit 1");
    let event = trace.named("old:hit").next().unwrap();
    assert_eq!(event["fields"], json!({"n": 1, "from": "old"}));
    assert_eq!([&event["level"], &event["module"]], ["warning", "old"]);
}

#[test]
fn a_newer_providers_blobs_are_arrays_of_bytes() {
    let lab = build("compile blobs.c blobs -Wl,-z,norelro");
    let trace = record(&lab, "-e 'newer:*' --filter 'counted[1] == 255' ./blobs");
    let fields: Vec<_> = trace.named("newer:blobs").map(|event| &event["fields"]).collect();
    assert_eq!(fields, [&json!({"fixed": [1, 255], "_counted_length": 3, "counted": [1, 255, 3]})]);
}
