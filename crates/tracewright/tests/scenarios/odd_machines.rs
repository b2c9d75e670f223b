//! Machines that say false things, or refuse the defaults. Each is made in namespaces of its own.

use crate::lab::{Lab, assert_about_ms};

/// Records 400 ms of CPU time behind `prefix`, which all have to be found.
#[track_caller]
fn assert_samples(prefix: &str) {
    let lab = Lab::new();
    lab.write("burn.c", "FRAME void burn(void) { BURN(400) } int main(void) { burn(); }");
    lab.sh("gcc -O2 -DSELDOM -include $PROGRAMS/cpu/burn.h burn.c -o burn");
    lab.sh("gcc -DREFUSAL=ENODEV $PROGRAMS/deny_perf.c -o deny");
    lab.sh(&format!("{prefix} tracewright record -q ./burn"));
    let samples = lab.records("sample", "");
    let weight = samples.iter().filter_map(|sample| sample["weight_ns"].as_u64()).sum::<u64>();
    assert_about_ms(&weight.into(), 400);
}

fn with_file(path: &str, text: &str) -> String {
    format!("echo {text} >false; unshare -m sh -c 'mount --bind false {path} && exec \"$@\"' -")
}

#[test]
fn the_list_of_cpus_is_false() {
    assert_samples(&with_file("/sys/devices/system/cpu/online", "1023"));
}

#[test]
fn the_kernel_refuses_the_default_rate() {
    assert_samples(&with_file("/proc/sys/kernel/perf_event_max_sample_rate", "500"));
}

#[test]
fn perf_events_fail_in_a_rare_way() {
    assert_samples("./deny");
}

#[test]
fn the_clock_has_an_offset() {
    assert_samples("unshare --time --fork --monotonic 100000");
}
