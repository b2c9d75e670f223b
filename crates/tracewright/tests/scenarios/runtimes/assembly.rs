//! Stacks through code that has no unwind table, or one that a sample is too little for.

use crate::lab::Lab;

/// At least 99% of the samples in `module` have that function on their stacks.
#[track_caller]
pub fn assert_reaches(lab: &Lab, module: &str, function: &str) {
    let count =
        |filter: &str| lab.records("sample", &format!("--module '{module}' {filter}")).len();
    let all = count("");
    let whole = count(&format!("--function {function}"));
    assert!(all >= 500 && 100 * whole >= 99 * all, "{whole} of {all} in {module} reach {function}");
}

pub fn check_library(compiler: &str, libraries: &str, module: &str) {
    let lab = Lab::new();
    lab.sh(&format!(
        "{compiler} -O2 -DSIZE=1000 $PROGRAMS/runtimes/libraries.c -o program {libraries}
         OPENBLAS_NUM_THREADS=1 tracewright record -F 4999 -- ./program"
    ));
    assert_reaches(&lab, module, "main");
}

#[test]
fn gmp() {
    check_library("gcc -DGMP", "-lgmp", "libgmp.so*");
}

#[test]
fn openssl() {
    check_library("gcc -DOPENSSL", "-lcrypto", "libcrypto.so*");
}

#[test]
fn static_musl() {
    check_library("musl-gcc -static", "", "program");
}

#[test]
fn a_label_with_no_size_in_a_realigned_frame() {
    let lab = Lab::new();
    lab.write(
        "spin.s",
        ".globl spin
         spin: mov %rsp,%rax; sub $64,%rsp; and $-64,%rsp; mov %rax,8(%rsp)
         spin.loop: dec %rdi; jnz spin.loop; mov 8(%rsp),%rsp; ret
         .section .note.GNU-stack,\"\",@progbits",
    );
    lab.write("main.c", "void spin(long); int main(void) { spin(300000000); return 0; }");
    lab.sh("gcc -O2 main.c spin.s -o program; tracewright record -- ./program");
    let samples = lab.records("sample", "--frames --function 'spin*'");
    assert!(samples.len() >= 10);
    for sample in samples {
        let frames = sample["frames"].as_array().unwrap();
        let caller = &frames[frames.iter().position(|it| it["module"] == "program").unwrap() + 1];
        assert!(caller["function"] == "main" && caller["reason"].is_null(), "{sample:#}");
    }
}
