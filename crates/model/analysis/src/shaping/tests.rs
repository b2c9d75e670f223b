//! Shaping, applied to small recordings.

use super::*;
use crate::testing::{Builder, MAIN, WORKER, wait};
use crate::{Detail, Metric, Selection, Summary, blame};
use std::collections::BTreeMap;
use tracewright_recording::{Body, Holder, Holders, StackEnd, StackId};

/// Parses flags such as `--hide a --own-code`.
fn selection(flags: &str) -> Selection {
    let mut selection = Selection::default();
    for flag in flags.split("--").skip(1) {
        match flag.split_once(' ').map(|(flag, value)| (flag, value.trim())) {
            Some(("root", value)) => selection.shaping.root.push(value.parse().unwrap()),
            Some(("fold", value)) => selection.shaping.fold.push(value.parse().unwrap()),
            Some(("hide", value)) => selection.shaping.hide.push(value.parse().unwrap()),
            Some(("function", value)) => selection.functions.push(value.into()),
            Some(("module", value)) => selection.modules.push(value.into()),
            _ => selection.shaping.own_code = true,
        }
    }
    selection
}

/// Makes a sample of each stack, with the weights 1, 2, 4 and so on. A first frame of `...` stands
/// for frames that are missing.
fn sampled(stacks: &[&str]) -> Recording {
    let mut builder = Builder::new();
    for (index, text) in stacks.iter().enumerate() {
        let stack = match &text.split(' ').collect::<Vec<_>>()[..] {
            ["...", frames @ ..] => builder.stack_ending(StackEnd::NoTable, frames),
            frames => builder.stack(frames),
        };
        builder.add(10, MAIN, Body::Sample { stack, weight: 1 << index, counted: None });
    }
    builder.finish()
}

fn path(recording: &Recording, stack: StackId) -> String {
    let names =
        recording.locations(stack).map(|(_, at)| recording.names.function_name(at.function));
    let is_cut = recording.definitions.stacks.end(stack) != StackEnd::Complete;
    let mut names: Vec<_> = names.chain(is_cut.then_some("...")).collect();
    names.reverse();
    names.join(" ")
}

fn paths(recording: &Recording, summary: &Summary) -> BTreeMap<String, u64> {
    let mut paths = BTreeMap::new();
    for (stack, weight) in summary.profile.stacks() {
        *paths.entry(path(recording, stack)).or_default() += weight.value;
    }
    paths
}

#[track_caller]
fn check(stacks: &[&str], flags: &str, expected: &[(&str, u64)]) -> Summary {
    let recording = &mut sampled(stacks);
    let summary = selection(flags).summarize(recording, Detail::Totals, |_, _| {});
    let expected = expected.iter().map(|&(path, value)| (path.into(), value)).collect();
    assert_eq!(paths(recording, &summary), expected, "{flags}");
    summary
}

const STACKS: &[&str] =
    &["app:main app:load+parse libz:inflate", "app:main app:load+parse", "app:main app:save"];

#[test]
fn each_flag_also_reaches_inlined_functions() {
    check(STACKS, "--hide parse", &[("main load inflate", 1), ("main load", 2), ("main save", 4)]);
    check(STACKS, "--hide load", &[("main parse inflate", 1), ("main parse", 2), ("main save", 4)]);
    check(STACKS, "--fold load", &[("main load", 3), ("main save", 4)]);
    check(STACKS, "--root parse", &[("parse inflate", 1), ("parse", 2)]);
}

#[test]
fn a_target_may_name_a_module() {
    check(STACKS, "--hide libz:*", &[("main load parse", 3), ("main save", 4)]);
    check(STACKS, "--root libz:in* --root app:save", &[("inflate", 1), ("save", 4)]);
}

#[test]
fn selectors_judge_the_recorded_stack() {
    check(STACKS, "--function parse --hide parse", &[("main load inflate", 1), ("main load", 2)]);
    check(STACKS, "--function inflate --fold main", &[("main", 1)]);
    check(STACKS, "--module app --root inflate", &[]);
}

#[test]
fn a_stack_that_loses_every_frame_keeps_its_weight() {
    check(STACKS, "--hide app:*", &[("inflate", 1), (HIDDEN, 6)]);
    let stacks = ["libc.so.6:start app:main+std::sort libc.so.6:memcpy", "... libc.so.6:memcpy"];
    check(&stacks, "--own-code", &[("main", 1), ("... [no own code]", 2)]);
}

#[test]
fn own_code_that_the_library_calls_back_stays() {
    let stacks = ["app:main app:std::sort+compare libc.so.6:strcmp", "app:main libz:inflate"];
    check(&stacks, "--own-code", &[("main compare", 1), ("main inflate", 2)]);
}

#[test]
fn a_root_warns_of_the_incomplete_stacks_that_may_belong_under_it() {
    let stacks = ["... app:parse", "app:main app:load", "... app:load app:parse"];
    let summary = check(&stacks, "--root load", &[("load", 2), ("load parse", 4)]);
    assert_eq!(summary.warnings[0].message, "up to 14.3% of what is under `--root` may be missing");
}

#[test]
fn the_health_is_that_of_the_recorded_stacks() {
    let summary = check(&["... app:main libz:0x10"], "--root main --fold main", &[("main", 1)]);
    assert_eq!(summary.health.samples.complete, 0);
    assert!(summary.warnings.iter().any(|it| it.message.starts_with("unnamed code in libz")));
}

#[test]
fn a_flag_that_matches_nothing_suggests_near_names() {
    let recording = &mut sampled(&["app:main app:shop::refund(int,long) libz:inflate"]);
    for (flags, near) in [
        ("--hide inflat", "inflate"),
        ("--fold app:shop::refnud", "shop::refund"),
        ("--fold refnud", "refund"),
        ("--root libzz:inflate", "libz"),
        ("--hide app:inflate", "inflate"),
    ] {
        let summary = selection(flags).summarize(recording, Detail::Totals, |_, _| {});
        let [warning] = &summary.warnings[..] else { panic!("{:?}", summary.warnings) };
        assert_eq!(warning.message, format!("`{flags}` matched nothing"));
        assert!(warning.advice.contains(&format!("has `{near}`")), "{warning:?}");
    }
}

#[test]
fn a_waits_holders_are_shaped_and_keep_their_shares() {
    let mut builder = Builder::new();
    let waiting = builder.stack(&["app:main", "app:take", "libc.so.6:lock"]);
    let holding = [["app:work", "libc.so.6:unlock"], ["app:take", "libc.so.6:unlock"]];
    let [first, second] =
        holding.map(|names| Holder { tid: WORKER.tid, stack: Some(builder.stack(&names)) });
    let mut room = Vec::new();
    let holders = Holders::pack(&[(first, 2), (second, 1)], &mut room);
    builder.add(500, MAIN, Body::Wait(wait(100, waiting, holders)));
    let recording = &mut builder.finish();

    let selection =
        Selection { metric: Metric::named("blame"), ..selection("--root take --own-code") };
    let mut seen_paths = Vec::new();
    let summary = selection.summarize(recording, Detail::Records, |recording, seen| {
        if let Body::Wait(wait) = seen.record.body {
            seen_paths.push((path(recording, wait.stack), wait.duration));
            seen_paths.extend(blame(&wait).map(|it| (path(recording, it.stack), it.time)));
        }
    });
    assert_eq!(seen_paths, [("take".into(), 100), ("work".into(), 66), ("take".into(), 34)]);
    assert_eq!(paths(recording, &summary), [("take".into(), 34)].into());
}

/// The three steps of [`Shaping`], done plainly on a list of names.
fn shaped_by_hand(names: &[&str], [root, fold, hide]: [Option<&str>; 3]) -> Option<String> {
    let position = |names: &[&str], name| names.iter().position(|&it| Some(it) == name);
    let names = &names[if root.is_some() { position(names, root)? } else { 0 }..];
    let names = position(names, fold).map_or(names, |last| &names[..=last]);
    let kept: Vec<_> = names.iter().copied().filter(|&it| Some(it) != hide).collect();
    Some(if kept.is_empty() { HIDDEN.into() } else { kept.join(" ") })
}

#[test]
fn every_mix_of_flags_agrees_with_the_three_steps_on_every_short_stack() {
    const FUNCTIONS: [&str; 3] = ["a", "b", "c"];
    // Each function is added as a frame of its own, or inlined into the last frame.
    let mut stacks: Vec<String> = FUNCTIONS.iter().map(|name| format!("app:{name}")).collect();
    for index in 0..3 + 18 + 108 {
        for joint in [" app:", "+"] {
            stacks.extend(FUNCTIONS.map(|name| format!("{}{joint}{name}", stacks[index])));
        }
    }
    let choices = [None, Some("a"), Some("b")];
    for number in 0..27 {
        let chosen = [1, 3, 9].map(|place| choices[number / place % 3]);
        let flags = ["root", "fold", "hide"].into_iter().zip(chosen);
        let flags: String =
            flags.filter_map(|(flag, name)| Some(format!("--{flag} {} ", name?))).collect();
        let mut expected = BTreeMap::<String, u64>::new();
        for (weight, text) in (1..).zip(&stacks) {
            let names: Vec<_> =
                text.split([' ', '+']).map(|it| it.trim_start_matches("app:")).collect();
            if let Some(path) = shaped_by_hand(&names, chosen) {
                *expected.entry(path).or_default() += weight;
            }
        }
        let mut builder = Builder::new();
        for (weight, text) in (1..).zip(&stacks) {
            let stack = builder.stack(&text.split(' ').collect::<Vec<_>>());
            builder.add(10, MAIN, Body::Sample { stack, weight, counted: None });
        }
        let recording = &mut builder.finish();
        let summary = selection(&flags).summarize(recording, Detail::Totals, |_, _| {});
        assert_eq!(paths(recording, &summary), expected, "{flags}");
    }
}

#[test]
fn without_shaping_nothing_is_added_to_the_recording() {
    let recording = &mut sampled(STACKS);
    let count = recording.definitions.stacks.count();
    assert!(Selection::default().shape_stacks(recording).shaping.stacks.is_none());
    assert_eq!(recording.definitions.stacks.count(), count);
}
