//! Comparing two builds, each of which counts its own CPU time.

use crate::lab::{Lab, assert_about_ms, number};
use serde_json::Value;

const PROGRAM: &str = r#"
#include "cpu/burn.h"
FRAME void steady(void) { BURN(300); }
FRAME void changing(void) { BURN(CHANGING); }
FRAME void ONLY(void) { BURN(100); }
int main(void) { steady(); changing(); ONLY(); }
"#;

fn recorded() -> Lab {
    let lab = Lab::new();
    lab.write("main.c", PROGRAM);
    lab.sh("gcc -O2 -I$PROGRAMS -DCHANGING=100 -DONLY=removed main.c -o old; tracewright record -o old.twr ./old
            gcc -O1 -I$PROGRAMS -DCHANGING=400 -DONLY=added main.c -o new; tracewright record ./new");
    lab
}

#[test]
fn changes_are_shown_by_function_along_the_tree_and_as_colours() {
    let lab = recorded();
    let changes = lab.report("--baseline old.twr");
    assert_eq!(changes.rows[0]["function"], "changing");
    assert_about_ms(&changes.rows[0]["self_change_ns"], 300);
    assert_about_ms(&changes.row("function", "main")["total_change_ns"], 300);
    assert!(
        changes.row("function", "steady")["self_change_ns"].as_i64().unwrap().abs() < 50_000_000
    );
    let (added, removed) = (changes.row("function", "added"), changes.row("function", "removed"));
    assert_eq!([&added["baseline_self_ns"], &removed["self_ns"]], [0, 0]);
    assert_eq!(
        removed["self_change_ns"],
        -(number(&lab.report("old.twr").row("function", "removed")["self_ns"]) as i64)
    );

    let tree = Value::from(lab.report("--baseline old.twr --view tree --function main").rows);
    let under_main = &tree[0]["children"][0]["children"][0]["children"][0]["children"];
    assert_eq!([0, 1].map(|place| &under_main[place]["function"]), ["changing", "steady"]);
    assert_about_ms(&under_main[0]["baseline_total_ns"], 100);

    let text = lab.sh("tracewright report --baseline old.twr").stdout;
    assert!(
        text.contains("in the baseline: +") && text.lines().nth(3).unwrap().contains("changing"),
        "{text}"
    );
    let hue = |files: &str| {
        let svg = lab.sh(&format!("tracewright export --format svg {files}")).stdout;
        svg.split_once("<title>changing\n")
            .unwrap()
            .1
            .split_once("hsl(")
            .unwrap()
            .1
            .split(',')
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!([hue("--baseline old.twr"), hue("old.twr --baseline trace.twr")], ["4", "212"]);
}

#[test]
fn a_check_fails_above_its_limit_and_where_it_cannot_judge() {
    let lab = recorded();
    let check = |flags: &str| format!("tracewright report --baseline old.twr {flags}");
    let failed = lab.fails(
        &check("--fail-above 35 --json"),
        1,
        &["more than 35%", "the whole by +", "`changing` by +"],
    );
    assert!(failed.stdout.contains("self_change_ns") && !failed.stderr.contains("`steady`"));
    lab.fails(&check("--fail-above 35 | true"), 1, &["more than 35%"]);
    for passing in
        ["--fail-above 90%", "--fail-above 20 --function steady", "old.twr --fail-above 0"]
    {
        lab.sh(&check(passing));
    }
    // The whole is quicker this way round, but one function is new.
    let reversed = lab.fails(
        "tracewright report old.twr --baseline trace.twr --fail-above 6",
        1,
        &["`removed` by +"],
    );
    assert!(!reversed.stderr.contains("the whole"));

    lab.fails(&check("--fail-above 5 --function absent"), 1, &["cannot judge", "no CPU time"]);
    lab.sh("head -c -1 old.twr >cut.twr; tracewright record --locks -o locks.twr true");
    lab.fails(&check("cut.twr --fail-above 5"), 1, &["cannot judge", "cut short"]);
    lab.try_sh("tracewright record -o failed.twr sh -c './old; exit 3'");
    lab.fails(
        &check("failed.twr --fail-above 50"),
        1,
        &["status 3", "the baseline's ended with status 0"],
    );
    lab.fails(&check("locks.twr"), 1, &["it has no locks, and the recording has locks"]);
    lab.fails(&check("--fail-above=-1"), 2, &["0 or more"]);
    lab.fails(&check("--view threads"), 2, &["cannot be compared", "locks, events and syscalls"]);
    lab.fails("tracewright report --fail-above 5", 2, &["--baseline"]);
    lab.fails("tracewright report --baseline absent.twr", 1, &["absent.twr"]);
    lab.fails("tracewright view --baseline old.twr -o old.twr", 1, &["it is the recording"]);
}

#[test]
fn a_check_passes_what_it_calls_noise() {
    let lab = Lab::new();
    // With a sample for each 100 ms, the two runs have one and two. Each CPU counts its own period.
    lab.sh("for ms in 150 250; do
              echo \"#include <cpu/burn.h>\nint main(void) { BURN($ms); }\" | gcc -I$PROGRAMS -xc - -o burn
              taskset -c $(grep -oP 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status) tracewright record -F 10 -o $ms.twr ./burn
            done");
    let said = lab.sh("tracewright report 250.twr --baseline 150.twr --fail-above 5").stderr;
    assert!(said.contains("within the noise"), "{said}");
}
