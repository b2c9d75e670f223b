//! What only the kernel can probe, and that its probes do no harm.

use super::{ENGINES, SUM, built, printed, printed_by};
use crate::calls::{
    DEMO_COUNTS, LIBRARY, NAMES, build, calls_by_name, counts, pairs, record, remarks,
};
use crate::lab::as_user;

/// An inherited uprobe makes `fork` and `pthread_create` fail.
#[test]
fn threads_and_children_start_and_are_all_counted() {
    assert_eq!(printed(&built("gcc -O2", "family"), SUM, "-- ./family"), "40 180\n");
}

/// A 32-bit kernel has few addresses for the recorders' rings.
#[test]
fn several_recorders_have_the_kernels_probes_at_once() {
    let lab = built("gcc -O2", "family");
    let script = SUM.replace("process.", r#"process("./family")."#);
    lab.sh(&format!(
        "for n in 1 2 3; do
             tracewright run --engine kernel -e '{script}' -- \
                 sh -c \"touch $n.up; ./family; until [ -e 1.up -a -e 2.up -a -e 3.up ]; do sleep 0.1; done\" \
                 >$n.txt || touch $n.up &
         done
         wait"
    ));
    assert_eq!(lab.sh("cat 1.txt 2.txt 3.txt").stdout, "40 180\n".repeat(3));
}

/// A uretprobe aborts a throw.
#[test]
fn an_exception_passes_a_return_probe() {
    let lab = build("g++ $FLAGS -pthread $HERE/leaving.cpp -o leaving");
    let script = r#"global entries, returns probe process.{function("outer"), function("inner")}.call { entries++ }
        probe process.{function("outer"), function("inner")}.return { returns++ } probe end { printdln(" ", entries, returns) }"#;
    for (way, expected) in [
        ("throw", "100 0\n"),
        ("longjmp", "100 0\n"),
        ("backtrace", "100 100\n"),
        ("fiber", "200 200\n"),
        ("migrate", "200 200\n"),
    ] {
        assert_eq!(printed(&lab, script, &format!("-- ./leaving {way} 50")), expected, "{way}");
    }
}

#[test]
fn a_static_program_is_left_to_the_kernel() {
    for flags in ["-static", "-static-pie"] {
        let lab = built(&format!("gcc -O2 {flags}"), "family");
        assert_eq!(printed_by("auto", &lab, SUM, "-- ./family"), "40 180\n");
        let named = SUM.replace("process.", r#"process("./family")."#);
        assert_eq!(
            printed_by("auto", &lab, &named, "-- sh -c './family; ./family alone'"),
            "50 225\n"
        );
        lab.fails(
            &format!("{} tracewright run -e '{SUM}' -- ./family", as_user()),
            0,
            &["static program", "root"],
        );
    }
}

#[test]
fn what_the_agent_cannot_hook_falls_to_the_kernel() {
    let lab = build(
        "$CC -shared $HERE/shapes.S -Wl,-Bsymbolic -o libshapes.so; $CC $HERE/shapes.c -lshapes -o shapes",
    );
    let report =
        record(&lab, "--calls crowded --calls returns_into_start --calls round_trip", "./shapes");
    assert_eq!(counts(&report), "crowded 100, returns_into_start 100, round_trip 100000");
    assert_eq!(
        Vec::from_iter(remarks(&report, "by_kernel").keys()),
        ["crowded", "returns_into_start"]
    );
    let report = record(&lab, "--engine agent --calls crowded", "./shapes");
    assert!(remarks(&report, "skipped")["crowded"].contains("shorter"));

    // Loops back to a function's start are among these.
    let [by_agent, by_kernel] = ENGINES.map(|engine| {
        calls_by_name(&record(&lab, &format!("--engine {engine} --count libshapes.so"), "./shapes"))
    });
    assert!(
        by_agent.iter().all(|(name, count)| by_kernel.get(name) == Some(count)),
        "{by_agent:#?} {by_kernel:#?}"
    );
}

#[test]
fn the_kernel_records_calls_with_their_callers_and_values() {
    let lab = build(&format!("{LIBRARY}\n{NAMES}\n$CC $HERE/arguments.c -o arguments"));
    let mut seen = Vec::new();
    for engine in ENGINES {
        for mode in ["--count", "--calls"] {
            assert_eq!(
                counts(&record(&lab, &format!("--engine {engine} {mode} libdemo.so"), "./library")),
                DEMO_COUNTS
            );
            seen.push(pairs(&lab, ""));
        }
        record(&lab, &format!("--engine {engine} --calls 'tail_*'"), "./names");
        assert_eq!(
            pairs(&lab, ""),
            "main>tail_first 100, tail_first>tail_middle 100, tail_middle>tail_last 100"
        );
        assert_eq!(lab.records("leave", "").len(), 300);
        record(&lab, &format!("--engine {engine} --args --calls take_integers"), "./arguments");
        assert!(
            lab.records("enter", "")[0]["args"].to_string().contains("stack")
                && lab.records("leave", "")[0]["return"] == -2
        );
    }
    assert!(seen.iter().all(|it| *it == seen[0]), "{seen:#?}");
}

#[test]
fn a_running_process_is_probed_and_left_as_it_was() {
    let lab = built("gcc -O2", "family");
    let mut program = lab.start("./family wait");
    for flags in ["--engine kernel -p", "-x", "--engine agent -p"] {
        let script = SUM.replace("probe end", r#"probe begin { println("attached") } probe end"#);
        let run = lab.start(&format!("tracewright run -e '{script}' {flags} {}", program.pid()));
        assert_eq!(program.tell("go"), "ready\n");
        lab.sh(&format!("kill -INT {}", run.pid()));
        let finished = run.finish();
        assert_eq!((finished.status, &*finished.stdout, &*finished.stderr), (0, "40 180\n", ""));
    }
    assert_eq!(program.tell("go"), "ready\n");
    assert_eq!(program.finish().status, 0);
}

#[test]
fn without_root_the_kernel_is_refused_before_the_start() {
    let lab = built("gcc -O2", "lines");
    let command = format!(
        r#"{} tracewright run --engine kernel -e 'probe process.function("walk") {{}}' -- ./lines"#,
        as_user()
    );
    assert_eq!(lab.fails(&command, 125, &["root"]).stdout, "");
}
