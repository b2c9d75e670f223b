//! Sleeps, waits for a CPU, and what held a slow call up.

use super::{assert_most_of_ms, build, has};
use crate::lab::{Lab, as_user, number, strings};
use serde_json::Value;

/// Root has the kernel's stacks, and anybody else the agent's.
const USERS: [fn() -> &'static str; 2] = [|| "", as_user];

#[test]
fn each_slow_request_has_its_cause() {
    for user in USERS {
        let lab = build("requests", "");
        lab.sh(&format!(
            "{} tracewright record --calls handle --locks --off-cpu --cpu -- ./requests",
            user()
        ));
        let mut slowest = lab.report("--view slowest --limit 3").rows;
        slowest.sort_by_key(|row| number(&row["time"]));
        for (row, key) in slowest.iter().zip(["lock_ns", "sleeping_ns", "running_ns"]) {
            let parts = ["running_ns", "sleeping_ns", "lock_ns", "preempted_ns"]
                .map(|key| number(&row[key]));
            assert_eq!(parts.iter().sum::<u64>(), row["duration"], "{row:#}");
            // A busy machine adds any amount of preemption.
            assert!(number(&row[key]) >= parts[..3].iter().sum::<u64>() / 10 * 9, "{row:#}");
            assert_most_of_ms(number(&row[key]), 300);
        }
        assert_eq!(
            [&slowest[0]["cause"], &slowest[0]["lock"], &slowest[1]["cause"]],
            ["lock", "table", "sleeping"]
        );
        assert!(has(&slowest[0]["holder_stack"], "rebuild_table"), "{slowest:#?}");
    }
}

#[test]
fn what_was_not_recorded_is_unknown() {
    let lab = build("requests", "");
    lab.sh("tracewright record --calls handle --locks -- ./requests");
    let mut slowest = lab.report("--view slowest --limit 3").rows;
    slowest.sort_by_key(|row| number(&row["time"]));
    assert_eq!(
        Vec::from_iter(slowest.iter().map(|row| &row["cause"])),
        [&"lock".into(), &Value::Null, &Value::Null]
    );
    assert!(slowest.iter().all(|row| row["sleeping_ns"].is_null() && row["running_ns"].is_null()));
}

#[test]
fn running_sleeping_and_waiting_add_up_to_each_threads_life() {
    for user in USERS {
        let lab = build("requests", "");
        // Two programs share one CPU, so each has to wait for it.
        let cpu = "$(sed -n 's/Cpus_allowed_list:\\s*\\([0-9]*\\).*/\\1/p' /proc/self/status)";
        lab.sh(&format!("{} tracewright record --cpu --off-cpu -- taskset -c {cpu} sh -c './requests & ./requests; wait'", user()));
        let threads = lab.report("--view threads --comm requests").rows;
        let sum = |key: &str| threads.iter().map(|row| number(&row[key])).sum::<u64>();
        assert_eq!(threads.len(), 4);
        for row in &threads {
            let parts: u64 = ["cpu_ns", "unsampled_ns", "sleeping_ns", "preempted_ns"]
                .iter()
                .map(|key| number(&row[key]))
                .sum();
            assert!(parts.abs_diff(number(&row["wall_ns"])) <= parts / 20, "{row:#}");
        }
        assert_most_of_ms(sum("preempted_ns"), 300);
        assert!(sum("cpu_ns").abs_diff(600_000_000) < 150_000_000, "{threads:#?}");

        let (wall, sleep) =
            (lab.report("--view flat --weight wall"), lab.report("--view flat --weight sleep"));
        for (report, function, milliseconds) in [
            (&wall, "compute", 600),
            (&wall, "doze", 600),
            (&sleep, "doze", 600),
            (&sleep, "rebuild_table", 800),
            (&sleep, "handle", 1400),
        ] {
            assert_most_of_ms(number(&report.row("function", function)["total_ns"]), milliseconds);
        }
        for doze in lab.records("sleep", "--function doze") {
            assert!(
                strings(&doze["stack"])[0].contains("nanosleep") && doze["stack_end"] == "complete",
                "{doze:#}"
            );
        }
        let has_kernel = lab.records("preempted", "").iter().any(|it| has(&it["stack"], "compute"));
        assert_eq!(
            has_kernel,
            !wall.health["warnings"].to_string().contains("waits for a CPU have no stacks")
        );
        assert!(has_kernel || !user().is_empty());
    }
}

#[test]
fn a_process_that_sleeps_throughout_is_seen_to() {
    let lab = Lab::new();
    let sleeper = lab.start("sh -c 'echo; read _'");
    lab.until(&format!("grep -q '^State:.S' /proc/{}/status", sleeper.pid()));
    lab.sh(&format!("tracewright record --off-cpu -p {} --duration 200ms", sleeper.pid()));
    let report = lab.report("--view threads");
    assert_most_of_ms(number(&report.rows[0]["sleeping_ns"]), 200);
    assert_eq!(lab.records("sleep", "--function read")[0]["stack_end"], "complete");
}

#[test]
fn a_program_that_mostly_waits_gets_the_suggestion() {
    let lab = Lab::new();
    let suggests = |flags| {
        lab.sh(&format!("tracewright record {flags} -- sleep 0.5"))
            .stderr
            .contains("--off-cpu -- sleep 0.5`")
    };
    assert_eq!(["", "--cpu --off-cpu"].map(suggests), [true, false]);
}
