//! Stacks that are walked, by the agent or at a switch. The recorder's unwinding of a copy is their oracle.

use crate::lab::{Lab, number, strings};
use serde_json::Value;

const RECORD: &str = "TRACEWRIGHT_CHECK_WALKS=1 tracewright record";
const BUILD_LIBRARIES: &str =
    "build() { gcc -O2 -shared -fPIC -DROOM=$2 $PROGRAMS/events/call_back.c -o lib$1.so; }
     build first 200; build second 600";

/// Records with `arguments` for ever larger scales, until `is_enough` accepts the number of stacks
/// that were walked and the recording's health. None may differ from its copy.
#[track_caller]
fn record_until(
    lab: &Lab,
    arguments: impl Fn(u64) -> String,
    is_enough: impl Fn(u64, &Value) -> bool,
) {
    for scale in (0..6).map(|power| 1 << power) {
        lab.sh(&format!("{RECORD} -q {}", arguments(scale)));
        let health = lab.report("--view health").health;
        let warnings = health["warnings"].to_string();
        let counts = warnings.split_once(" walked stacks ").map(|(before, _)| {
            let start = before.rfind('"').unwrap() + 1;
            before[start..].split_once(" of ").unwrap()
        });
        let (differing, walked) = counts.unwrap_or(("0", "0"));
        assert_eq!(differing, "0", "{health:#}");
        if is_enough(walked.parse().unwrap(), &health) {
            return;
        }
    }
    panic!("too few stacks were walked: {:#}", lab.report("--view health").health);
}

fn lab_with_paths() -> Lab {
    let lab = Lab::new();
    lab.sh("tracewright header >tracewright.h
            gcc -O2 -g -pthread -I. $PROGRAMS/events/paths.c -o paths");
    lab
}

/// Returns the events, once most of their stacks were walked. Each stack has the path that its event
/// spells out.
#[track_caller]
fn check_paths(lab: &Lab, flags: &str, mode: &str) -> Vec<Value> {
    record_until(
        lab,
        |scale| format!("-e 'paths:*' --stacks {flags} ./paths {mode} {}", 60 * scale),
        |walked, health| 10 * walked > 6 * number(&health["events"]),
    );
    assert_paths(lab)
}

#[track_caller]
fn assert_paths(lab: &Lab) -> Vec<Value> {
    let events = lab.records("event", "");
    for event in &events {
        let stack = strings(&event["stack"]);
        let inner = stack.iter().take_while(|name| *name != "wander");
        let letters: Vec<_> = inner.filter_map(|name| name.strip_prefix("via_")).collect();
        let path: String = letters.into_iter().rev().collect();
        assert_eq!(event["fields"]["path"], path, "{event}");
        assert_eq!(event["stack_end"], "complete", "{event}");
    }
    events
}

fn has_frame(event: &Value, function: &str) -> bool {
    strings(&event["stack"]).iter().any(|name| name == function)
}

#[test]
fn more_threads_than_walkers_keep_their_own_stacks() {
    check_paths(&lab_with_paths(), "--on-full wait", "threads");
}

#[test]
fn a_signal_handler_may_interrupt_a_walk() {
    let events = check_paths(&lab_with_paths(), "--on-full wait", "signals");
    assert!(events.iter().any(|event| has_frame(event, "on_signal")));
    assert!(events.iter().all(|event| has_frame(event, "main")));
}

#[test]
fn forks_that_time_calls_through_their_own_thunks_keep_their_stacks() {
    check_paths(&lab_with_paths(), "--on-full wait --calls 'paths:via_*'", "twins");
}

#[test]
fn a_library_that_replaces_another_gets_its_own_rules() {
    let lab = lab_with_paths();
    lab.sh(BUILD_LIBRARIES);
    let events = check_paths(&lab, "--on-full wait", "libraries");
    for library in ["libfirst.so", "libsecond.so"] {
        let report = lab.report(&format!("--view modules --weight events --module {library}"));
        assert_eq!(2 * number(&report.row("module", library)["total"]), events.len() as u64);
    }
}

#[test]
fn a_lost_event_does_not_spoil_the_next_stack() {
    let lab = lab_with_paths();
    let flags = "-e 'paths:*' --stacks --buffer 256K --on-full drop";
    record_until(
        &lab,
        |scale| format!("{flags} ./paths bursts {}", 40 * scale),
        |walked, health| walked >= 200 && number(&health["lost"]) > 0,
    );
    assert_paths(&lab);
}

/// `command` is given a scale for its work.
#[track_caller]
fn check_allocations(lab: &Lab, command: impl Fn(u64) -> String) {
    record_until(
        lab,
        |scale| format!("--calls libc.so:malloc --stacks -- {} >/dev/null", command(scale)),
        |walked, _| walked >= 10_000,
    );
}

#[test]
fn waits_for_a_lock() {
    let lab = Lab::new();
    let script = "import sys, threading\n\
                  def count():\n    for i in range(2000000 * int(sys.argv[1])): pass\n\
                  sys.setswitchinterval(0.0002)\n\
                  for _ in range(3): threading.Thread(target=count).start()";
    lab.write("work.py", script);
    let arguments = |scale| format!("--locks -- /usr/bin/python3 work.py {scale}");
    let waits = || lab.records("contention", "");
    record_until(&lab, arguments, |walked, _| walked >= 200 && waits().len() >= 50);
    waits().iter().for_each(|wait| assert_eq!(wait["stack_end"], "complete", "{wait:#}"));
}

/// The kernel walks the stack of each sleep at the end of a path.
#[track_caller]
fn check_switches(mode: &str) {
    let lab = Lab::new();
    lab.sh(&format!(
        "tracewright header >tracewright.h
         gcc -O2 -g -pthread -I. -DSLEEPS $PROGRAMS/events/paths.c -o paths
         {BUILD_LIBRARIES}"
    ));
    let arguments = |scale| format!("--off-cpu ./paths {mode} {}", 20 * scale);
    record_until(&lab, arguments, |walked, _| walked >= 1000);
}

#[test]
fn the_kernel_walks_the_stacks_of_switches() {
    check_switches("libraries");
}

#[test]
fn a_walk_at_a_switch_stands_in_for_the_copy() {
    let lab = Lab::new();
    lab.sh("gcc -O2 -g -pthread $PROGRAMS/bench/pingpong.c -o pingpong
            tracewright record --off-cpu ./pingpong 10000");
    let lost = number(&lab.report("--view health").health["lost"]);
    let sleeps = lab.records("sleep", "");
    let is_of_exchange = |sleep: &&Value| {
        has_frame(sleep, "exchange") && has_frame(sleep, "main") && sleep["stack_end"] == "complete"
    };
    // A process does not sleep if the other has answered already, so about half of the reads do.
    assert!(sleeps.len() as u64 + lost >= 5000);
    assert!(sleeps.iter().filter(is_of_exchange).count() as u64 + lost + 20 >= sleeps.len() as u64);
}

mod long_tier {
    use super::*;

    #[test]
    fn switches_of_threads_forks_and_fibers() {
        ["threads", "forks", "fiber"].into_iter().for_each(check_switches);
    }

    #[test]
    fn switches_of_python() {
        let lab = Lab::new();
        let script = "import json, sys, time\n\
                  for i in range(3000 * int(sys.argv[1])):\n    \
                  json.dumps([[object()]] if i % 2 else {1: object()}, default=lambda _: time.sleep(1e-6))";
        lab.write("work.py", script);
        let arguments = |scale| format!("--off-cpu -- /usr/bin/python3 work.py {scale}");
        record_until(&lab, arguments, |walked, _| walked >= 1000);
    }

    #[test]
    fn python() {
        let lab = Lab::new();
        let script = "import json, re, sys\n\
                  for i in range(20000 * int(sys.argv[1])): re.sub('a+', 'b' * 600, json.dumps({'a': [i]}))";
        lab.write("work.py", script);
        check_allocations(&lab, |scale| format!("/usr/bin/python3 work.py {scale}"));
    }

    #[test]
    fn without_the_check_the_stacks_are_the_same() {
        let lab = lab_with_paths();
        let folded = |record: &str| {
            lab.sh(&format!("{record} -q -e 'paths:*' --stacks --on-full wait ./paths fiber 150"));
            lab.sh("tracewright export --format folded --weight events | sort").stdout
        };
        let plain = folded("tracewright record");
        assert!(plain.lines().count() > 100);
        assert_eq!(plain, folded(RECORD));
    }

    #[test]
    fn a_fork_starts_with_a_whole_stack() {
        check_paths(&lab_with_paths(), "--on-full wait", "forks");
    }

    #[test]
    fn a_fibers_stack_is_walked_to_its_base() {
        let events = check_paths(&lab_with_paths(), "--on-full wait", "fiber");
        assert!(
            events.iter().all(|event| has_frame(event, "on_fiber") && !has_frame(event, "main"))
        );
    }

    #[test]
    fn sqlite() {
        let query = "create table t as with recursive n(i) as (select 1 union all select i + 1 from n \
                     where i < 50000 * @scale) select i, hex(randomblob(900)) h from n";
        check_allocations(&Lab::new(), |scale| {
            format!("sqlite3 :memory: '.parameter set @scale {scale}' '{query}'")
        });
    }

    #[test]
    fn perl() {
        check_allocations(&Lab::new(), |scale| {
            format!(
                "perl -e '$h{{$_}} = join q(-), sort map {{ $_ x 9 }} split // for 1..{scale}0000'"
            )
        });
    }

    #[test]
    fn the_cxx_compiler() {
        let lab = Lab::new();
        lab.write("work.cpp", "#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex(s)); }");
        check_allocations(&lab, |_| "g++ -O1 -S work.cpp".into());
    }

    #[test]
    fn a_rust_program() {
        let lab = lab_with_paths();
        check_allocations(&lab, |scale| {
            lab.sh(&format!(
                "tracewright record -o in.twr -e '*' --stacks ./paths threads {scale}00"
            ));
            "bin/tracewright export in.twr --format firefox".into()
        });
    }
}
