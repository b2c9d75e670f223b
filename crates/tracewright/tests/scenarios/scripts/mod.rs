//! Probe scripts on real programs, and `list` for what they can probe.

mod engines;
mod examples;
mod kernel_examples;
mod kernel_files;
mod kernel_probes;
mod listing;
mod marks;
mod members;
mod memory;
mod mistakes;
mod places;
mod points;
mod tapsets;
mod variables;

use crate::lab::Lab;

/// On ARM the agent only brings in the kernel.
const ENGINES: [&str; 2] = [if cfg!(target_arch = "arm") { "auto" } else { "agent" }, "kernel"];
const SUM: &str = r#"global n, sum probe process.function("target") { n++; sum += $x } probe end { printf("%d %d\n", n, sum) }"#;

/// With `entry`, `arguments` and `library`, which calls `libdemo.so`.
fn lab() -> Lab {
    let lab = Lab::new();
    lab.sh("CC='gcc -O2 -g -fwrapv'
        $CC $PROGRAMS/scripts/entry.c -o entry
        $CC $PROGRAMS/calls/arguments.c -o arguments
        $CC -shared -fPIC $PROGRAMS/calls/demo.c -o libdemo.so
        $CC $PROGRAMS/calls/main.c -L. -ldemo -Wl,-rpath,$PWD -o library");
    lab
}

/// With one of `tests/programs/scripts`.
fn built(compiler: &str, name: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!("{compiler} -g -pthread $PROGRAMS/scripts/{name}.c -o {name}"));
    lab
}

/// What the script prints. `subject` is `-- COMMAND`, `-i FILE` or nothing.
#[track_caller]
fn printed_by(engine: &str, lab: &Lab, script: &str, subject: &str) -> String {
    lab.write("script.stp", script);
    let engine =
        if subject.starts_with("-i") { String::new() } else { format!("--engine {engine}") };
    lab.sh(&format!(
        "timeout -k 5 200 tracewright run {engine} script.stp -o printed {subject} >&2; cat printed"
    ))
    .stdout
}

/// Both engines have to print the same.
#[track_caller]
fn printed(lab: &Lab, script: &str, subject: &str) -> String {
    let by_agent = printed_by(ENGINES[0], lab, script, subject);
    assert_eq!(printed_by("kernel", lab, script, subject), by_agent, "the engines disagree");
    by_agent
}
