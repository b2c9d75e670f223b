//! Python's frames in Debian's CPython, from each source and in each view.

use super::shop::{DEBIANS, Shop, path};
use crate::lab::{as_user, strings};

#[test]
fn python_calls_c_which_calls_python() {
    Shop::new(DEBIANS).check_launched();
}

#[test]
fn a_user_gets_pythons_frames_from_the_agent() {
    let shop = Shop::new(DEBIANS);
    shop.lab.sh(&format!("{} tracewright record -q -- {DEBIANS} shop.py callbacks 0.4", as_user()));
    assert!(shop.callback_share() > 0.0);
}

#[test]
fn a_user_is_told_of_an_interpreter_that_starts_later() {
    let shop = Shop::new(DEBIANS);
    let record =
        format!("{} tracewright record -q -- env {DEBIANS} shop.py callbacks 0.1", as_user());
    shop.lab.fails(&record, 0, &["have only the interpreter's frames", "--engine agent"]);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_running_interpreter() {
    Shop::new(DEBIANS).check_attached("kernel");
}

#[test]
fn functions_at_reused_addresses_keep_their_names() {
    Shop::new(DEBIANS).check_reused_addresses("");
}

#[test]
fn half_made_frames_give_no_false_stack() {
    Shop::new(DEBIANS).check_churn("-F 9999");
}

#[test]
fn both_engines_read_a_forked_child() {
    let shop = Shop::new(DEBIANS);
    // A kernel without BTF cannot read Python's frames, so the default has to turn to the agent.
    for engine in [if crate::lab::has_btf() { "kernel" } else { "auto" }, "agent"] {
        shop.record(&format!("--engine {engine}"), "forked 0.15");
        for sample in shop.records_in("sample", "spin", 10) {
            assert_eq!(path(&sample), ["spin", "forked", "<module>"]);
        }
    }
}

#[test]
fn sleeps_allocations_and_system_calls() {
    let shop = Shop::new(DEBIANS);
    shop.check_source("--off-cpu", "sleep", "nap");
    shop.check_source("--heap", "alloc", "stock");
    shop.check_source("--syscalls=write --stacks", "syscall", "write_receipt");
}

#[test]
fn a_wait_for_the_gil_has_its_holders_stack() {
    Shop::new(DEBIANS).check_gil();
}

#[test]
fn views_show_the_source_and_hide_the_interpreter() {
    let shop = Shop::new(DEBIANS);
    let lab = &shop.lab;
    shop.record("", "tasks 0.3");
    let has_loop = |flag: &str| {
        let samples = lab.records("sample", &format!("--function inner_task {flag}"));
        samples.iter().any(|it| strings(&it["stack"]).contains(&"_PyEval_EvalFrameDefault".into()))
    };
    assert_eq!([has_loop(""), has_loop("--interpreter-frames")], [false, true]);
    // A selector that names such a frame shows it too.
    assert!(lab.records("sample", "--function _PyEval_EvalFrameDefault").len() > 200);
    let sample = &shop.records_in("sample", "spin", 10)[0];
    assert_eq!(path(sample)[..4], ["spin", "inner_task", "outer_task", "Handle._run"]);

    let source = lab.sh("grep -n 'hottest lines' shop.py").stdout;
    let hottest = lab.report("--view lines --function spin").rows.remove(0);
    assert_eq!(hottest["line"].to_string(), source.split(':').next().unwrap());
    let listing = lab.sh("tracewright report --view annotate --function spin").stdout;
    assert!(listing.contains("# The hottest lines start here."), "{listing}");
    let own = lab.sh("tracewright report --view tree --own-code --function spin").stdout;
    assert!(own.contains("inner_task") && !own.contains("Handle._run"), "{own}");
    let table = lab.sh(&format!("tracewright top -d 200ms -- {DEBIANS} shop.py tasks 0.4")).stdout;
    assert!(table.contains("spin"), "{table}");
}
