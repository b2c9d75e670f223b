//! CTF that the LTTng on this machine does not write: version 2, a kernel's, and other tracers'.

use crate::lab::{Lab, number};
use serde_json::{Value, json};

fn integer(bits: u32, roles: &[&str]) -> Value {
    json!({"type": "fixed-length-unsigned-integer", "length": bits, "byte-order": "little-endian", "roles": roles})
}

fn structure(members: &[(&str, Value)]) -> Value {
    let members = members.iter().map(|(name, class)| json!({"name": name, "field-class": class}));
    json!({"type": "structure", "member-classes": members.collect::<Value>()})
}

/// The metadata of a trace of version 2, whose events have an 8-bit time and then this payload.
fn version_2(payload: Value) -> String {
    let fragments = [
        json!({"type": "preamble", "version": 2}),
        json!({"type": "field-class-alias", "name": "byte", "field-class": integer(8, &[])}),
        json!({"type": "clock-class", "id": "tick", "frequency": 1000}),
        json!({
            "type": "data-stream-class",
            "default-clock-class-id": "tick",
            "event-record-header-field-class": structure(&[("when", integer(8, &["default-clock-timestamp"]))]),
        }),
        json!({"type": "event-record-class", "name": "farm:count", "payload-field-class": payload}),
    ];
    fragments.map(|fragment| format!("\x1e{fragment}\n")).concat()
}

fn trace(metadata: &str, stream: &[u8]) -> Lab {
    let lab = Lab::new();
    lab.write("trace/metadata", metadata);
    lab.write("trace/stream", stream);
    lab
}

fn of_each_kind() -> Value {
    let at = |name| json!({"path": [name]});
    structure(&[
        ("size", json!("byte")),
        ("name", json!({"type": "dynamic-length-string", "length-field-location": at("size")})),
        ("change", json!({"type": "variable-length-signed-integer"})),
        (
            "is_fed",
            json!({"type": "fixed-length-boolean", "length": 8, "byte-order": "big-endian"}),
        ),
        (
            "meals",
            json!({"type": "optional", "selector-field-location": at("is_fed"), "field-class": "byte"}),
        ),
        ("wide", json!({"type": "null-terminated-string", "encoding": "utf-16le"})),
        ("tag", json!({"type": "static-length-blob", "length": 2})),
    ])
}

const TWO_EVENTS: &[u8] = b"\xfe\x03hen\xff\x7e\x01\x04\xe9\0\0\0\xab\xcd\x01\0\x05\0\0\0\x01\x02";

#[test]
fn version_2_has_its_own_kinds_of_field_and_a_clock_that_wraps() {
    let events = trace(&version_2(of_each_kind()), TWO_EVENTS).records("event", "trace");
    let first = json!({"size": 3, "name": "hen", "change": -129, "is_fed": true, "meals": "4", "wide": "é", "tag": "abcd"});
    assert!(events.len() == 2 && events[0]["name"] == "farm:count", "{events:?}");
    assert_eq!(events[0]["fields"], first);
    assert!(
        events[1]["fields"]["change"] == 5 && events[1]["fields"]["tag"] == "0102",
        "{events:?}"
    );
    assert_eq!(number(&events[1]["time"]) - number(&events[0]["time"]), 3_000_000);
}

#[test]
fn damage_in_version_2_is_named() {
    let metadata = version_2(of_each_kind());
    let report = trace(&metadata, &TWO_EVENTS[..20]).report("trace");
    assert_eq!(report.health["events"], 1);
    report.assert_warns("stream");
    let extended = metadata.replace(r#""version":2"#, r#""version":2,"extensions":{"acme":{}}"#);
    trace(&extended, TWO_EVENTS).fails("tracewright print trace", 1, &["extensions of `acme`"]);
}

#[test]
fn version_1_agrees_with_babeltrace_on_a_kernels_trace_with_odd_declarations() {
    let metadata = "/* CTF 1.8 */
        typealias integer { size = 8; align = 8; signed = false; } := byte;
        struct unused { byte a; } struct also_unused { byte b; };
        trace { major = 1; minor = 8; byte_order = le; };
        env { domain = \"kernel\"; };
        stream { packet.context := struct { byte content_size; byte cpu_id; }; };
        event { name = wake; fields := struct {
            enum : byte { text, number } kind; variant <kind> { string text; byte number; } who;
        }; };";
    let lab = trace(metadata, b"\x30\x01\0ox\0\x20\x01\x01\x07");
    let fields: Vec<_> =
        lab.records("event", "trace").iter().map(|it| it["fields"].clone()).collect();
    let expected = [("text", "ox"), ("number", "7")]
        .map(|(kind, who)| json!({"cpu_id": 1, "kind": kind, "who": who}));
    assert_eq!(fields, expected);
    assert_eq!(lab.sh("babeltrace2 trace | grep -c 'cpu_id = 1'").stdout, "2\n");
}

mod long_tier {
    use super::*;

    #[test]
    fn no_change_to_one_byte_of_version_2_makes_the_reader_fail_badly() {
        let metadata = version_2(of_each_kind()).into_bytes();
        let lab = trace("", b"");
        for index in 0..metadata.len() + TWO_EVENTS.len() {
            let mut both = [&metadata, TWO_EVENTS].concat();
            both[index] = b"9\xff0-"[index % 4];
            lab.write("trace/metadata", &both[..metadata.len()]);
            lab.write("trace/stream", &both[metadata.len()..]);
            let finished = lab.try_sh("timeout 20 tracewright print trace >/dev/null");
            assert!(finished.status <= 1, "byte {index}: {finished:?}");
        }
    }
}
