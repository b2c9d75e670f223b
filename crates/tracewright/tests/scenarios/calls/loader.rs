//! Modules that come and go, and functions that look at who called them.

use super::expect::{
    DEMO_COUNTS, LIBRARY, MODES, build, calls_by_name, counts, pairs, record, remarks,
};

#[test]
fn plugins_that_take_turns_at_one_address_keep_their_own_counts() {
    let lab = build(
        "for name in one two; do $CC -shared -fPIC -DPLUGIN=$name $HERE/plugins.c -o $name.so; done
         $CC $HERE/plugins.c -o plugins",
    );
    for mode in MODES {
        record(
            &lab,
            &format!("{mode} one {mode} two {mode} in_host"),
            "./plugins ./one.so ./two.so",
        );
        assert_eq!(
            pairs(&lab, ""),
            "one>in_host 500, run>one 500, run>two 500, two>in_host 500",
            "{mode}"
        );
    }
}

#[test]
fn run_paths_and_the_next_definition_are_still_found() {
    let lab = build(
        "mkdir hidden; echo 'int puts(const char *); void plugin_run(void) { puts(\"found\"); }' >plugin.c
         $CC -shared -fPIC plugin.c -o hidden/hidden.so
         $CC -shared -fPIC $PROGRAMS/loader/finder.c -Wl,-rpath,$PWD/hidden -o libfinder.so
         $CC -shared -fPIC -I$PROGRAMS/../../crates/tracewright/include $PROGRAMS/loader/wrapper.c -o wrapper.so
         echo 'void plugin_run(int); int main(void) { plugin_run(1); }' | $CC -xc - -lfinder -o finds",
    );
    for mode in MODES {
        let report = record(&lab, &format!("{mode} '*'"), "env LD_PRELOAD=./wrapper.so ./finds");
        assert_eq!(
            (calls_by_name(&report)["plugin_run"], calls_by_name(&report)["dlopen"]),
            (3, 1),
            "{mode}"
        );
        assert_eq!(remarks(&report, "entry_only").contains_key("dlsym"), mode == "--calls");
    }
}

#[test]
fn children_are_counted_apart_and_together() {
    let lab = build(LIBRARY);
    let report = record(
        &lab,
        "--count libdemo.so",
        "sh -c './library & LD_PRELOAD=libjemalloc.so.2 ./library; wait'",
    );
    assert_eq!(counts(&report), "demo_a 60000, demo_b 20000, inner 180000");
    let pid = &lab.records("calls", "")[0]["pid"];
    assert_eq!(counts(&lab.report(&format!("--only-pid {pid}"))), DEMO_COUNTS);
}

#[test]
fn a_library_with_no_path_or_no_symbols() {
    let lab = build(&format!("{LIBRARY}; $CC $HERE/late.c -o late; strip libdemo.so -o bare.so"));
    lab.sh("cp libdemo.so gone.so; exec 7<gone.so; rm gone.so; tracewright record --count 'demo_*' --count inner ./late /proc/self/fd/7");
    assert_eq!(counts(&lab.report("")), DEMO_COUNTS);
    let inner = lab.sh("nm libdemo.so | sed -n 's/^0*\\(.*\\) t inner$/\\1/p'").stdout;
    let report = record(&lab, "--count ./bare.so", "./late ./bare.so");
    assert_eq!(
        counts(&report),
        format!("bare.so+0x{} 90000, demo_a 30000, demo_b 10000", inner.trim())
    );
}

#[test]
fn hooks_outlive_their_recorder() {
    let lab = build(LIBRARY);
    for mode in MODES {
        let script =
            "echo started; read line; for i in $(seq 3000); do :; done; ./library; echo ended";
        let mut recorder =
            lab.start(&format!("tracewright record --buffer 64K {mode} '*' bash -c '{script}'"));
        lab.sh(&format!("kill -KILL {}", recorder.pid()));
        assert_eq!(recorder.tell(""), "ended\n");
        recorder.finish();
    }
}

#[test]
fn all_of_glibc_2_17() {
    let lab = build(&format!(
        "S='{}'; $CC -c $HERE/crowd.c
         gcc --sysroot=$S -B$S/usr/lib64 -L$S/lib64 -L$S/usr/lib64 -Wl,-rpath,$S/lib64 \
             -Wl,--dynamic-linker=$S/lib64/ld-linux-x86-64.so.2 crowd.o -pthread -o crowd",
        tracewright_testkit::old_glibc_sysroot().display()
    ));
    for mode in MODES {
        let finished = lab.sh(&format!("tracewright record {mode} '*' ./crowd 40 1000"));
        let found = calls_by_name(&lab.report(""));
        assert_eq!(
            (found["work"].to_string(), found["pthread_create"]),
            (finished.stdout, 40),
            "{mode}"
        );
        assert!(!finished.stderr.contains("cannot be read"), "{}", finished.stderr);
    }
}

#[test]
fn without_perf_events_calls_are_counted_and_timers_give_their_time() {
    let lab = build(&format!("{LIBRARY}; gcc $PROGRAMS/deny_perf.c -o deny"));
    lab.sh("./deny tracewright record --count libdemo.so ./library");
    let report = lab.report("");
    assert!(counts(&report) == DEMO_COUNTS && report.health["engine"] == "agent", "{report:?}");
}
