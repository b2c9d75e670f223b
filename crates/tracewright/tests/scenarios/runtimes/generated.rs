//! Generated code has the name that it had when it ran, under its true callers.

use crate::lab::{Lab, strings};

/// `jit.c` runs `earlier` under `run_first`, and then `second_` at its address under `run_second`.
#[track_caller]
fn assert_named(lab: &Lab, file: &str) {
    for (caller, own, other) in
        [("run_first", "earlier", "second_"), ("run_second", "second_", "earlier")]
    {
        let samples = lab.records("sample", &format!("--function {caller} {file}"));
        let count = |name: &str| {
            samples.iter().filter(|it| strings(&it["stack"]).contains(&name.into())).count()
        };
        assert!(count(own) >= samples.len().max(100) / 2 && count(other) == 0, "{samples:#?}");
    }
}

fn lab() -> Lab {
    let lab = Lab::new();
    lab.sh("gcc -O2 -g $PROGRAMS/runtimes/jit.c -o jit");
    lab
}

#[test]
fn a_jitdump_with_a_reused_address_and_lines() {
    let lab = lab();
    lab.sh("tracewright record -- ./jit cycles");
    assert_named(&lab, "");
    let hottest = lab.report("--view lines --function second_").rows.remove(0);
    assert_eq!((&hottest["file"], &hottest["line"]), (&"made.js".into(), &2.into()));
}

#[test]
fn a_jitdump_that_is_written_at_the_end() {
    let lab = lab();
    lab.sh("tracewright record -- ./jit late");
    assert_named(&lab, "");
}

#[test]
fn a_perf_map_in_another_namespace_names_each_file_of_a_rotation() {
    let lab = lab();
    lab.sh("tracewright record --rotate 300ms -- \
                unshare --mount --pid --fork sh -c 'exec 3<jit; mount -t tmpfs none /tmp; exec /dev/fd/3 map'");
    let files = lab.sh("ls *.twr").stdout;
    let is_named = |file: &&str| {
        lab.records("sample", &format!("--function earlier --function second_ {file}")).len() >= 10
    };
    assert!(files.lines().filter(is_named).count() >= 3, "{files}");
}

#[test]
fn the_map_of_an_earlier_process_is_not_used() {
    let lab = Lab::new();
    lab.write("orders.js", SCRIPT);
    // In its own namespaces, the program has a known pid.
    let record = "tracewright record -- unshare --mount --pid --fork sh -c '
                      exec <orders.js; mount -t tmpfs none /tmp
                      echo 0 7fffffffffff stale >/tmp/perf-1.map; touch -d yesterday /tmp/perf-1.map
                      exec node'";
    lab.fails(record, 0, &["no perf map entry", "--perf-basic-prof"]);
}

const SCRIPT: &str = "
function hash(count) { let value = 1; for (let i = 0; i < count; i++) value = (value * 31 + i) | 0; return value; }
function checkout() { return hash(200000) + 1; }
function serve() { while (process.cpuUsage().user < 400000) checkout(); }
serve();";

#[test]
fn node_has_its_functions_under_their_callers() {
    let lab = Lab::new();
    lab.write("orders.js", SCRIPT);
    let flags = "--perf-basic-prof --interpreted-frames-native-stack";
    lab.sh(&format!(
        "tracewright record -- sh -c 'echo $$ >pid; exec node {flags} --no-turbo-inlining orders.js'
         rm /tmp/perf-$(<pid).map"
    ));
    let stacks = lab.stacks_from("hash", "");
    let is_true = |(stack, end): &&(Vec<String>, String)| {
        stack.starts_with(&["hash", "checkout", "serve"].map(String::from)) && end == "complete"
    };
    assert!(100 * stacks.iter().filter(is_true).count() >= 95 * stacks.len(), "{stacks:?}");
}

mod long_tier {
    use super::*;

    #[test]
    fn a_perf_map_with_a_reused_address() {
        let lab = lab();
        lab.sh("rm \"$(tracewright record -- ./jit map)\"");
        assert_named(&lab, "");
    }

    #[test]
    fn the_output_of_perf_inject() {
        let lab = lab();
        lab.sh("perf record -o perf.data -q -N -k mono -e cpu-clock --call-graph dwarf ./jit clock
                perf inject --jit -i perf.data -o injected.data");
        assert_named(&lab, "injected.data");
    }

    #[test]
    fn java_with_and_without_frame_pointers() {
        let lab = Lab::new();
        lab.sh("javac -d . $PROGRAMS/runtimes/Orders.java");
        lab.fails("tracewright record -- java Orders", 0, &["-XX:+DumpPerfMapAtExit"]);
        for sign in ["+", "-"] {
            let flags = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:-Inline";
            lab.sh(&format!(
                "tracewright record -- sh -c 'echo $$ >pid; exec java {flags} -XX:{sign}PreserveFramePointer Orders'
                 rm /tmp/perf-$(<pid).map"
            ));
            let stacks = lab.stacks_from("void Orders.hash()", "");
            let callers = ["void Orders.checkout()", "void Orders.serve()"].map(String::from);
            let is_true = |(stack, end): &&(Vec<String>, String)| {
                stack[1..].starts_with(&callers) && end == "complete"
            };
            assert!(100 * stacks.iter().filter(is_true).count() >= 90 * stacks.len(), "{stacks:?}");
        }
    }
}
