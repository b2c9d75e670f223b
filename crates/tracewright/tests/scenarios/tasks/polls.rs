//! Each task's name, its polls and its times.

use super::{RUNTIMES, is_named, lab, tasks_of};
use crate::critical::passes;
use crate::lab::{Lab, as_user, number};
use serde_json::Value;

const MS: u64 = 1_000_000;

pub fn check_blocker(lab: &Lab, runtime: &str) {
    let tasks = tasks_of(lab, &format!("blocker {runtime} 200"));
    let [first, polite @ .., blocking] = &tasks.rows[..] else { panic!("{tasks:#?}") };
    assert!(first["polls"] == 3 && first["kind"] == "async", "{first}");
    assert!(
        number(&first["longest_poll_ns"]) >= 80 * MS && first["longest_poll_state"] == "sleeping"
    );
    assert!(passes(first, "longest_poll_stack", "read_config"), "{first}");
    assert!(passes(first, "spawn_stack", "start_rude"), "{first}");
    assert!(first["name"] != polite[0]["name"], "{first}");
    assert_eq!(polite.len(), 200);
    assert!(polite.iter().all(|it| it["polls"] == 10 && it["idle_ns"] == 0), "{polite:#?}");
    assert!(
        blocking["kind"] == "blocking" && number(&blocking["running_ns"]) >= 200 * MS,
        "{blocking}"
    );
    assert_eq!(tasks.health["polls"], 2004);
}

#[test]
fn one_blocking_task_among_many_comes_first() {
    let lab = lab();
    for runtime in RUNTIMES {
        check_blocker(&lab, runtime);
        let text = lab.sh("tracewright report --limit 2 --full-names").stdout;
        assert!(
            text.contains("errands::rude") && text.contains("sleeping in  errands::read_config"),
            "{text}"
        );
    }
}

/// Each task of `kinds` in the order of its spawn, with a part of its name and its polls.
const KINDS: [(&str, u64); 13] = [
    ("boxed_three", 4),
    ("boxed_four", 5),
    ("wrapped_one", 2),
    ("wrapped_two", 3),
    ("large", 8),
    ("restless", 9),
    ("kinds", 1),
    ("orphan_six", 7),
    ("local_five", 6),
    ("panicking", 10),
    ("aborted", 1),
    ("woken_from_outside", 2),
    ("unpolled", 0),
];

/// Gives how many tasks have no name of their own. None may have another's.
pub fn check_kinds(lab: &Lab, runtime: &str) -> usize {
    let mut tasks = tasks_of(lab, &format!("kinds {runtime}")).rows;
    tasks.sort_by_key(|task| number(&task["task"]));
    let polls: Vec<_> = tasks.iter().map(|task| number(&task["polls"])).collect();
    assert_eq!(polls, KINDS.map(|(_, polls)| polls), "{tasks:#?}");
    let has_no_name = |task: &Value| task["name"].as_str().unwrap().starts_with("future errands+");
    for (task, (name, _)) in tasks.iter().zip(KINDS) {
        assert!(is_named(task, name) || has_no_name(task), "{name}: {task}");
        assert!(task["spawn_stack"].is_array(), "{task}");
    }
    let names: std::collections::HashSet<_> = tasks.iter().map(|task| &task["name"]).collect();
    assert_eq!(names.len(), KINDS.len(), "{names:#?}");
    assert!(number(&tasks[10]["idle_ns"]) >= 20 * MS && number(&tasks[11]["idle_ns"]) >= 20 * MS);
    tasks.iter().filter(|task| has_no_name(task) || is_named(task, "one of ")).count()
}

#[test]
fn tasks_that_begin_and_end_in_every_way_have_exact_polls() {
    let lab = lab();
    for runtime in RUNTIMES {
        // Without debug information, the symbols of the smallest futures are merged.
        assert!(check_kinds(&lab, runtime) <= 6);
    }
}

#[test]
fn short_tasks_at_reused_addresses_are_each_themselves_for_any_user() {
    let lab = lab();
    lab.sh(&format!("{} tracewright record --tasks -- ./errands many multi 20000", as_user()));
    let tasks = lab.report("--view tasks");
    assert_eq!(tasks.rows.len(), 20_000);
    assert!(tasks.rows.iter().all(|task| task["polls"] == 1 && task["spawn_stack"].is_array()));
}

#[test]
fn a_poll_that_never_returns_keeps_the_next_task_ready() {
    let tasks = tasks_of(&lab(), "stuck current");
    let [stuck, waiting] = &tasks.rows[..] else { panic!("{tasks:#?}") };
    assert!(
        stuck["unfinished"] == true && number(&stuck["longest_poll_ns"]) >= 100 * MS,
        "{stuck}"
    );
    assert!(waiting["polls"] == 0 && number(&waiting["ready_ns"]) >= 100 * MS, "{waiting}");
}

#[test]
fn a_task_that_began_before_the_recorder_has_its_name_and_no_spawn() {
    let lab = lab();
    let service = lab.start("./errands service multi 600000");
    for _ in 0..2 {
        lab.sh(&format!("tracewright record --tasks -p {} --duration 1s", service.pid()));
        let tasks = lab.report("--view tasks");
        let [task] = &tasks.rows[..] else { panic!("{tasks:#?}") };
        assert!(is_named(task, "bystander") && task["spawn_stack"].is_null(), "{task}");
        assert!(number(&task["polls"]) > 5 && number(&task["idle_ns"]) > 0, "{task}");
    }
}

#[test]
fn samples_and_sleeps_follow_their_task() {
    let lab = lab();
    let tasks = tasks_of(&lab, "chain multi");
    let pricing = &tasks.rows.iter().find(|task| is_named(task, "pricing")).unwrap()["task"];
    let samples = lab.records("sample", "--function errands::price_order");
    assert!(!samples.is_empty() && samples.iter().all(|it| &it["task"] == pricing), "{samples:#?}");
    for choice in [pricing.to_string(), "'*pricing*'".into()] {
        let own = lab.report(&format!("--view flat --task {choice}"));
        own.row("function", "errands::price_order");
        assert!(own.rows.iter().all(|row| row["function"] != "errands::count_stock"));
        assert_eq!(lab.report(&format!("--view tasks --task {choice}")).rows.len(), 1);
    }
    lab.report("--task nothing").assert_warns("`--task nothing` matched nothing");
}
