//! Each kind of point fires as often as it should, with the right values.

use super::{SUM, lab, printed};
use crate::lab::as_user;

#[test]
fn every_call_is_seen_with_its_argument() {
    let lab = lab();
    for compiler in ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"] {
        lab.sh(&format!("{compiler} -g $PROGRAMS/scripts/entry.c -o entry"));
        let finished = lab.sh(&format!("{} tracewright run -e '{SUM}' -- ./entry", as_user()));
        assert_eq!((&*finished.stdout, &*finished.stderr), ("110 4995\n", ""), "{compiler}");
    }
    assert!(!lab.path("trace.twr").exists());
}

#[test]
fn a_recording_gives_what_the_live_program_gave() {
    let lab = lab();
    lab.sh("tracewright record -q --calls target --args -- ./entry");
    assert_eq!(printed(&lab, SUM, "-i trace.twr"), "110 4995\n");
    lab.write("other.stp", r#"probe process.function("main") { println(1) }"#);
    lab.fails("tracewright run other.stp -i trace.twr", 0, &["has nothing for", "main"]);
}

#[test]
fn a_return_has_its_result_and_what_its_entry_had() {
    let script = r#"global last, x, early, waits
        probe process.function("target").return {
            last = $return; x += $x; early += @entry($x * 2)
            waits <<< gettimeofday_ns() - @entry(gettimeofday_ns())
        }
        probe end { printf("%d %d %d %d %d\n", last, x, early, @count(waits), @min(waits) >= 0) }"#;
    assert_eq!(printed(&lab(), script, "-- ./entry"), "4995 4995 9990 110 1\n");
}

#[test]
fn parameters_of_each_width_and_strings() {
    let script = r#"
        probe process.function("take_integers") { printdln(" ", $a, $b, $c, $d, $e, $f, $g, user_string($h)) }
        probe process.function("take_integers").return { println($return) }
        probe process.function("take_text") { try { println(strlen(user_string($text))) } catch { println("bad") } }"#;
    let expected = "-1 65535 -3 1 -2 1099511627776 7 stack\n-2\n5\n17\nbad\n";
    let found = printed(&lab(), script, "-- ./arguments");
    assert!(found.starts_with(expected) && found.ends_with("bad\n"), "{found}");
}

#[test]
fn arguments_are_read_by_number_without_dwarf() {
    let lab = lab();
    lab.sh("strip -g entry");
    assert_eq!(printed(&lab, &SUM.replace("$x", "long_arg(1)"), "-- ./entry"), "110 4995\n");
}

#[test]
fn globs_in_a_library_and_optional_points() {
    let script = r#"global calls
        probe process.library("libdemo.so").function("demo_*"), process("./libdemo.so").function("inner").call,
            process.function("absent")? { calls[ppfunc()]++ }
        probe end { foreach (name in calls-) printf("%s %d\n", name, calls[name]) }"#;
    assert_eq!(
        printed(&lab(), script, "-- ./library"),
        "inner 90000\ndemo_a 30000\ndemo_b 10000\n"
    );
}

#[test]
fn tracepoints_give_their_fields() {
    let lab = lab();
    lab.write("shop.c", r#"#include "tracewright.h"
        int main(void) { for (int id = 1; id <= 2; id++) TW_EVENT(shop, order, TW_I64(id, -id), TW_STR(item, "tea")); }"#);
    lab.sh("tracewright header > tracewright.h; gcc shop.c -o shop");
    let script =
        r#"probe process.tracepoint("shop:*") { printdln(" ", $$name, $id, user_string($item)) }"#;
    assert_eq!(printed(&lab, script, "-- ./shop"), "shop:order -1 tea\nshop:order -2 tea\n");
}

#[test]
fn the_program_keeps_its_output_and_status() {
    let lab = lab();
    let script = r#"probe begin { println("first") } probe process("./entry").begin { println(execname()) }
        probe process.end { if (pid() == target()) println("gone") } probe end { println("last") }"#;
    lab.write("life.stp", script);
    let finished = lab.fails(
        "tracewright run life.stp -o printed -- sh -c './entry; echo own; exit 7'",
        7,
        &[],
    );
    assert_eq!(finished.stdout, "own\n");
    assert_eq!(lab.sh("cat printed").stdout, "first\nentry\ngone\nlast\n");
}

#[test]
fn exit_ends_the_script_and_lets_the_program_finish() {
    let lab = lab();
    let script = r#"probe process.library("libdemo.so").function("inner") { println("once"); exit() } probe end { println("end") }"#;
    assert_eq!(printed(&lab, script, "-- sh -c './library; touch finished'"), "once\nend\n");
    assert!(lab.path("finished").exists());
}

#[test]
fn timers_run_with_and_without_a_program() {
    let (lab, script) = (lab(), "global n probe timer.ms(5) { print(++n); if (n == 3) exit() }");
    assert_eq!(printed(&lab, script, ""), "123");
    assert_eq!(printed(&lab, script, "-- sleep 0.3"), "123");
}

#[test]
fn a_slow_script_loses_nothing_and_says_that_the_program_waited() {
    let lab = lab();
    lab.sh("gcc -O2 -pthread $PROGRAMS/bench/{caller,callee}.c -o caller");
    lab.write("slow.stp", r#"global n, times
        probe process.function("callee").return { times <<< local_clock_ns() - @entry(local_clock_ns()); for (i = 0; i < 20; i++) n++ }
        probe end { printdln(" ", @count(times), n / 20, @min(times) >= 0) }"#);
    for (calls, has_waited) in [(100, false), (1_500_000, true)] {
        let finished = lab.sh(&format!("tracewright run slow.stp -- ./caller {calls} 2 | tail -1"));
        assert_eq!(finished.stdout, format!("{0} {0} 1\n", 2 * calls));
        assert_eq!(finished.stderr.contains("had to wait"), has_waited, "{finished:?}");
    }
}

#[test]
fn begin_prints_before_the_program_does() {
    let script = r#"probe begin { for (i = 0; i < 1000000; i++) {} println("first") } probe process.function("main") {}"#;
    assert_eq!(
        lab().sh(&format!("tracewright run -e '{script}' -- ./arguments")).stdout,
        "first\ndone\n"
    );
}

/// On ppc64le, only the calls through the PLT pass the symbol's own address.
#[test]
fn both_engines_see_the_calls_from_inside_and_from_outside() {
    let lab = lab();
    assert_eq!(printed(&lab, SUM, "-- ./entry"), "110 4995\n");
    lab.sh("gcc -O2 -g -fwrapv -shared -fPIC -Wl,-Bsymbolic $PROGRAMS/calls/demo.c -o libdemo.so");
    let script = r#"global calls probe process.library("libdemo.so").function("demo_a").call { calls++ } probe end { println(calls) }"#;
    assert_eq!(printed(&lab, script, "-- ./library"), "30000\n");
}
