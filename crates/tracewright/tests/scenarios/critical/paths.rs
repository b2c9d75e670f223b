//! The path through threads and processes.

use super::{lab_with, passes, time_in, time_where};
use crate::lab::{Lab, Report, as_user, number};
use serde_json::Value;
use std::collections::HashMap;

const STEPS: [&str; 5] = ["parse", "read_disk", "crunch", "format", "render"];

/// Records the request, and gives what each step says that it took.
pub fn record_request(lab: &Lab, recorder: &str) -> HashMap<String, u64> {
    let said = lab.sh(&format!("{recorder} --cpu --off-cpu --calls request -- ./request")).stdout;
    let pair =
        |line: &str| line.split_once(' ').map(|(name, time)| (name.into(), time.parse().unwrap()));
    said.lines().filter_map(pair).collect()
}

fn whole(path: &Report) -> u64 {
    time_where(path, |_| true)
}

#[track_caller]
fn assert_within(percent: u64, found: u64, expected: u64, path: &Report) {
    assert!(
        100 * found.abs_diff(expected) <= percent * expected,
        "{found} for {expected}: {path:#?}"
    );
}

#[test]
fn a_request_leads_through_a_child_and_its_thread_and_past_a_bystander() {
    let lab = lab_with("request");
    let taken = record_request(&lab, "tracewright record");
    let of_call = lab.report("--view critical --during request");
    let of_run = lab.report("--view critical");
    for path in [&of_call, &of_run] {
        STEPS.iter().for_each(|&step| assert_within(10, time_in(path, step), taken[step], path));
        assert_eq!(
            time_in(path, "read_disk"),
            time_where(path, |row| passes(row, "stack", "read_disk") && row["pid"] != row["tid"])
        );
    }
    assert_eq!(time_in(&of_call, "bystander"), 0);
    // The whole run does wait for it to see the flag, which takes a turn on a CPU.
    assert!(time_in(&of_run, "bystander") < taken["request"] / 10, "{of_run:#?}");
    assert_eq!(of_call.row("woken_by", "interrupt")["state"], "sleeping");
    assert_eq!(whole(&of_call), number(&lab.records("leave", "")[0]["duration"]));
    let time = |kind, index: fn(usize) -> usize| {
        let records = lab.records(kind, "");
        number(&records[index(records.len())]["time"])
    };
    assert_eq!(whole(&of_run), time("exit", |count| count - 1) - time("exec", |_| 0));

    // Every other view of stacks has the same path, and selectors choose among its pieces.
    let flat = lab.report("--weight critical --during request");
    assert_eq!(number(&flat.row("function", "crunch")["total_ns"]), time_in(&of_call, "crunch"));
    let folded = lab.sh("tracewright export --format folded --weight critical --during request");
    assert!(folded.stdout.contains("helper;crunch") && !folded.stdout.contains("bystander"));
    let [since, until] = [1, 2].map(|tenths| time("enter", |_| 0) + tenths * 100_000_000);
    let part = lab.report(&format!("--view critical --since {since}ns --until {until}ns"));
    assert_eq!(whole(&part), 100_000_000);
    let shaped = lab.report("--view critical --during request --root helper");
    assert_eq!(whole(&shaped), time_in(&of_call, "helper"));
    let text = lab.sh("tracewright report --view critical --during request").stdout;
    assert!(text.contains("The path of 1 call is") && text.contains("crunch"), "{text}");
}

#[test]
fn the_health_of_a_calls_path_is_that_of_the_samples_on_it() {
    let lab = lab_with("request");
    lab.sh("objcopy --strip-debug --strip-symbol crunch request");
    record_request(&lab, "tracewright record");
    let samples = |report: &Report| number(&report.health["samples"]);
    let own = lab.report("--during request");
    let path = lab.report("--view critical --during request");
    assert!(samples(&path) > samples(&own), "{path:#?}");
    path.assert_warns("unnamed code in request");
    assert!(!own.health["warnings"].to_string().contains("unnamed code in request"), "{own:#?}");
}

#[test]
fn without_wake_ups_the_path_says_what_it_cannot_explain() {
    let lab = lab_with("request");
    let taken = record_request(&lab, &format!("{} tracewright record", as_user()));
    let path = lab.report("--view critical --during request");
    path.assert_warns("is unexplained");
    assert_eq!(time_in(&path, "bystander") + time_in(&path, "crunch"), 0);
    let unexplained =
        time_where(&path, |row| row["state"] == "sleeping" && row["woken_by"].is_null());
    assert!(unexplained >= taken["read_disk"] + taken["crunch"] + taken["format"], "{path:#?}");
}

#[test]
fn without_wake_ups_a_join_still_leads_to_the_thread_that_ended() {
    let lab = lab_with("tail");
    lab.sh(&format!("{} tracewright record --cpu --off-cpu -- ./tail 30 1", as_user()));
    let path = lab.report("--view critical");
    // On a busy machine, some sleepers get their CPUs too late for their waits to be tied to an exit.
    assert!(time_in(&path, "refill_cache") >= 100_000_000, "{path:#?}");
}

#[test]
fn make_follows_its_longest_chain() {
    let lab = Lab::new();
    lab.sh("for step in link compile fetch manual icons; do cp /bin/sleep $step; done
            tracewright record --cpu --off-cpu -- make -sj2 -f $PROGRAMS/critical/graph.mk");
    let path = lab.report("--view critical");
    let asleep =
        |comm: &str| time_where(&path, |row| row["comm"] == comm && row["woken_by"] == "interrupt");
    for (step, milliseconds) in [("fetch", 200), ("compile", 600), ("link", 100)] {
        assert_within(10, asleep(step), milliseconds * 1_000_000, &path);
    }
    assert_eq!(asleep("icons") + asleep("manual"), 0, "{path:#?}");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_client_of_redis_leads_into_the_servers_slow_function() {
    let lab = Lab::new();
    super::build(&lab, "ask");
    lab.leave_the_network();
    lab.write(
        "both.sh",
        r#"redis-server --bind 127.0.0.1 --save '' >/dev/null &
           until redis-cli ping >/dev/null 2>&1; do sleep 0.02; done
           ./ask 6379 $'PING\r\n' $'EVAL "for i = 1, 40000000 do end" 0\r\n' $'PING\r\n'
           redis-cli shutdown nosave; wait"#,
    );
    lab.sh("tracewright record --cpu --off-cpu --calls ask:ask -- bash both.sh");
    let path = lab.report("--view critical --during ask --min-duration 20ms");
    assert_within(10, time_in(&path, "evalGenericCommand"), slowest(&lab), &path);
    assert_eq!(path.rows[0]["comm"], "redis-server");
}

#[cfg(target_arch = "x86_64")]
fn slowest(lab: &Lab) -> u64 {
    number(&lab.report("--view slowest").rows[0]["duration"])
}

#[test]
fn where_switches_were_lost_the_path_is_unknown() {
    let lab = lab_with("rally");
    // The recorder is this shell's parent, and falls behind while it is stopped.
    lab.sh("tracewright record --off-cpu -- sh -c 'kill -STOP $PPID; ./rally 200000; kill -CONT $PPID; ./rally 1000'");
    let path = lab.report("--view critical");
    path.assert_warns("is unknown, as its records were lost");
    assert!(time_where(&path, |row| row["state"] == "unknown") > whole(&path) / 2, "{path:#?}");
}

#[test]
fn a_loss_on_a_cpu_that_then_stays_idle_is_dated_back() {
    let lab = lab_with("rally");
    // Only the ring of the players' CPU overflows, and no later record in it announces that.
    lab.write(
        "play.sh",
        "kill -STOP $PPID; taskset -c 1 ./rally 200000; sleep 0.3; kill -CONT $PPID; sleep 0.3",
    );
    lab.sh("taskset -c 0 tracewright record --off-cpu -- sh play.sh");
    let exits = lab.records("exit", "--comm rally");
    let losses = lab.records("lost", "");
    let loss = losses.iter().find(|it| it["source"] == "switches").unwrap();
    assert!(number(&loss["time"]) - number(&loss["duration"]) < number(&exits[0]["time"]));
    let path = lab.report("--view critical");
    let is_guessed = |row: &Value| row["comm"] == "rally" && row["state"] != "unknown";
    assert!(time_where(&path, is_guessed) < whole(&path) / 10, "{path:#?}");
}

#[test]
fn a_recording_without_sleeps_has_no_path_and_says_how_to_get_one() {
    let lab = lab_with("tail");
    lab.sh("tracewright record -- ./tail 100 0");
    let path = lab.report("--view critical");
    path.assert_warns("record with --cpu --off-cpu");
    assert!(path.rows.is_empty());
    let live = lab.try_sh("tracewright top --cpu --off-cpu --weight critical -- true");
    assert!(live.status != 0 && live.stderr.contains("once a recording has ended"), "{live:?}");
}
