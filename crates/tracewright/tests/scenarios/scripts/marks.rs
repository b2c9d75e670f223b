//! USDT marks, in scripts and in recordings.

use super::{ENGINES, built, printed};
use crate::lab::{Lab, as_user};

#[test]
fn a_mark_has_its_semaphore_raised_and_its_arguments_read() {
    let script = r#"probe process.provider("shop").mark("order") { printdln(" ", $$provider, $$name, $arg1, user_string($arg2), $arg3, $arg4) }
        probe process("./marks").mark("closed") { println(ppfunc()) }"#;
    let expected = [(0, 5), (-1, -6), (-2, 7)]
        .map(|(id, stock)| format!("shop order {id} tea {stock} 1099511627776\n"));
    for compiler in ["gcc -O0", "gcc -O2", "gcc -O2 -no-pie -fno-pic", "clang -O0", "clang -O2"] {
        assert_eq!(
            printed(&built(compiler, "marks"), script, "-- ./marks"),
            expected.concat() + "main\n",
            "{compiler}"
        );
    }
}

#[test]
fn record_takes_marks_as_tracepoints() {
    let lab = built("gcc -O2", "marks");
    lab.sh("gcc -O2 -static $PROGRAMS/scripts/marks.c -o static");
    let runs = ENGINES.map(|engine| format!("--engine {engine} -- ./marks"));
    for run in runs.iter().map(String::as_str).chain(["-- ./static"]) {
        let finished = lab.sh(&format!("tracewright record -q -e 'shop:*' --exclude '*closed' --filter 'arg3 > 0' --stacks {run}"));
        assert!(
            finished.stderr.starts_with("guarded 3") && finished.stderr.lines().count() == 1,
            "{finished:?}"
        );
        let events = lab.records("event", "");
        let found: Vec<_> = events
            .iter()
            .map(|it| {
                format!(
                    "{} {} {} {}",
                    it["name"], it["fields"]["arg1"], it["stack"][0], it["stack_end"]
                )
            })
            .collect();
        assert_eq!(
            found,
            [r#""shop:order" 0 "main" "complete""#, r#""shop:order" -2 "main" "complete""#],
            "{run}"
        );
    }
    lab.sh("tracewright record -q -e '*' -- ./marks");
    assert_eq!(
        printed(&lab, r#"probe process.mark("order") { print($arg3, " ") }"#, "-i trace.twr"),
        "5 -6 7 "
    );
    lab.fails(
        &format!("{} tracewright record -q -o other.twr -e 'shop:*' -- ./static", as_user()),
        0,
        &["static program", "root"],
    );
}

#[test]
fn python_is_traced_by_its_function_entry() {
    let lab = Lab::new();
    // CPython 3.11 passes the mark of a plain function only while a profiler is set.
    lab.write("work.py", "import sys\nsys.setprofile(lambda *_: None)\ndef twice(n):\n    return 2 * n\nfor n in range(25):\n    twice(n)\n");
    let script = r#"global calls probe process("/usr/bin/python3").mark("function__entry") {
            if (isinstr(user_string($arg1), "work.py") && $arg3 >= 3) calls[user_string($arg2)]++
        }
        probe end { foreach (name+ in calls) printdln(" ", name, calls[name]) }"#;
    assert_eq!(printed(&lab, script, "-- /usr/bin/python3 work.py"), "twice 25\n");
}

#[test]
fn the_standard_library_is_traced_by_throw() {
    let lab = crate::calls::build("g++ $FLAGS -pthread $HERE/leaving.cpp -o leaving");
    let script = r#"global throws, catches
        probe process.library("libstdc++.so*").mark("throw") { throws[user_string(user_long($arg2 + 8))]++ }
        probe process.library("libstdc++.so*").mark("catch") { catches++ }
        probe end { foreach (type in throws) printdln(" ", throws[type], catches, type != "") }"#;
    assert_eq!(printed(&lab, script, "-- ./leaving throw 50"), "50 50 1\n");
    for (glob, events) in [("libstdcxx:throw", 50), ("*", 0)] {
        lab.sh(&format!("tracewright record -q -e '{glob}' -- ./leaving throw 50"));
        assert_eq!(lab.records("event", "").len(), events);
    }
}

#[test]
fn our_own_tracepoints_are_marks_too() {
    let lab = Lab::new();
    lab.write(
        "shop.c",
        "#include \"tracewright.h\"\nint main(void) { TW_EVENT(shop, order, TW_I64(id, -7)); }",
    );
    lab.sh("tracewright header > tracewright.h; gcc -O2 shop.c -o shop");
    assert_eq!(
        printed(&lab, r#"probe process.mark("order") { println($arg1) }"#, "-- ./shop"),
        "-7\n"
    );
}

#[test]
fn a_mark_that_can_crash_ruby_is_recorded_only_by_its_exact_name() {
    let lab = Lab::new();
    lab.write(
        "ruby.c",
        "#include <sys/sdt.h>\n\
         int main(void) { STAP_PROBE(ruby, cmethod__entry); STAP_PROBE(ruby, gc__mark__begin); }",
    );
    let recorded = |library: &str, glob: &str| {
        lab.sh(&format!(
            "gcc -shared -fPIC ruby.c -o {library}; gcc ./{library} -o ruby
             tracewright record -q -e '{glob}' ./ruby"
        ));
        let names = lab.records("event", "").into_iter().map(|event| event["name"].clone());
        names.collect::<Vec<_>>()
    };
    assert_eq!(recorded("libruby-3.1.so.3.1.2", "ruby:*"), ["ruby:gc__mark__begin"]);
    lab.report("--view health").assert_warns("`ruby:cmethod__entry` stays off");
    assert_eq!(recorded("libruby-3.1.so.3.1.2", "ruby:cmethod__entry"), ["ruby:cmethod__entry"]);
    assert_eq!(recorded("libruby-3.3.so.3.3.8", "ruby:*").len(), 2);
}
