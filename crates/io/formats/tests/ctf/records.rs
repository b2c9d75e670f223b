//! Times, contexts, spans, losses, and the records that are not tracepoints.

use crate::export::{Export, THREAD, at, event_type};
use tracewright_abi::RuntimeAddress;
use tracewright_recording::{
    Body, EventTypeId, Frame, LossSource, Module, ModuleKind, Name, Program, StackEnd, StackId,
};
use tracewright_schema::{EventKind, EventType, Extent, Field, FieldKind, Scalar, Values};

fn counter() -> EventType {
    let kind = FieldKind::Scalar(Scalar::Unsigned(64));
    event_type(
        "p:e",
        vec![Field { name: "n".into(), kind, labels: Vec::new(), extent: Extent::Own }],
    )
}

fn event(event_type: EventTypeId, words: &[u64], stack: Option<StackId>) -> Body<'_> {
    Body::Event { event_type, values: Values { words, data: &[] }, stack }
}

#[test]
fn an_event_has_wall_time_a_level_and_contexts() {
    let export = Export::of(|writer| {
        let id = writer.add_event_type(&counter());
        writer.record(&at(1, Body::Rename { comm: "a \"b\"" }));
        writer.record(&at(42, event(id, &[7], None)));
    });
    let printed = export.babeltrace(&["--fields=loglevel,trace:hostname"]).stdout;
    let expected = r#"[1700000000.000000042] a "host":TRACE_WARNING (4) p:e: { cpu_id = 0 }, { vpid = 10, vtid = 11, procname = "a \"b\"" }, { n = 7 }"#;
    assert_eq!(printed.lines().nth(1), Some(expected));
    assert!(export.babeltrace(&["--clock-cycles"]).stdout.contains("[00000000005000000042]"));
}

#[test]
fn a_span_is_an_entry_and_an_exit() {
    let export = Export::of(|writer| {
        let span = writer.add_event_type(&EventType { kind: EventKind::Span, ..counter() });
        let plain = writer.add_event_type(&event_type("p:bare", vec![]));
        writer.record(&at(1, event(span, &[7], None)));
        writer.record(&at(2, event(plain, &[], None)));
        writer.record(&at(
            9,
            Body::Leave { event_type: span, duration: 8, unwound: true, result: Values::default() },
        ));
    });
    let expected =
        ["p:e_entry: { n = 7 }", "p:bare: { }", "p:e_exit: { duration = 8, unwound = 1 }"];
    assert_eq!(export.events(), expected);
}

#[test]
fn each_loss_has_its_count_and_its_time() {
    let export = Export::of(|writer| {
        let id = writer.add_event_type(&counter());
        writer.record(&at(0, Body::Lost { count: 3, source: LossSource::Events, duration: 0 }));
        writer.record(&at(10, event(id, &[7], None)));
        writer.record(&at(15, Body::Lost { count: 9, source: LossSource::Samples, duration: 0 }));
        writer.record(&at(
            20,
            Body::Lost { count: 5_000_000_000, source: LossSource::Events, duration: 0 },
        ));
    });
    let printed = export.babeltrace(&[]);
    let warnings = printed.stderr.lines().map(|line| line.split(" in trace").next().unwrap());
    let expected = [(3u64, 0), (5_000_000_000, 20)].map(|(count, time)| {
        let time = format!("[1700000000.{time:09}]");
        format!("WARNING: Tracer discarded {count} events between {time} and {time}")
    });
    assert_eq!(warnings.collect::<Vec<_>>(), expected);
    let payloads = printed.stdout.lines().map(|line| line.rsplit("{ ").next().unwrap());
    let expected = [
        r#"count = 3, source = "events" }"#,
        "n = 7 }",
        r#"count = 9, source = "samples" }"#,
        r#"count = 5000000000, source = "events" }"#,
    ];
    assert_eq!(payloads.collect::<Vec<_>>(), expected);
}

#[test]
fn events_cross_packets_in_order() {
    const COUNT: u64 = 100_000;
    let export = Export::of(|writer| {
        let id = writer.add_event_type(&counter());
        (0..COUNT).for_each(|n| writer.record(&at(n * 1_000_000, event(id, &[n], None))));
    });
    assert!(export.events().into_iter().eq((0..COUNT).map(|n| format!("p:e: {{ n = {n} }}"))));
}

#[test]
fn an_empty_recording_is_an_empty_trace() {
    assert_eq!(Export::of(|_| {}).events(), [""; 0]);
}

fn shop() -> Module {
    Module { kind: ModuleKind::Elf, path: "/bin/shop".into(), build_id: Some(vec![0x0a, 0xbc]) }
}

#[test]
fn stacks_list_inlined_and_unnamed_frames() {
    let export = Export::of(|writer| {
        let id = writer.add_event_type(&counter());
        let module = writer.add_module(&shop());
        let [outer, inner] =
            [0x10, 0x20].map(|address| writer.intern_frame(Frame::new(module, address, false)));
        let names = [("pay", 3), ("order", 9)].map(|(function, line)| Name {
            function: function.into(),
            file: Some("a.c".into()),
            line: Some(line),
            ..Name::default()
        });
        writer.name_frame(inner, &names);
        let caller = writer.intern_stack(StackId::empty(StackEnd::NoTable), outer);
        let stack = writer.intern_stack(caller, inner);
        writer.record(&at(1, event(id, &[7], Some(stack))));
        writer.record(&at(2, Body::Sample { stack, weight: 1000, counted: None }));
    });
    let stack = concat!(
        "_frames_length = 3, frames = [ ",
        r#"[0] = { function = "pay", file = "a.c", line = 3, module = "shop", address = 0x20 }, "#,
        r#"[1] = { function = "order", file = "a.c", line = 9, module = "shop", address = 0x20 }, "#,
        r#"[2] = { function = "", file = "", line = 0, module = "shop", address = 0x10 } ], "#,
        r#"end = "no unwind table""#
    );
    let expected = [
        "p:e: { n = 7 }".into(),
        format!("tracewright:stack: {{ {stack} }}"),
        format!("tracewright:sample: {{ weight = 1000, {stack} }}"),
    ];
    assert_eq!(export.events(), expected);
}

#[test]
fn a_process_s_life_is_all_there() {
    let mut expected = Vec::new();
    let export = Export::of(|writer| {
        let module = writer.add_module(&shop());
        let start = RuntimeAddress(0x5000);
        let known =
            Program { comm: "shop", executable: Some(module), arguments: Some(b"a\0\0\xff\0") };
        let program = Program { comm: "sh", executable: None, arguments: None };
        let cases = [
            (
                Body::Attach { parent_pid: None, program },
                r#"attach: { parent_pid = -1, comm = "sh", executable = "", _argv_length = 0, argv = [ ] }"#,
            ),
            (Body::Fork { parent: THREAD }, "fork: { parent_pid = 10, parent_tid = 11 }"),
            (
                Body::Exec(known),
                r#"exec: { comm = "shop", executable = "/bin/shop", _argv_length = 3, argv = [ [0] = "a", [1] = "", [2] = "\\xff" ] }"#,
            ),
            (Body::Rename { comm: "till" }, r#"rename: { comm = "till" }"#),
            (
                Body::Load { module, start },
                r#"load: { start = 0x5000, path = "/bin/shop", build_id = "0abc" }"#,
            ),
            (
                Body::Unload { module, start },
                r#"unload: { start = 0x5000, path = "/bin/shop", build_id = "0abc" }"#,
            ),
            (Body::ThreadExit, "thread_exit: { }"),
            (Body::Exit { status: Some(139) }, "exit: { status = 139 }"),
            (Body::Exit { status: None }, "exit: { status = -1 }"),
        ];
        for (time, (body, shown)) in (0..).zip(cases) {
            writer.record(&at(time, body));
            expected.push(format!("tracewright:{shown}"));
        }
    });
    assert_eq!(export.events(), expected);
}
