//! The selectors, applied to small recordings.

use super::*;
use crate::testing::{Builder, MAIN, WORKER, enter, leave, wait};
use tracewright_recording::{Holder, Holders};
use tracewright_schema::EventKind;

/// Each function's self value, largest first.
fn self_values(recording: &Recording, selection: &Selection) -> Vec<(String, u64)> {
    let summary = selection.scan(recording, Detail::Totals, |_| {});
    let rows = summary.profile.by_function(recording).into_iter();
    let rows = rows.filter(|(_, cost)| cost.own.value > 0);
    rows.map(|(id, cost)| (recording.names.function_name(id).into(), cost.own.value)).collect()
}

#[track_caller]
fn check(recording: &Recording, selection: Selection, expected: &[(&str, u64)]) {
    let expected: Vec<_> = expected.iter().map(|&(name, value)| (name.into(), value)).collect();
    assert_eq!(self_values(recording, &selection), expected);
}

fn weighted_by(name: &str) -> Selection {
    Selection { metric: Some(Metric::named(name).unwrap()), ..Selection::default() }
}

/// `main` parses inside a span, and later the worker compresses in a library.
fn sampled() -> Recording {
    let mut builder = Builder::new();
    let span = builder.event_type("request", EventKind::Span);
    let parse = builder.stack(&["app:main", "app:parse"]);
    let deflate = builder.stack(&["app:work", "libz:deflate"]);
    builder.add(10, MAIN, enter(span, None));
    builder.add(20, MAIN, Body::Sample { stack: parse, weight: 1, counted: None });
    builder.add(30, MAIN, leave(span, 20));
    builder.add(40, MAIN, Body::Sample { stack: parse, weight: 2, counted: None });
    builder.add(50, WORKER, Body::Sample { stack: deflate, weight: 4, counted: None });
    builder.finish()
}

#[test]
fn each_selector_keeps_its_part() {
    let recording = &sampled();
    let all = Selection::default;
    check(recording, all(), &[("deflate", 4), ("parse", 3)]);
    check(recording, Selection { tids: vec![MAIN.tid], ..all() }, &[("parse", 3)]);
    check(recording, Selection { comms: vec!["work*".into()], ..all() }, &[("deflate", 4)]);
    check(recording, Selection { since: Some(21), until: Some(40), ..all() }, &[("parse", 2)]);
    check(recording, Selection { functions: vec!["main".into()], ..all() }, &[("parse", 3)]);
    check(
        recording,
        Selection { functions: vec!["p?rse".into(), "work".into()], ..all() },
        &[("deflate", 4), ("parse", 3)],
    );
    check(recording, Selection { during: vec!["request".into()], ..all() }, &[("parse", 1)]);
    check(recording, Selection { min_duration: Some(21), ..all() }, &[]);
}

#[test]
fn a_module_takes_the_weight_of_what_it_calls() {
    let selection = Selection { modules: vec!["app".into()], ..Selection::default() };
    check(&sampled(), selection, &[("work", 4), ("parse", 3)]);
}

#[test]
fn selectors_that_keep_nothing_are_a_warning() {
    let recording = sampled();
    let all = Selection::default;
    for (selection, subject) in [
        (Selection { pids: vec![9], ..all() }, "`--only-pid 9`"),
        (Selection { tids: vec![9], ..all() }, "`--tid 9`"),
        (Selection { comms: vec!["x".into()], ..all() }, "`--comm x`"),
        (Selection { functions: vec!["x".into()], ..all() }, "`--function x`"),
        (Selection { modules: vec!["x".into()], ..all() }, "`--module x`"),
        (Selection { during: vec!["x".into()], ..all() }, "`--during x`"),
        (Selection { since: Some(5000), ..all() }, "the selectors together"),
        (
            Selection { tids: vec![MAIN.tid], modules: vec!["libz".into()], ..all() },
            "the selectors together",
        ),
    ] {
        let warnings = selection.scan(&recording, Detail::Totals, |_| {}).warnings;
        assert_eq!(warnings[0].message, format!("{subject} matched nothing"));
        check(&recording, selection, &[]);
    }
}

#[test]
fn a_sleep_is_cut_at_the_ends_of_the_selected_time() {
    let mut builder = Builder::new();
    let stack = builder.stack(&["app:nap"]);
    builder.add(
        100,
        MAIN,
        Body::StateInterval { state: State::Sleeping, duration: 90, stack, waker: None },
    );
    let selection = Selection { since: Some(30), until: Some(50), ..weighted_by("sleep") };
    check(&builder.finish(), selection, &[("nap", 20)]);
}

#[test]
fn blame_is_selected_by_the_waiters_thread_and_the_holders_stack() {
    let mut builder = Builder::new();
    let waiting = builder.stack(&["app:waiter"]);
    let holder = Holder { tid: WORKER.tid, stack: Some(builder.stack(&["app:holder"])) };
    let mut buffer = Vec::new();
    let holders = Holders::pack(&[(holder, 1)], &mut buffer);
    builder.add(100, MAIN, Body::Wait(wait(40, waiting, holders)));
    let recording = &builder.finish();
    let blame = || weighted_by("blame");
    check(recording, weighted_by("wait"), &[("waiter", 40)]);
    check(recording, Selection { tids: vec![MAIN.tid], ..blame() }, &[("holder", 40)]);
    check(recording, Selection { tids: vec![WORKER.tid], ..blame() }, &[]);
    check(recording, Selection { functions: vec!["holder".into()], ..blame() }, &[("holder", 40)]);
    check(recording, Selection { functions: vec!["waiter".into()], ..blame() }, &[]);
    let by_comm = blame().scan(recording, Detail::ThreadNames, |_| {}).by_comm;
    assert_eq!(by_comm.into_keys().collect::<Vec<_>>(), [Some("worker".into())]);
}

#[test]
fn events_without_a_stack_are_counted_even_under_a_stack_selector() {
    let mut builder = Builder::new();
    let span = builder.event_type("request", EventKind::Span);
    let stack = builder.stack(&["app:serve"]);
    builder.add(10, MAIN, enter(span, Some(stack)));
    builder.add(20, MAIN, leave(span, 10));
    builder.add(30, MAIN, enter(span, None));
    let recording = &builder.finish();
    let selection = Selection { functions: vec!["serve".into()], ..weighted_by("events") };
    assert_eq!(selection.scan(recording, Detail::Totals, |_| {}).without_stack, 1);
    check(recording, selection, &[("serve", 1)]);
}
