//! The right file is found for each address, wherever it came from and whatever becomes of it.

use crate::lab::{Lab, as_user, assert_about_ms};

fn with_plugins() -> Lab {
    let lab = Lab::with("host");
    lab.sh("for n in one two; do gcc -O2 -g -shared -fPIC -DNAME=$n $PROGRAMS/cpu/plugin.c -o $n.so; done");
    lab
}

#[track_caller]
fn assert_ran(lab: &Lab, functions: &[&str]) {
    for function in functions {
        assert_about_ms(&lab.report("").row("function", function)["total_ns"], 100);
        for (stack, end) in lab.stacks_from(function, "") {
            assert_eq!((&stack[1], &stack[2], &*end), (&"run".into(), &"main".into(), "complete"));
        }
    }
}

#[test]
fn two_plugins_at_one_address_are_told_apart_and_never_loaded_by_us() {
    let lab = with_plugins();
    lab.sh("tracewright record ./host ./one.so ./two.so; tracewright report --view annotate");
    assert_ran(&lab, &["one", "two"]);
    let loads = lab.records("load", "");
    let [.., one, two] = &loads[..] else { panic!("{loads:?}") };
    assert_eq!((&one["module"], &one["address"]), (&"one.so".into(), &two["address"]));
    assert_eq!(lab.sh("wc -l <loads").stdout, "2\n");
}

#[test]
fn a_plugin_in_a_memfd() {
    let lab = with_plugins();
    lab.sh("tracewright record ./host memfd one.so");
    assert_ran(&lab, &["one"]);
    let sampled = lab.report("").row("function", "one")["module"].clone();
    lab.sh("tracewright record --count one ./host memfd one.so");
    assert_eq!(lab.report("").row("function", "one")["module"], sampled);
}

#[test]
fn a_program_that_is_replaced_while_it_runs() {
    let lab = with_plugins();
    lab.sh("tracewright record -- sh -c './host ./one.so ./two.so & until [ -e loads ]; do :; done; mv bin/tracewright host; wait'
            mv host bin/tracewright");
    assert_ran(&lab, &["one", "two"]);
}

#[test]
fn a_deleted_plugin_is_found_by_root_and_otherwise_found_or_named() {
    let lab = with_plugins();
    lab.sh("cp one.so spare; tracewright record ./host unlink ./one.so");
    assert_ran(&lab, &["one"]);
    let user = as_user();
    lab.sh(&format!(
        "mv spare one.so; rm trace.twr loads; {user} tracewright record ./host unlink ./one.so"
    ));
    let report = lab.report("");
    if report.rows.iter().any(|row| row["function"] == "one") {
        assert_ran(&lab, &["one"]);
    } else {
        report.assert_warns("one.so: No such file");
    }
}

#[test]
fn a_plugin_in_other_mount_and_pid_namespaces() {
    let lab = with_plugins();
    lab.sh("mkdir inside; cp two.so inside/one.so
            tracewright record unshare -rmpf sh -c 'mount -t tmpfs none inside; cp one.so inside; ./host inside/one.so'");
    assert_ran(&lab, &["one"]);
}

#[test]
fn a_path_with_spaces_and_invalid_utf8() {
    let lab = with_plugins();
    lab.sh(r"name=$'./é \xff\e[31m.so'; mv one.so $'./é \xff\e[31m.so'; tracewright record ./host $'./é \xff\e[31m.so'");
    assert_ran(&lab, &["one"]);
    lab.report("--view modules").row("module", "é \u{fffd}\x1b[31m.so");
    let text = lab.sh(
        "tracewright print; tracewright report --view modules; tracewright report --view processes",
    );
    assert!(text.stdout.contains(r"\u{1b}[31m.so") && !text.stdout.contains('\x1b'));
}

#[test]
fn a_stale_debug_file_is_refused_aloud() {
    let lab = with_plugins();
    lab.sh("objcopy --only-keep-debug one.so one.debug; strip one.so
            objcopy --add-gnu-debuglink=one.debug one.so; tracewright record ./host ./one.so");
    assert_ran(&lab, &["one"]);
    lab.sh("objcopy --only-keep-debug two.so one.debug; tracewright record ./host ./one.so");
    let report = lab.report("");
    report.assert_warns("one.debug");
    assert!(report.rows[0]["function"].as_str().unwrap().starts_with("one.so+0x"), "{report:?}");
}

#[test]
fn a_recording_reads_the_same_after_the_binaries_are_deleted() {
    let lab = with_plugins();
    lab.sh("strip two.so; tracewright record ./host ./one.so ./two.so");
    let read = "for view in flat tree callers lines annotate processes threads modules health; do
                    tracewright report --view $view --json; done
                tracewright report --view annotate --module two.so
                tracewright print --json --frames; tracewright export --format svg";
    let before = lab.sh(read);
    lab.sh("rm host one.so two.so");
    let after = lab.sh(read);
    assert!(before.stdout.contains("plugin.c") && before.stdout.contains("ret"));
    assert!((before.stdout, before.stderr) == (after.stdout, after.stderr));
}

mod long_tier {
    use super::*;

    #[test]
    fn every_linker_and_kind_of_executable() {
        let lab = Lab::new();
        for flags in
            ["-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold", "-no-pie", "-static", "-static-pie"]
        {
            lab.sh(&format!(
            "gcc -O2 {flags} $PROGRAMS/cpu/stacks.c -o stacks; tracewright record ./stacks frames 1"
        ));
            for (stack, end) in lab.stacks_from("leaf", "") {
                assert!(
                    stack[1..3] == ["recurse", "main"] && end == "complete",
                    "{flags}: {stack:?}"
                );
            }
        }
    }
}
