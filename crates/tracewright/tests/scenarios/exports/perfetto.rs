//! No package registry has Perfetto's trace processor, so its published schema reads the trace, and
//! this plays the packets by the rules that Perfetto documents.

use super::python;
use crate::lab::{Lab, number};
use crate::market;
use serde_json::{Value, json};
use std::collections::HashMap;

pub(super) const DECODE: &str = "
import base64, json, sys
from google.protobuf.json_format import MessageToDict
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
trace = Trace.FromString(open(sys.argv[1], 'rb').read())
size = trace.ByteSize()
trace.DiscardUnknownFields()
assert trace.ByteSize() == size, 'some fields are not in the schema'
trace = MessageToDict(trace, preserving_proto_field_name=True)
for packet in trace['packet']:
    for name in packet.get('interned_data', {}).get('function_names', []):
        name['str'] = base64.b64decode(name['str']).decode()
print(json.dumps(trace))";

#[derive(Default)]
struct Played {
    /// Each has `name`, `tid`, `time`, `arguments` and, unless it is an instant, `duration`.
    slices: Vec<Value>,
    samples: Vec<Value>,
    thread_names: Vec<Value>,
}

fn integer(text: &Value) -> u64 {
    text.as_str().unwrap().parse().unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn play(lab: &Lab, selectors: &str) -> Played {
    lab.sh(&format!("tracewright export --format perfetto -o out {selectors}"));
    let trace = python(lab, DECODE, "out");
    let (mut played, mut events) = (Played::default(), Vec::new());
    let (mut interned, mut tids) = (HashMap::new(), HashMap::<_, Option<u64>>::new());
    assert_eq!(trace["packet"][0]["sequence_flags"], 1);
    for packet in items(&trace["packet"]) {
        for (table, entries) in packet["interned_data"].as_object().into_iter().flatten() {
            for entry in items(entries) {
                assert!(interned.insert((table.as_str(), &entry["iid"]), entry).is_none());
            }
        }
        if let Some(track) = packet.get("track_descriptor") {
            let own = || track["thread"].get("tid").map(integer);
            let tid = track.get("parent_uuid").map_or_else(own, |parent| tids[parent]);
            assert!(tids.insert(&track["uuid"], tid).is_none());
            played.thread_names.extend(track["thread"].get("thread_name").cloned());
        } else if let Some(sample) = packet.get("perf_sample") {
            let frames = items(&interned[&("callstacks", &sample["callstack_iid"])]["frame_ids"])
                .iter()
                .rev();
            let frames = frames.map(|frame| interned[&("frames", frame)]);
            let frames = frames.inspect(|frame| {
                assert!(interned.contains_key(&("mappings", &frame["mapping_id"])))
            });
            let stack: Value = frames
                .map(|it| interned[&("function_names", &it["function_name_id"])]["str"].clone())
                .collect();
            played.samples.push(json!([integer(&packet["timestamp"]), sample["tid"], stack]));
        } else if let Some(event) = packet.get("track_event") {
            let name = event.get("name_iid").map(|name| &interned[&("event_names", name)]["name"]);
            let (time, tid) = (integer(&packet["timestamp"]), &tids[&event["track_uuid"]]);
            events.push((event, json!({"name": name, "tid": tid, "time": time, "arguments": event["debug_annotations"]})));
        }
    }
    events.sort_by_key(|(_, slice)| number(&slice["time"]));
    let mut open = HashMap::<_, Vec<Value>>::new();
    for (event, slice) in events {
        let stack = open.entry(&event["track_uuid"]).or_default();
        match event["type"].as_str().unwrap() {
            "TYPE_SLICE_BEGIN" => stack.push(slice),
            "TYPE_INSTANT" => played.slices.push(slice),
            _ => {
                let mut begun = stack.pop().unwrap();
                begun["duration"] = (number(&slice["time"]) - number(&begun["time"])).into();
                played.slices.push(begun);
            }
        }
    }
    assert!(open.values().all(Vec::is_empty));
    played
}

/// Each record with a duration has to be a slice, which ends at the record's time.
#[track_caller]
fn assert_are_slices(played: &Played, records: &[Value], name_key: &str) {
    assert!(!records.is_empty());
    for record in records {
        let start = number(&record["time"]) - number(&record["duration"]);
        let is_it = |it: &Value| {
            it["time"] == start
                && it["name"] == record[name_key]
                && ["tid", "duration"].iter().all(|key| it[key] == record[key])
        };
        assert!(played.slices.iter().any(is_it), "{record}");
    }
}

#[test]
fn every_record_is_in_the_trace() {
    let lab = market::recorded();
    let played = play(&lab, "");
    assert!(
        ["market", "worker-1", "worker-3"]
            .iter()
            .all(|&name| played.thread_names.contains(&name.into()))
    );
    for (kind, name_key) in [("leave", "name"), ("sleep", "kind"), ("contention", "lock")] {
        assert_are_slices(&played, &lab.records(kind, ""), name_key);
    }
    let samples = lab.records("sample", "");
    assert_eq!(played.samples.len(), samples.len());
    for (ours, theirs) in
        played.samples.iter().zip(&samples).filter(|(_, it)| it["stack_end"] == "complete")
    {
        assert_eq!([&ours[0], &ours[1]], [&theirs["time"], &theirs["tid"]]);
        assert_eq!(ours[2], theirs["stack"]);
    }
    let (sold, first) = (
        played.slices.iter().filter(|it| it["name"] == "market:sold"),
        &lab.records("event", "")[0]["fields"],
    );
    let arguments = json!([
        {"name": "id", "int_value": first["id"].to_string()},
        {"name": "item", "string_value": first["item"]},
        {"name": "price", "double_value": first["price"]},
    ]);
    assert_eq!(
        (sold.clone().count(), &sold.clone().next().unwrap()["arguments"]),
        (60, &arguments)
    );
}

#[test]
fn calls_that_overlap_or_never_end_keep_their_times() {
    let lab = market::built("fibers");
    lab.sh("tracewright record --calls fibers:first --calls fibers:second --calls fibers:last ./fibers");
    let (played, leaves) = (play(&lab, ""), lab.records("leave", ""));
    assert_eq!(leaves.iter().map(|it| &it["name"]).collect::<Vec<_>>(), ["first", "second"]);
    assert_are_slices(&played, &leaves, "name");
    let last = played.slices.iter().find(|it| it["name"] == "last").unwrap();
    assert_eq!(last["arguments"], json!([{"name": "end", "string_value": "unfinished"}]));
    assert_are_slices(&play(&lab, &format!("--since {}ns", leaves[0]["time"])), &leaves, "name");
}

/// For each flow, the names of the events at its start and at its end, and their times.
fn flows(lab: &Lab) -> Vec<[(Value, u64); 2]> {
    lab.sh("tracewright export --format perfetto -o out");
    let trace = python(lab, DECODE, "out");
    let mut names = HashMap::new();
    let mut starts = HashMap::new();
    let mut flows = Vec::new();
    for packet in items(&trace["packet"]) {
        names.extend(
            items(&packet["interned_data"]["event_names"])
                .iter()
                .map(|it| (&it["iid"], &it["name"])),
        );
        let event = &packet["track_event"];
        let end = || (names[&event["name_iid"]].clone(), integer(&packet["timestamp"]));
        starts.extend(items(&event["flow_ids"]).iter().map(|id| (id, end())));
        flows.extend(
            items(&event["terminating_flow_ids"])
                .iter()
                .map(|id| [starts.remove(id).unwrap(), end()]),
        );
    }
    assert!(starts.is_empty() && flows.iter().all(|[start, end]| start.1 <= end.1));
    flows
}

#[test]
fn wake_ups_are_flows_and_each_task_is_a_track() {
    let lab = crate::tasks::lab();
    lab.sh("tracewright record --tasks -- ./errands chain multi");
    let flows = flows(&lab);
    let sleeps = lab.records("sleep", "").into_iter().filter(|it| it["woken_by"] == "thread");
    let woken = flows.iter().filter(|[_, end]| end.0 == "woken").map(|[_, end]| end.1);
    assert_eq!(Vec::from_iter(woken), Vec::from_iter(sleeps.map(|it| number(&it["time"]))));
    let pricing = "errands::pricing::{{closure}}";
    let rousers = flows.iter().filter(|[_, end]| end.0 == pricing).map(|[start, _]| &start.0);
    assert_eq!(Vec::from_iter(rousers), ["spawn", "wake"]);

    let polls = play(&lab, "").slices.into_iter().filter(|it| it["name"] == pricing);
    let running: u64 = polls.map(|it| number(&it["duration"])).sum();
    assert_eq!(lab.report("--view tasks").row("name", pricing)["running_ns"], running);
}
