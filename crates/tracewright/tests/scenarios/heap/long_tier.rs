//! Real programs beside Valgrind and heaptrack, a service for a whole minute, and Go.

use crate::lab::{Lab, number};
use std::time::{Duration, Instant};

/// Each starts no other process, and does the same in every run. GCC does not, as it keeps a table for
/// each range of addresses that it is given.
const PROGRAMS: [&str; 5] = [
    "sqlite3 :memory: 'create table t as select value, value * 7 % 1009 r from generate_series(1, 60000); create index x on t(r); select count(*) from t'",
    "/usr/bin/python3 -S -c 'import json; print(len(json.loads(json.dumps([[str(i)] for i in range(30000)]))))'",
    "jq -n '[range(30000) | {a: tostring}] | group_by(.a[:2]) | length'",
    "xz -T1 -k -c numbers",
    "ld.gold -shared --whole-archive $(gcc -print-file-name=libjemalloc_pic.a) -o linked.so",
];

/// The numbers on the first line that has `words`, after those.
fn numbers_after(text: &str, words: &str) -> Vec<f64> {
    let line = text
        .split_once(words)
        .unwrap_or_else(|| panic!("{words}: {text}"))
        .1
        .lines()
        .next()
        .unwrap();
    line.replace(',', "").split(' ').filter_map(|word| word.parse().ok()).collect()
}

#[test]
fn totals_agree_with_valgrind_and_the_peak_with_heaptrack() {
    let lab = Lab::new();
    lab.sh("seq 300000 >numbers");
    for program in PROGRAMS {
        let run = |tool: &str| {
            lab.sh(&format!(
                "PYTHONHASHSEED=0 PYTHONMALLOC=malloc {tool} {program} 2>&1 >/dev/null"
            ))
            .stdout
        };
        run("tracewright record --heap --");
        let report = lab.report("");
        let ours = |key| report.rows.iter().map(|row| number(&row[key])).sum::<u64>() as f64;
        let assert_close = |key, theirs: f64, slack: f64| {
            println!("{key}: {} and {theirs}", ours(key));
            // Each tool puts a few variables of its own into the environment, which some programs copy.
            assert!(
                (ours(key) - theirs).abs() <= theirs / 200.0 + slack,
                "{program}: {key} is {}, not {theirs}",
                ours(key)
            );
        };
        let said = run(
            "valgrind --tool=dhat --run-libc-freeres=no --run-cxx-freeres=no --dhat-out-file=/dev/null",
        );
        let [bytes, blocks] = numbers_after(&said, "Total:")[..] else { panic!("{said}") };
        assert_close("allocated", bytes, 0.0);
        assert_close("allocations", blocks, 0.0);
        assert_close("peak", numbers_after(&said, "At t-gmax:")[0], 0.0);
        assert_close("live", numbers_after(&said, "At t-end:")[0], 2000.0);

        run("heaptrack -o peer");
        let peaks = lab.sh("heaptrack_print peer.* --flamegraph-cost-type peak -F peaks >/dev/null; awk '{ sum += $NF } END { print sum }' OFMT=%.0f peaks");
        // heaptrack loads libstdc++ into the program, and counts the 72 KiB that it sets aside.
        assert_close("peak", peaks.stdout.trim().parse().unwrap(), 80_000.0);
    }
}

#[test]
fn a_leak_is_the_top_row_after_a_minute() {
    let start = Instant::now();
    super::services::assert_finds_the_leak(2000, |_| {
        std::thread::sleep(Duration::from_millis(200));
        start.elapsed() < Duration::from_secs(60)
    });
}

#[test]
fn gos_allocator_is_named() {
    let lab = Lab::new();
    lab.write("main.go", "package main\nfunc main() {}\n");
    let build = "go build -buildmode=pie -ldflags=-linkmode=external -o program main.go";
    super::unseen::assert_is_named(&lab, build, "Go's allocator");
}
