//! Percentiles against a baseline, and slow calls against typical ones.

use super::{lab_with, passes};
use crate::lab::{Lab, number};

/// Records 400 calls, of which one in `every` is slow, or none for 0.
fn record(lab: &Lab, file: &str, every: u32) {
    lab.sh(&format!(
        "tracewright record -o {file} --calls serve --syscalls=getppid -- ./tail 400 {every}"
    ));
}

#[test]
fn a_tail_that_grew_under_the_same_median_fails() {
    let lab = lab_with("tail");
    record(&lab, "old", 0);
    record(&lab, "new", 12);
    let check = "tracewright report new --baseline old --fail-above";
    let failed =
        lab.fails(&format!("{check} serve:p99=50"), 1, &["p99 of `serve` grew", "contrast"]);
    assert!(failed.stdout.contains("p99 change"), "{failed:?}");
    lab.fails(&format!("{check} 300 --view events"), 1, &["p99 of `serve`"]);
    lab.sh(&format!("{check} serve:median=300"));
    lab.sh("tracewright report --baseline new old --fail-above serve:p99=50");

    let compared = lab.report("new --baseline old --view events");
    let row = compared.row("name", "serve");
    assert_eq!([&row["count"], &row["baseline_count"]], [400, 400]);
    for (file, prefix) in [("old", "baseline_"), ("new", "")] {
        let mut exact: Vec<_> =
            lab.records("leave", file).iter().map(|it| number(&it["duration"])).collect();
        exact.sort_unstable();
        for (key, rank) in [("p50_ns", 200), ("p90_ns", 360), ("p99_ns", 396), ("max_ns", 400)] {
            let found = number(&row[format!("{prefix}{key}")]);
            assert!(found.abs_diff(exact[rank - 1]) <= found / 1000, "{key}: {row}");
        }
    }
    let syscalls = lab.report("new --baseline old --view syscalls");
    let row = syscalls.row("name", "getppid");
    assert_eq!([&row["count"], &row["baseline_count"], &row["baseline_errors"]], [400, 400, 0]);
}

#[test]
fn each_side_can_be_several_runs() {
    let lab = lab_with("tail");
    (1..=3).for_each(|run| record(&lab, &format!("old-{run}"), 0));
    (1..=2).for_each(|run| record(&lab, &format!("new-{run}"), 12));
    let limit = "--fail-above serve:p99=50";
    lab.fails(
        &format!("tracewright report new-* --baseline old-* {limit}"),
        1,
        &["p99 of `serve`"],
    );
    let p99 =
        |files: &str| lab.report(&format!("{files} --view events")).row("name", "serve").clone();
    let mut each = [1, 2, 3]
        .map(|run| number(&p99(&format!("new-1 --baseline old-{run}"))["baseline_p99_ns"]));
    each.sort_unstable();
    let all = p99("new-1 --baseline old-1 --baseline old-2 old-3");
    assert_eq!([&all["baseline_p99_ns"], &all["p99_noise_ns"]], [each[1], each[2] - each[0]]);
    // One of the baseline's own runs had such a tail.
    lab.sh(&format!("tracewright report new-1 --baseline old-* new-1 {limit}"));
    lab.fails("tracewright report new-* --baseline old-1 --view tree", 2, &["several runs"]);
}

#[test]
fn a_limit_that_cannot_be_judged_fails() {
    let lab = lab_with("tail");
    record(&lab, "old", 0);
    let check = "tracewright report old --baseline old --fail-above";
    lab.fails(&format!("{check} srve:p99=50"), 1, &["named `srve`", "`serve`"]);
    lab.fails(&format!("{check} serve:p200=50"), 2, &["percentile"]);
    lab.fails(&format!("{check} serve:p99=50 --view tree"), 2, &["--view events"]);
    lab.sh("head -c $(($(stat -c %s old) - 10)) old >cut");
    lab.fails("tracewright report cut --baseline old --fail-above p99=50", 1, &["cut short"]);
}

#[test]
fn slow_calls_differ_from_typical_ones_by_what_they_waited_for() {
    let lab = lab_with("tail");
    lab.sh("tracewright record --cpu --off-cpu --calls serve -- ./tail 200 8");
    for choice in ["", "--min-duration 20ms"] {
        let contrast = lab.report(&format!("--view contrast --during serve {choice}"));
        let first = &contrast.rows[0];
        assert!(
            passes(first, "stack", "refill_cache") && first["state"] == "sleeping",
            "{contrast:#?}"
        );
        assert!(
            number(&first["difference_ns"]) > 12_000_000 && first["typical_ns"] == 0,
            "{first}"
        );
    }
    let text = lab.sh("tracewright report --view contrast --during serve").stdout;
    assert!(text.contains("slow calls of") && text.contains("refill_cache"), "{text}");
    let nothing = lab.report("--view contrast --during serve --min-duration 1h");
    nothing.assert_warns("nothing to contrast");
}

mod long_tier {
    use super::*;

    #[test]
    fn twenty_pairs_of_unchanged_runs_all_pass() {
        let lab = lab_with("tail");
        for every in [0, 12].repeat(10) {
            ["old", "new"].into_iter().for_each(|file| record(&lab, file, every));
            lab.sh("tracewright report new --baseline old --fail-above serve:p99=50");
        }
    }
}
