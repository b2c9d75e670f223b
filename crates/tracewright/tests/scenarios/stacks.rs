//! Each kind of stack is complete, or says why not.

use crate::lab::{Lab, OUTERMOST, as_user, number};
use tracewright_testkit::old_glibc_sysroot;

const SIGNAL_RETURN: &str = if cfg!(target_arch = "powerpc64") {
    "__kernel_sigtramp_rt64"
} else if cfg!(target_arch = "aarch64") {
    "__kernel_rt_sigreturn"
} else if cfg!(target_arch = "arm") {
    "__default_sa_restorer"
} else {
    "__restore_rt"
};

#[track_caller]
fn check(arguments: &str, innermost: &[&str], end: &str) -> Lab {
    let lab = Lab::with("stacks");
    lab.sh(&format!("tracewright record -- ./stacks {arguments}"));
    for (stack, found_end) in lab.stacks_from(innermost[0], "") {
        assert_eq!(found_end, end, "{stack:?}");
        assert_eq!(stack[..innermost.len()], *innermost);
        assert_eq!(stack.last().unwrap() == OUTERMOST, end == "complete", "{stack:?}");
    }
    lab
}

#[test]
fn three_thousand_frames() {
    let expected = [&["leaf"][..], &["recurse"; 3000], &["main"]].concat();
    let lab = check("frames 3000", &expected, "complete");
    let tree = lab.sh("tracewright report --view tree --json").stdout;
    assert_eq!(tree.matches("\"function\":\"recurse\"").count(), 3000);
}

#[test]
fn sixty_kibibytes() {
    check("touched 61000", &["leaf", "large_frame", "main"], "complete");
}

/// Checks that the stacks reach `main`, and returns whether any has a guess on the way.
fn has_guesses(prefix: &str, arguments: &str) -> bool {
    let lab = Lab::with("stacks");
    lab.sh(&format!("chmod 777 .; {prefix} tracewright record -- ./stacks {arguments}"));
    let stacks = lab.stacks_from("leaf", "");
    let whole = stacks.iter().filter(|(stack, _)| stack.get(2).is_some_and(|it| it == "main"));
    assert!(100 * whole.count() >= 99 * stacks.len(), "{stacks:?}");
    lab.sh("tracewright print --function leaf").stdout.contains("found by frame pointer")
}

#[test]
fn a_frame_larger_than_the_kernels_copy_or_with_an_untouched_page() {
    for arguments in ["touched 200000", "untouched 200000"] {
        // Our filter is only for 64-bit kernels with BTF.
        let has_filter = usize::BITS == 64 && crate::lab::has_btf();
        assert_eq!(has_guesses("", arguments), !has_filter, "{arguments}");
    }
}

#[test]
fn a_user_gets_the_rest_of_a_stack_as_a_guess() {
    assert!(has_guesses(as_user(), "touched 200000"));
}

#[test]
fn a_signal_handler() {
    let lab = check("signal", &["leaf", "handler", SIGNAL_RETURN], "complete");
    assert_eq!(lab.stacks_from("interrupted", "")[0].0[1], "main");
}

#[test]
fn an_alternate_signal_stack() {
    let end = "the stack copy stopped at the end of an alternate signal stack";
    check("alternate", &["leaf", "handler", SIGNAL_RETURN], end);
}

#[test]
fn the_vdso() {
    let lab = check("vdso", &["ask_the_time", "main"], "complete");
    assert!(lab.report("--view modules").row("module", "[vdso]")["cpu_ns"].as_u64() > Some(0));
}

#[test]
fn generated_code_is_named_by_its_map_and_crossed_by_a_labelled_guess() {
    let lab = Lab::with("stacks");
    lab.sh("rm \"$(tracewright record -- ./stacks jit)\"");
    let samples = lab.records("sample", "--frames --function leaf");
    let frames = samples[0]["frames"].as_array().unwrap();
    let generated = frames.iter().position(|frame| frame["function"] == "js:made up").unwrap();
    let caller = &frames[generated + 1];
    assert_eq!(
        (&caller["function"], &caller["reason"]),
        (&"generate".into(), &"found by frame pointer".into())
    );
    lab.report("").assert_warns("have guessed frames");
}

#[test]
fn a_lock_stub_that_is_jumped_to() {
    let lab = Lab::new();
    lab.sh("gcc -O2 -g $PROGRAMS/lock-stub/{main.c,stub.S} -o stub");
    lab.record_enough(|times| {
        format!("tracewright record -F 9999 sh -c '{}'", "./stub;".repeat(times as usize))
    })
    .assert_stacks_complete();
    for (stack, _) in lab.stacks_from("unlock_wake", "") {
        assert_eq!(stack[..5], ["unlock_wake", "unlock_stub", "unlock", "worker", "main"]);
    }
}

#[test]
fn the_lock_stubs_of_glibc_2_17() {
    let lab = Lab::new();
    build_contend_on_glibc_2_17(&lab);
    // The slow path runs only while two of its threads are on CPUs at once.
    lab.until(
        "tracewright record -F 9999 -- sh -c 'for i in 1 2 3 4; do ./contend; done' &&
         (( $(tracewright print --function __lll_unlock_wake | grep -c sample) >= 10 ))",
    );
    lab.report("").assert_stacks_complete();
    for (stack, end) in lab.stacks_from("__lll_unlock_wake", "") {
        assert!(stack[1].starts_with("_L_unlock_") && end == "complete", "{stack:?}");
        assert_eq!(stack[2..], ["pthread_mutex_unlock", "worker", "start_thread", "clone"]);
    }
}

#[test]
fn threads_that_fight_over_a_lock() {
    let lab = Lab::new();
    lab.sh("gcc -O2 -g -pthread -DTURNS=200000 $PROGRAMS/lock-stub/contend.c -o contend
        tracewright record -- sh -c 'while test ! -e enough; do ./contend; done' &
        trap 'touch enough' EXIT
        until (( $(tracewright print --function worker | grep -c sample) >= 600 )); do kill -0 $!; sleep 0.2; done
        touch enough; wait $!");
    let health = lab.report("--comm contend").health;
    let (samples, complete) = (number(&health["samples"]), number(&health["complete_stacks"]));
    assert!(samples >= 200 && 1000 * complete >= 995 * samples, "{health:#}");
    // No caller is doubled or skipped.
    for (stack, end) in lab.stacks_from("worker", "") {
        assert!(end != "complete" || (stack.len() == 3 && stack[1] == "start_thread"), "{stack:?}");
    }
}

pub fn build_contend_on_glibc_2_17(lab: &Lab) {
    lab.sh(&format!(
        "S='{}'; gcc -O2 -g -c $PROGRAMS/lock-stub/contend.c
         gcc --sysroot=$S -B$S/usr/lib64 -L$S/lib64 -L$S/usr/lib64 contend.o -o contend -pthread \
             -Wl,-rpath,$S/lib64 -Wl,--dynamic-linker=$S/lib64/ld-linux-x86-64.so.2",
        old_glibc_sysroot().display()
    ));
}
