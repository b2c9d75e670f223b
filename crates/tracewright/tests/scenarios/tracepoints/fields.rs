//! What an event carries arrives whole: its fields, its time, its stack and its duration.

use super::expect::build;
use crate::lab::{Lab, number, strings};
use serde_json::json;
use tracewright_testkit::workspace_root;

pub fn with_program(name: &str) -> Lab {
    build(&format!("$CC -g $PROGRAMS/events/{name}.c -o {name}"))
}

#[test]
fn every_kind_of_field_in_json_text_and_ctf() {
    let lab = with_program("fields");
    lab.sh("tracewright record -e all:kinds ./fields");
    let expected = json!({
        "i8": -128, "i16": -32768, "i32": i32::MIN, "i64": i64::MIN, "u8": 255, "u16": 65535,
        "u32": u32::MAX, "u64": u64::MAX, "hex": 0xbeef, "f32": 0.25, "f64": -1.5, "yes": true,
        "ptr": "0x1000", "str": "é", "strn": "abc", "bytes": "00ff", "shorts": [-32768, 0, 32767],
        "doubles": [0.5, -2.0], "state": "IDLE", "other": 9,
    });
    let event = &lab.records("event", "")[0];
    assert_eq!(
        (&event["fields"], &event["level"], &event["module"]),
        (&expected, &json!("notice"), &json!("fields"))
    );
    let text = lab.sh("tracewright print").stdout;
    assert!(
        text.contains(
            r#" hex=0xbeef f32=0.25 f64=-1.5 yes=true ptr=0x1000 str="é" strn="abc" bytes=<00ff> "#
        ),
        "{text}"
    );

    let ctf =
        lab.sh("tracewright export --format ctf -o out; babeltrace2 out | grep all:kinds").stdout;
    for field in [
        "i8 = -128, i16 = -32768, i32 = -2147483648, i64 = -9223372036854775808,",
        "u8 = 255, u16 = 65535, u32 = 4294967295, u64 = 18446744073709551615,",
        "hex = 0xBEEF, f32 = 0.25, f64 = -1.5,",
        "ptr = 0x1000, str = \"é\", strn = \"abc\",",
        "shorts = [ [0] = -32768, [1] = 0, [2] = 32767 ]",
        "doubles = [ [0] = 0.5, [1] = -2 ]",
        "state = ( \"IDLE\" : container = -1 )",
        &format!("vpid = {}, vtid = {}, procname = \"fields\"", event["pid"], event["tid"]),
    ] {
        assert!(ctf.contains(field), "no `{field}` in {ctf}");
    }
}

#[test]
fn null_huge_and_invalid_strings_even_when_larger_than_the_pool() {
    let lab = with_program("fields");
    for buffer in ["16M", "64K"] {
        lab.sh(&format!(
            "tracewright record -e all:awkward -e all:after --buffer {buffer} ./fields"
        ));
        let events = lab.records("event", "");
        let expected = json!({
            "null": null, "empty": "", "huge": "x".repeat(65536), "invalid": "a\u{fffd}\"\n\x1b[2J",
            "many": "78".repeat(65536), "nan": "NaN",
        });
        assert!(events[0]["fields"] == expected);
        assert_eq!(
            (&events[0]["cut"], &events[1]["fields"]),
            (&json!(["huge", "many"]), &json!({"n": 1}))
        );
    }
    let text = lab.sh("tracewright print").stdout;
    assert!(text.contains(r#"xx"(cut) invalid="a\xff\"\n\u{1b}[2J" "#) && !text.contains('\x1b'));
}

#[test]
fn events_and_samples_share_the_programs_clock() {
    let lab = with_program("shop");
    lab.sh("tracewright record --cpu -e 'shop:*' ./shop");
    let records = lab.records("", "");
    // The program reads its clock just before each order is stamped.
    let orders = records.iter().filter(|record| record["name"] == "shop:order");
    let mut starts: Vec<_> =
        orders.map(|order| number(&order["fields"]["clock"]) - number(&order["time"])).collect();
    starts.sort();
    assert!(starts[80] - starts[20] < 5000, "{starts:?}");

    let (mut entered, mut samples) = (None, 0);
    for record in &records {
        match record["kind"].as_str().unwrap() {
            "enter" => entered = Some(number(&record["time"])),
            "leave" => assert_eq!(
                entered.take().unwrap() + number(&record["duration"]),
                number(&record["time"])
            ),
            "sample" if strings(&record["stack"]).contains(&"wait_for".into()) => {
                assert!(entered.is_some(), "{record} is outside every span");
                samples += 1;
            }
            _ => {}
        }
    }
    assert!(samples > 50);
}

#[test]
fn percentiles_are_those_of_the_printed_durations() {
    let lab = with_program("shop");
    lab.sh("tracewright record -e 'shop:*' ./shop");
    let mut durations: Vec<_> =
        lab.records("leave", "").iter().map(|leave| number(&leave["duration"])).collect();
    assert!((1..).zip(&durations).all(|(id, &duration)| duration >= id * 100_000));
    durations.sort();
    let report = lab.report("");
    let row = report.row("name", "shop:checkout");
    for (key, exact) in [
        ("p50_ns", durations[49]),
        ("p90_ns", durations[89]),
        ("p99_ns", durations[98]),
        ("max_ns", durations[99]),
    ] {
        assert!(number(&row[key]).abs_diff(exact) <= exact / 1000, "{key}: {row}");
    }
    assert_eq!((number(&row["count"]), number(&row["total_ns"])), (100, durations.iter().sum()));
    assert_eq!(
        (number(&report.row("name", "shop:order")["count"]), number(&report.health["events"])),
        (101, 303)
    );
}

#[test]
fn stacks_are_complete_and_have_no_frame_of_ours() {
    let lab = with_program("shop");
    lab.sh("gcc $PROGRAMS/deny_perf.c -o deny");
    for prefix in ["", "./deny"] {
        lab.sh(&format!("{prefix} tracewright record -e 'shop:*' --stacks ./shop"));
        let events = lab.records("event", "--function order");
        assert_eq!(events.len(), 101);
        assert!(events.iter().all(|event| event["stack_end"] == "complete"));
        assert_eq!(strings(&events[0]["stack"])[..3], ["order", "checkout", "main"]);
        assert_eq!(strings(&events[100]["stack"])[..3], ["order", "clerk", "start_thread"]);
        assert_eq!(
            (&events[100]["comm"], &lab.records("enter", "")[0]["stack"][0]),
            (&json!("clerk"), &json!("checkout"))
        );
    }
}

#[test]
fn stacks_from_a_busy_thread_are_all_kept() {
    let lab = with_program("obedient");
    lab.sh("echo 100000 | tracewright record -e 'clock:*' --stacks ./obedient");
    assert_eq!(lab.report("--function main").row("name", "clock:tick")["count"], 100_000);
}

#[test]
fn rust_events_spans_and_panics() {
    let lab = Lab::new();
    let source = workspace_root().join("crates/events/src/lib.rs");
    let source = source.display();
    for flags in ["", "-O", "-O -Ctarget-feature=+crt-static"] {
        lab.sh(&format!(
            "rustc --edition 2024 -g {flags} --crate-type rlib --crate-name tracewright_events '{source}'
             rustc --edition 2024 -g {flags} -L . --extern tracewright_events $PROGRAMS/events/shop.rs
             tracewright record -e 'shop:*' --stacks ./shop"
        ));
        let (events, leaves) = (lab.records("event", ""), lab.records("leave", ""));
        assert_eq!(
            (events.len(), &events[0]["fields"]),
            (2, &json!({"id": -7, "item": "tea", "price": 1.5})),
            "{flags}"
        );
        assert_eq!(strings(&events[0]["stack"])[..2], ["shop::checkout", "shop::main"], "{flags}");
        assert_eq!([&leaves[0]["unwound"], &leaves[1]["unwound"]], [false, true]);
    }
}
