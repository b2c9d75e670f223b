//! One thread holds a lock for 10 ms at a time, and three hold it briefly.

use super::{build, has, record, through};
use crate::lab::{Lab, Report, as_user, number};
use serde_json::{Value, json};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

/// Checks the first row against the program's own figures, and gives it with its acquisitions.
#[track_caller]
fn check<'a>(output: &str, report: &'a Report, lock: &str, kind: &str) -> (&'a Value, [u64; 2]) {
    let figures = output.lines().find_map(|line| {
        let numbers: Result<Vec<u64>, _> = line.rsplit(' ').take(3).map(str::parse).collect();
        numbers.ok()?.try_into().ok()
    });
    let ([waited, brief, long], row) =
        (figures.unwrap_or_else(|| panic!("{output}")), &report.rows[0]);
    let wait = number(&row["wait_ns"]);
    assert!(
        row["lock"].as_str().unwrap().starts_with(lock)
            && row["kind"] == kind
            && row["idle"] == false,
        "{row:#}"
    );
    // A lock that yields before it blocks is seen to wait only from then on.
    let yielded =
        output.lines().find_map(|line| line.strip_prefix("without a CPU: ")?.parse().ok());
    let least = waited.saturating_sub(yielded.unwrap_or(0)) / 10 * 9;
    assert!((least..=waited / 10 * 11).contains(&wait), "the program said {output}: {row:#}");
    assert!(through(&row["holders"], "hold_long") >= wait / 10 * 9, "{row:#}");
    assert!(through(&row["waiters"], "hold_briefly") >= wait / 10 * 9, "{row:#}");
    assert!(
        number(&row["p99_ns"]) <= number(&row["max_ns"]) && number(&row["contended"]) >= 10,
        "{row:#}"
    );
    for stack in ["holders", "waiters"].map(|side| &row[side][0]) {
        assert_eq!(stack["stack_end"], "complete", "{row:#}");
    }
    (row, [long, brief])
}

#[test]
fn in_c_for_any_user() {
    let lab = build("holder", "");
    let output =
        lab.sh(&format!("{} tracewright record --locks -- ./holder mutex", as_user())).stdout;
    let report = lab.report("");
    let (row, [long, brief]) = check(&output, &report, "shop.shelves[2].mutex", "mutex");
    assert_eq!(row["acquired"], long + brief);
    assert_eq!(report.health["warnings"], json!([]));
}

#[test]
fn in_cpp() {
    for level in ["-O2", "-O0"] {
        let lab = Lab::new();
        lab.sh(&format!("g++ {level} -g -pthread $PROGRAMS/locks/holder.cpp -o holder"));
        let (output, report) = record(&lab, "./holder");
        let (row, [long, brief]) =
            check(&output, &report, "first taken in Shop::open() (holder.cpp:", "mutex");
        assert_eq!(row["acquired"], long + brief);
    }
}

#[test]
fn in_rust() {
    for level in ["-O", ""] {
        let lab = Lab::new();
        lab.sh(&format!("rustc --edition 2024 {level} -g $PROGRAMS/locks/holder.rs"));
        let (output, report) = record(&lab, "./holder");
        let (row, _) = check(&output, &report, "holder::SHOP.till", "mutex");
        assert_eq!(row["acquired"], Value::Null);
        let door = report.rows.iter().find(|row| row["kind"] == "condition").unwrap();
        assert_eq!(
            json!([door["lock"], door["idle"], door["contended"]]),
            json!(["holder::SHOP.door.1", true, null])
        );
    }
}

#[test]
fn with_every_kind_of_lock() {
    let lab = build("holder", "");
    for (mode, member, kind, long_turns) in [
        ("timed", "mutex", "mutex", 1),
        ("recursive", "mutex", "mutex", 2),
        ("robust", "mutex", "mutex", 1),
        ("inheriting", "mutex", "mutex", 1),
        ("c11", "c11", "mutex", 1),
        ("spin", "spin", "spinlock", 1),
        ("semaphore", "semaphore", "semaphore", 1),
        ("writer", "rwlock", "rwlock-read", 0),
        ("reader", "rwlock", "rwlock-write", 0),
    ] {
        let (output, report) = record(&lab, &format!("./holder {mode}"));
        let (row, [long, brief]) =
            check(&output, &report, &format!("shop.shelves[2].{member}"), kind);
        assert_eq!(row["acquired"], long_turns * long + brief, "{mode}");
        if long_turns == 0 {
            assert_eq!(report.rows[1]["acquired"], long, "{mode}");
        }
    }
}

#[test]
fn without_dwarf_and_without_perf_events() {
    let lab = build("holder", "-g0");
    lab.sh("gcc $PROGRAMS/deny_perf.c -o deny");
    let output = lab.sh("./deny tracewright record --locks -- ./holder mutex").stdout;
    check(&output, &lab.report(""), "shop+0x", "mutex");
}

#[test]
fn every_view_weighs_by_wait_or_by_blame() {
    let lab = build("holder", "");
    let (_, report) = record(&lab, "./holder mutex");
    let wait = number(&report.rows[0]["wait_ns"]);
    let waits = lab.records("contention", "");
    assert_eq!(waits.iter().map(|it| number(&it["duration"])).sum::<u64>(), wait);
    let longest = waits
        .iter()
        .filter(|it| has(&it["stack"], "visitor"))
        .max_by_key(|it| number(&it["duration"]))
        .unwrap();
    assert!(
        has(&longest["holder_stack"], "hold_long") && longest["holder_tid"] == longest["pid"],
        "{longest:#}"
    );

    for (weight, side, function) in
        [("wait", "waiters", "hold_briefly_mutex"), ("blame", "holders", "hold_long_mutex")]
    {
        let expected = through(&report.rows[0][side], function);
        for view in ["flat", "graph", "callers"] {
            let rows =
                lab.report(&format!("--view {view} --weight {weight} --function {function}"));
            assert_eq!(rows.row("function", function)["total_ns"], expected, "{view}");
        }
        let folded =
            lab.sh(&format!("tracewright export --format folded --weight {weight}")).stdout;
        let weights = |part| {
            folded
                .lines()
                .filter(move |line| line.contains(part))
                .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
        };
        assert_eq!((weights("").sum::<u64>(), weights(function).sum::<u64>()), (wait, expected));
    }
    let halves = ["--until 200ms", "--since 200ms"]
        .map(|half| lab.report(half).rows.first().map_or(0, |it| number(&it["wait_ns"])));
    assert_eq!(halves[0] + halves[1], wait);
    assert_eq!(lab.report("--since 1ms").rows[0]["acquired"], Value::Null);
    lab.report("--weight sleep").assert_warns("the recording has no sleeps");

    let ctf = lab.sh("tracewright export --format ctf -o ctf; babeltrace2 ctf").stdout;
    assert_eq!(ctf.matches("tracewright:wait:").count(), waits.len());
    let text = lab.sh("tracewright report; tracewright print").stdout;
    assert!(
        ["held by", "hold_long_mutex (holder.c:", "for the mutex `shop.shelves[2].mutex`"]
            .iter()
            .all(|it| text.contains(it)),
        "{text}"
    );
}

static PARKED: parking_lot::Mutex<u64> = parking_lot::Mutex::new(0);
static WAITED: AtomicU64 = AtomicU64::new(0);
static WAITERS: AtomicU64 = AtomicU64::new(0);
static WITHOUT_CPU: AtomicU64 = AtomicU64::new(0);

/// The nanoseconds for which this thread has been ready to run, and has not.
fn time_without_cpu() -> u64 {
    let figures = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    figures.split(' ').nth(1).unwrap().parse().unwrap()
}

fn take() -> parking_lot::MutexGuard<'static, u64> {
    if let Some(guard) = PARKED.try_lock() {
        return guard;
    }
    let without_cpu = time_without_cpu();
    let start = Instant::now();
    WAITERS.fetch_add(1, Relaxed);
    let guard = PARKED.lock();
    WAITERS.fetch_sub(1, Relaxed);
    WAITED.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    WITHOUT_CPU.fetch_add(time_without_cpu() - without_cpu, Relaxed);
    guard
}

fn running_threads() -> usize {
    let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    let stats = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("stat")));
    stats.filter(|stat| stat.contains(") R ")).count()
}

#[inline(never)]
fn hold_long() {
    let _guard = take();
    // The others yield several times before they park, which takes long on a busy machine.
    while WAITERS.load(Relaxed) < 3 || running_threads() > 1 {
        sleep(Duration::from_millis(1));
    }
    sleep(Duration::from_millis(10));
}

#[inline(never)]
fn hold_briefly() {
    *take() += 1;
}

/// Also the program that the next test records.
#[test]
fn parking_lot_keeps_count() {
    let (is_over, turns) = (AtomicBool::new(false), AtomicU64::new(0));
    scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    hold_briefly();
                    turns.fetch_add(1, Relaxed);
                    sleep(Duration::from_millis(1));
                }
            });
        }
        for _ in 0..30 {
            hold_long();
            sleep(Duration::from_millis(2));
        }
        is_over.store(true, Relaxed);
    });
    assert_eq!(*PARKED.lock(), turns.load(Relaxed));
    println!("30 {turns:?} {WAITED:?}\nwithout a CPU: {WITHOUT_CPU:?}");
}

#[test]
fn with_parking_lot() {
    let (lab, program) = (Lab::new(), std::env::current_exe().unwrap());
    let (output, report) =
        record(&lab, &format!("'{}' --nocapture parking_lot_keeps_count", program.display()));
    check(&output, &report, "scenarios::locks::holders::PARKED", "mutex");
}
