//! Weights that are counts, on a program that knows its own exactly.

use crate::lab::Lab;
use crate::market::sum;
use crate::page::{table, view};
use serde_json::{Value, json};

/// `tick` is called 1,200 times from `often`, or as often as the argument says. It is also called
/// 30 times from `seldom`, and 7 times on another thread. It fires one event each time.
const PROGRAM: &str = r#"#define _GNU_SOURCE
#include "tracewright.h"
#include <pthread.h>
#include <stdlib.h>
void tick(void) { TW_EVENT(clock, tick); }
void often(int times) { while (times--) tick(); }
void seldom(void) { for (int turn = 0; turn < 30; turn++) tick(); }
void *aside(void *unused) { pthread_setname_np(pthread_self(), "aside"); for (int turn = 0; turn < 7; turn++) tick(); return unused; }
void phase(void) { TW_SPAN(phase, last); seldom(); }
int main(int count, char **arguments) {
    pthread_t thread;
    pthread_create(&thread, 0, aside, 0);
    pthread_join(thread, 0);
    often(count > 1 ? atoi(arguments[1]) : 1200);
    phase();
}
"#;

/// A weight, and the flags of `record` that give it one count for each call of `tick`.
struct Case {
    weight: &'static str,
    source: &'static str,
}

impl Case {
    fn recorded(&self) -> Lab {
        let lab = Lab::new();
        lab.write("clock.c", PROGRAM);
        lab.sh("tracewright header >tracewright.h; gcc -O0 -g -pthread clock.c -o clock");
        lab.sh(&format!("tracewright record {} --stacks --on-full wait ./clock", self.source));
        lab
    }

    fn json(&self, lab: &Lab, arguments: &str) -> Value {
        let command = format!("tracewright report --json --weight {} {arguments}", self.weight);
        serde_json::from_str(&lab.sh(&command).stdout).unwrap()
    }

    fn check_views(&self) {
        let lab = self.recorded();
        let weight = self.weight;
        let report = |arguments: &str| lab.report(&format!("--weight {weight} {arguments}"));
        let whole = self.json(&lab, "");
        assert_eq!([&whole["weight"], &whole["unit"]], [weight, "count"]);
        assert_eq!(whole["health"]["warnings"], json!([]));
        for view in ["flat", "tree", "callers", "graph", "lines", "annotate", "modules"] {
            let rows = report(&format!("--view {view}")).rows;
            assert!(rows.iter().all(|row| row.get("file").is_some()), "{view}");
            assert!(rows.iter().all(|row| row["self_ns"].is_null() && row["total_ns"].is_null()));
        }
        for view in ["flat", "callers", "graph", "lines", "annotate", "modules"] {
            assert_eq!(sum(&report(&format!("--view {view}")).rows, "self"), 1237, "{view}");
        }
        assert_eq!(sum(&report("--view tree").rows, "total"), 1237);
        let callers = |view: &str, key: &str| {
            let rows = report(view).row("function", "tick")[key].as_array().unwrap().clone();
            Value::from_iter(rows.iter().map(|row| json!([row["function"], row["total"]])))
        };
        let expected = json!([["often", 1200], ["seldom", 30], ["aside", 7]]);
        assert_eq!(callers("--view callers", "children"), expected);
        assert_eq!(callers("--view graph", "callers"), expected);
        let text = lab.sh(&format!("tracewright report --weight {weight}")).stdout;
        assert!(text.starts_with(&format!("1,237 {weight}: ")), "{text}");
        assert!(text.lines().nth(3).unwrap().starts_with("1,237  100%"), "{text}");
    }

    fn check_selectors(&self) {
        let lab = self.recorded();
        lab.sh(&format!(
            "tracewright record {} -e phase:last --stacks --on-full wait ./clock",
            self.source
        ));
        let entries = lab.records("enter", "");
        let phase = entries.iter().find(|entry| entry["name"] == "phase:last").unwrap();
        let thread = &lab.records("thread_start", "")[0];
        for (selector, expected) in [
            (format!("--only-pid {}", thread["pid"]), 1237),
            (format!("--tid {}", thread["tid"]), 7),
            ("--comm aside".into(), 7),
            (format!("--since {}ns", phase["time"]), 30),
            (format!("--until {}ns", phase["time"]), 1207),
            ("--function often".into(), 1200),
            ("--module clock".into(), 1237),
            ("--during phase:last".into(), 30),
            ("--during phase:last --min-duration 1ns".into(), 30),
        ] {
            let report = lab.report(&format!("--weight {} {selector}", self.weight));
            assert_eq!(report.row("function", "tick")["self"], expected, "{selector}");
        }
    }

    fn check_baseline(&self) {
        let lab = self.recorded();
        let Self { weight, source } = self;
        lab.sh(&format!(
            "tracewright record -o old.twr {source} --stacks --on-full wait ./clock 1000"
        ));
        let changes = self.json(&lab, "--baseline old.twr");
        let keys =
            ["baseline_self", "self", "self_change", "baseline_total", "total", "total_change"];
        let tick = &changes["rows"][0];
        assert_eq!(keys.map(|key| &tick[key]), [1037, 1237, 200, 1037, 1237, 200]);
        assert!(keys.iter().all(|key| tick.get(format!("{key}_ns")) == Some(&Value::Null)));
        assert_eq!(
            [&changes["whole"]["change"], &changes["whole"]["change_ns"]],
            [&json!(200), &Value::Null]
        );
        assert_eq!(
            self.json(&lab, "--baseline old.twr --view tree")["rows"][0]["total_change"],
            200
        );

        let check = |percent| {
            format!(
                "tracewright report --weight {weight} --baseline old.twr --fail-above {percent}"
            )
        };
        lab.fails(&check(19), 1, &["`tick` by +200 +19.3%"]);
        let passed = lab.sh(&check(20)).stdout;
        assert!(passed.starts_with(&format!("1,237 {weight}, against 1,037")), "{passed}");

        // Without stacks, a recording would look as though it had none at all.
        lab.sh(&format!("tracewright record {source} --on-full wait ./clock"));
        let warned = lab.report(&format!("--weight {weight}"));
        warned.assert_warns(&format!("no stack was recorded for 1237 of the {weight}"));
        warned.assert_warns("--stacks");
        assert_eq!(warned.health["without_stack"], 1237);
        lab.fails(&check(20), 1, &["cannot judge", "no stack for 1,237"]);
    }

    fn check_exports(&self) {
        let lab = self.recorded();
        let weight = self.weight;
        let export =
            |rest| lab.sh(&format!("tracewright export --weight {weight} --format {rest}")).stdout;
        let folded = export("folded");
        for end in [";main;often;tick 1200", ";phase;seldom;tick 30", ";aside;tick 7"] {
            assert!(folded.lines().any(|line| line.ends_with(end)), "{folded}");
        }
        assert!(export("svg").contains("<title>often\nclock\n1,200, 97.01% of all"));
        let top = export("pprof -o out; go tool pprof -top out");
        assert!(
            top.contains(&format!("Type: {weight}\n")) && top.contains("of 1237 total"),
            "{top}"
        );
    }

    fn check_page(&self) {
        let lab = self.recorded();
        let Self { weight, source } = self;
        lab.sh(&format!("tracewright record -o bare.twr {source} --on-full wait ./clock"));
        let browser = &mut view(&lab, &format!("--weight {weight}"));
        assert!(browser.text("#caption").starts_with(&format!("1,237 {weight}.")));
        browser.press("2");
        let rows = table(browser, "#function-table");
        assert_eq!([&rows[0]["Function"], &rows[0]["Self"]], ["tick", "1,237"]);
        assert_eq!(table(browser, "#callers")[0]["Weight"], "1,200");
        browser.click(".lane button", "aside");
        assert_eq!(table(browser, "#function-table")[0]["Self"], "7");

        lab.sh(&format!("tracewright view -o page.html bare.twr --weight {weight}"));
        browser.open(&lab.path("page.html"));
        assert!(browser.text("#caption").contains("No stack was recorded for 1,237"));
    }
}

/// Makes a module of tests for one weight.
macro_rules! tests_of {
    ($weight:ident, $source:literal) => {
        mod $weight {
            const CASE: super::Case = super::Case { weight: stringify!($weight), source: $source };

            #[test]
            fn every_stack_view_has_the_exact_counts() {
                CASE.check_views();
            }

            #[test]
            fn every_selector_keeps_its_exact_part() {
                CASE.check_selectors();
            }

            #[test]
            fn a_comparison_is_exact_and_needs_stacks() {
                CASE.check_baseline();
            }

            #[test]
            fn the_stack_exports_have_the_exact_counts() {
                CASE.check_exports();
            }

            #[test]
            fn the_page_has_the_exact_counts() {
                CASE.check_page();
            }
        }
    };
}

tests_of!(events, "-e clock:tick");
tests_of!(calls, "--calls clock:tick");

#[test]
fn calls_that_were_only_counted_are_reported_as_left_out() {
    let source = "--calls clock:tick --count clock:tick --count clock:seldom";
    let report = Case { weight: "calls", source }.recorded().report("--weight calls");
    assert_eq!(report.row("function", "tick")["self"], 1237);
    report.assert_warns("no stack was recorded for 1 of the calls");
}
