//! What breaks lock profilers.

use super::{assert_most_of_ms, build, has, record, through};
use crate::lab::number;
use serde_json::json;

#[test]
fn idling_on_a_condition_is_apart_from_the_wait_for_its_mutex() {
    let old = cfg!(target_arch = "x86_64").then_some(("-DOLD_CONDITIONS", "old\n"));
    for (flags, version) in [("", "new\n")].into_iter().chain(old) {
        let (output, report) = record(&build("cases", flags), "./cases condition");
        assert_eq!(output, version);
        let (mutex, condition) = (report.row("lock", "first"), report.row("lock", "ready"));
        assert_eq!(
            json!([mutex["idle"], mutex["acquired"], mutex["contended"]]),
            json!([false, 3, 1])
        );
        assert_eq!(
            json!([condition["idle"], condition["acquired"], condition["contended"]]),
            json!([true, null, null])
        );
        assert_eq!(through(&mutex["holders"], "signal_and_linger"), mutex["wait_ns"]);
        assert_most_of_ms(through(&mutex["waiters"], "consumer"), 100);
        assert_most_of_ms(through(&condition["waiters"], "consumer"), 300);
    }
}

#[test]
fn a_barrier_blames_the_last_to_arrive_and_a_semaphore_of_work_is_idle() {
    let (_, report) = record(&build("cases", ""), "./cases barrier");
    let (gate, work) = (report.row("lock", "gate"), report.row("lock", "work"));
    assert_eq!(
        json!([gate["kind"], gate["acquired"], gate["contended"]]),
        json!(["barrier", 6, 3])
    );
    assert_most_of_ms(through(&gate["holders"], "late_one"), 150);
    assert_eq!(
        json!([work["kind"], work["idle"], work["acquired"]]),
        json!(["semaphore", true, 3])
    );
}

#[test]
fn each_part_of_a_wait_goes_to_whoever_held_the_lock_then() {
    let lab = build("cases", "");
    record(&lab, "./cases queue");
    let last = lab.records("contention", "--function last_in_line").pop().unwrap();
    assert_most_of_ms(through(&last["holders"], "second_in_line"), 200);
    assert_most_of_ms(through(&last["holders"], "queue"), 100);
    assert_eq!(through(&last["holders"], ""), last["duration"]);
}

#[test]
fn libc_answers_as_before_and_one_who_gives_up_still_has_a_holder() {
    check_answers("");
}

/// On a 32-bit machine, such a program calls other functions for each wait with a deadline.
#[test]
fn so_it_is_with_64_bit_time() {
    check_answers("-D_TIME_BITS=64 -D_FILE_OFFSET_BITS=64");
}

fn check_answers(flags: &str) {
    let lab = build("cases", flags);
    let (output, report) = record(&lab, "./cases answers");
    assert_eq!(output, lab.sh("./cases answers").stdout);
    assert_eq!(output.lines().count(), 11);
    let (second, checked) = (report.row("lock", "second"), report.row("lock", "checked"));
    assert_eq!(
        json!([second["gave_up"], checked["acquired"], checked["contended"]]),
        json!([1, 1, 0])
    );
    assert_eq!(through(&second["holders"], "answers"), second["wait_ns"]);
    assert_eq!(report.row("lock", "ready")["unfinished"], 1);
    assert_eq!(report.health["warnings"], json!([]));
}

#[test]
fn a_holder_in_another_process_with_the_lock_at_another_address() {
    let lab = build("cases", "");
    let (_, report) = record(&lab, "./cases shared");
    let [row] = &report.rows[..] else { panic!("{report:#?}") };
    assert!(
        row["lock"].as_str().unwrap().starts_with("made in shared (cases.c:")
            && row["acquired"] == 2,
        "{row:#}"
    );
    assert_most_of_ms(through(&row["holders"], "hold_in_parent"), 300);
    let wait = lab.records("contention", "").pop().unwrap();
    assert_ne!(wait["holder_tid"], wait["pid"]);
}

#[test]
fn locks_at_one_address_keep_their_own_names() {
    let (_, report) = record(&build("cases", ""), "./cases reuse");
    let name = |row: &serde_json::Value| {
        row["lock"].as_str().unwrap().split(" (").next().unwrap().to_owned()
    };
    let counts: Vec<_> =
        report.rows.iter().map(|row| json!([name(row), row["acquired"]])).collect();
    let expected = json!([
        ["first taken in take_fig", 40],
        ["first taken in take_plum", 30],
        ["made in make_pear", 20],
        ["made in make_apple", 10]
    ]);
    assert_eq!(json!(counts), expected);
}

#[test]
fn allocators_that_take_locks() {
    let lab = build("holder", "$PROGRAMS/locks/allocator.c");
    let (_, report) = record(&lab, "./holder mutex");
    assert!(
        number(&report.row("lock", "heap_lock")["acquired"]) >= 4
            && has(&report.rows[0]["holders"][0]["stack"], "hold_long")
    );
    for flags in ["-l:libjemalloc.so.2", "-fsanitize=address"] {
        let (_, report) =
            record(&build("holder", &format!("-Wl,--no-as-needed {flags}")), "./holder mutex");
        assert!(has(&report.rows[0]["holders"][0]["stack"], "hold_long"), "{flags}: {report:#?}");
    }
}

#[test]
fn musl() {
    let lab = build("holder", "");
    lab.sh("musl-gcc -O2 -g $PROGRAMS/locks/holder.c -o holder");
    let (_, report) = record(&lab, "./holder mutex");
    assert!(has(&report.rows[0]["holders"][0]["stack"], "hold_long"), "{report:#?}");
    report.assert_warns("uses musl's C11 locks");
}

#[test]
fn a_deadlock_is_shown_on_request_and_at_the_end() {
    let lab = build("cases", "");
    let running = lab.start("tracewright record --locks -- ./cases deadlock");
    lab.until(&format!(
        "tracewright control {} status >status; grep -q deadlock status",
        running.pid()
    ));
    let status = std::fs::read_to_string(lab.path("status")).unwrap();
    for said in [status, running.finish().stderr] {
        let (_, cycle) =
            said.split_once("3 threads wait for each other").unwrap_or_else(|| panic!("{said}"));
        for (lock, function) in [
            ("second", "first_then_second"),
            ("third", "second_then_third"),
            ("first", "third_then_first"),
        ] {
            let (_, after) = cycle.split_once(&format!("`{lock}`, which thread ")).unwrap();
            assert!(after.lines().nth(1).unwrap().contains(function), "{said}");
        }
        assert!(!cycle.contains("last_in_line"), "{said}");
    }
    let mut waits = lab.records("contention", "");
    waits.retain(|wait| wait["outcome"] != "taken");
    let behind = waits.extract_if(.., |wait| wait["outcome"] == "unfinished").next().unwrap();
    assert!(
        has(&behind["stack"], "last_in_line") && has(&behind["holder_stack"], "first_then_second")
    );
    let next =
        |wait: &serde_json::Value| waits.iter().find(|it| it["tid"] == wait["holder_tid"]).unwrap();
    assert_eq!((waits.len(), next(next(next(&waits[0])))), (3, &waits[0]));
}

#[test]
fn what_cannot_be_seen_is_said() {
    let lab = build("holder", "-static");
    record(&lab, "./holder mutex").1.assert_warns("`holder` is a static program, whose locks");
    let lab = build("cases", "");
    lab.sh("tracewright record --locks --count pthread_mutex_lock -- ./cases reuse");
    lab.report("").assert_warns("calls of `pthread_mutex_lock` and its kin go through the agent");
}

mod long_tier {
    use super::*;

    #[test]
    fn a_million_locks_are_one_row_and_take_little_memory() {
        let lab = build("cases", "");
        let (kilobytes, report) = record(&lab, "env COUNT=1000000 ./cases many");
        assert_eq!(
            json!(report.rows.iter().map(|row| &row["acquired"]).collect::<Vec<_>>()),
            json!([1_000_000])
        );
        assert!(kilobytes.trim().parse::<u64>().unwrap() < 40_000, "{kilobytes}");
        assert!(lab.path("trace.twr").metadata().unwrap().len() < 10_000);
    }
}
