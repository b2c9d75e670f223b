//! What a guest leaves for `cargo xtask guest` to check on the host.

use crate::lab::Lab;
use tracewright_testkit::guest_outbox;

/// Beside each file is its report, and `sysroot` has its binaries and their debug files.
#[test]
#[ignore = "runs in a guest"]
fn recordings_go_to_the_host_with_their_reports() {
    let (lab, out) = (Lab::new(), guest_outbox().expect("it runs in a guest"));
    lab.sh(&format!(
        r#"OUT='{}'; mkdir $OUT/sysroot
        gcc -O2 -g -pthread -DTURNS=100000 $PROGRAMS/lock-stub/contend.c -o contend
        tracewright record -q -o $OUT/trace.twr -- ./contend
        perf record -q -e cpu-clock:u -F 499 --call-graph dwarf,2048 -o $OUT/perf.data ./contend
        for file in $PWD/contend $(ldd contend | grep -o '/[^ ]*' | xargs realpath); do
            id=$(readelf -n $file | sed -n 's|.*Build ID: \(..\)|\1/|p')
            cp --parents $file $(ls /usr/lib/debug/.build-id/$id.debug || true) $OUT/sysroot
        done
        for file in $OUT/trace.twr $OUT/perf.data; do tracewright report --json --view tree $file >$file.json; done"#,
        out.display()
    ));
    for file in ["trace.twr", "perf.data"] {
        lab.report(&out.join(file).display().to_string()).row("function", "worker");
    }
}
