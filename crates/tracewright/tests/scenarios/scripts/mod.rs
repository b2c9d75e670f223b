//! Probe scripts on real programs, and `list` for what they can probe.

mod examples;
mod listing;
mod members;
mod mistakes;
mod points;

use crate::lab::Lab;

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

/// What the script prints. `subject` is `-- COMMAND` or `-i FILE`.
#[track_caller]
fn printed(lab: &Lab, script: &str, subject: &str) -> String {
    lab.write("script.stp", script);
    lab.sh(&format!(
        "timeout -k 5 200 tracewright run script.stp -o printed {subject} >&2; cat printed"
    ))
    .stdout
}
