//! `tracef` and `tracelog`.

use super::programs::{build, record, values};
use crate::lab::strings;
use serde_json::json;

const TRACEF: &str = "lttng_ust_tracef:event";
const ERROR: &str = "lttng_ust_tracelog:LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR";
const INFO: &str = "lttng_ust_tracelog:LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO";

#[test]
fn messages_of_any_length_in_each_form() {
    // An executable gets its own copy of each tracepoint that it tests, unless built with -fPIC.
    let lab = build("compile text.c copying; compile text.c sharing -fPIC");
    let padded = |width: usize, n: u8| format!("{n:0width$}");
    let (list, long) = ("list 0.5", &padded(5000, 2));
    let [under, at, over] = &[511, 512, 513].map(|width| padded(width, 1));
    for program in ["copying", "sharing"] {
        let trace = record(&lab, &format!("-e 'lttng_ust_*' ./{program}"));
        trace.assert_exactly(&format!("{TRACEF} 6, {ERROR} 1, {INFO} 2"));
        let expected = ["1 2 3 4 5 6 7 8.5 nine", list, under, at, over, long];
        assert_eq!(values(&trace, TRACEF, "msg"), expected);
        assert_eq!(values(&trace, INFO, "msg"), [list, long]);
        assert_eq!(
            trace.named(ERROR).next().unwrap()["fields"],
            json!({"line": 100, "file": "text.c", "func": "main", "_msg_length": 9, "msg": "1 2 3 4.5"})
        );
    }
}

#[test]
fn messages_have_levels_filters_and_stacks() {
    let lab = build("compile text.c text");
    record(&lab, "-e '*' --level warning ./text").assert_exactly(&format!("{ERROR} 1"));
    let trace = record(&lab, "-e '*' --filter 'msg == \"list*\"' --stacks ./text");
    trace.assert_exactly(&format!("{TRACEF} 1, {INFO} 1"));
    for event in trace.of_kind("event") {
        let stack = strings(&event["stack"]);
        assert!(stack[0].starts_with("with_list") && stack[1] == "main", "{stack:?}");
    }
}
