//! A name selects the function that users mean, and each function has a row of its own.

use crate::calls::{build, counts, record};
use crate::lab::{Lab, assert_about_ms};
use serde_json::{Value, json};

const COMPILERS: [&str; 2] = ["g++", "clang++"];

fn built(compiler: &str, source: &str) -> Lab {
    build(&format!("{compiler} -O2 $PROGRAMS/identity/{source} -o program"))
}

#[test]
fn a_plain_name_selects_its_overloads_and_instances_and_nothing_nested_in_it() {
    let wanted =
        "--count serve --count Till::ring --count refund --count receipt --count std::swap";
    let expected = "receipt[abi:cxx11]() 1, serve() 1, shop::Till::ring(char const*) 1, \
        shop::Till::ring(int) 1, shop::refund<int>(int) 1, shop::refund<long>(long) 1, \
        std::swap<long>(long&, long&) 1";
    for compiler in ["g++ -g", "clang++"] {
        let lab = built(compiler, "family.cpp");
        assert_eq!(counts(&record(&lab, wanted, "./program")), expected, "{compiler}");
        assert_eq!(counts(&lab.report("--function refund")).matches("refund").count(), 2);
        let script = r#"global n probe process.function("serve") { n++ } probe end { print(n) }"#;
        assert_eq!(lab.sh(&format!("tracewright run -e '{script}' -- ./program")).stdout, "1");

        // One call of a destructor passes a thunk and up to three variants of it.
        let destroyed = record(&lab, "--count 'program:*::~*'", "./program");
        assert_eq!(destroyed.row("function", "Rack::~Rack()")["calls"], 1, "{compiler}");
    }
}

#[test]
fn static_functions_of_one_name_are_apart_and_a_file_selects_one() {
    let lab = build(
        "cp $PROGRAMS/identity/apart.h .
         for name in few many; do cp $PROGRAMS/identity/namesake.c $name.c; done
         $CC -DENTRY=few -DTURNS=2 -c few.c; $CC -DENTRY=many -DTURNS=30 -c many.c
         echo 'void few(void), many(void); int main(void) { few(); many(); }' >main.c
         $CC few.o many.o main.c -o program; strip -g --keep-file-symbols program -o bare; strip -g program -o barer",
    );
    let both = record(&lab, "--count step", "./program");
    assert_eq!(counts(&both), "step@few.c:4 2, step@many.c:4 30");
    assert_eq!(both.row("function", "step@few.c:4")["file"], json!(lab.path("few.c")));
    assert_eq!(counts(&lab.report("--function step@many.c")), "step@many.c:4 30");

    lab.sh("mv trace.twr old.twr; tracewright record --count step ./program");
    let compared = lab.report("--baseline old.twr");
    assert_eq!(compared.row("function", "step@few.c:4")["baseline_calls"], 2);

    assert_eq!(counts(&record(&lab, "--count step@few.c", "./program")), "step 2");
    assert_eq!(counts(&record(&lab, "--count step", "./bare")), "step@few.c 2, step@many.c 30");
    let by_address = counts(&record(&lab, "--count step", "./barer"));
    assert_eq!(by_address.matches("step@0x").count(), 2, "{by_address}");
}

#[test]
fn inlined_lambdas_can_be_told_apart() {
    for compiler in COMPILERS {
        let lab = built(&format!("{compiler} -g"), "lambdas.cpp");
        lab.sh("tracewright record ./program");
        let mut rows = lab.report("").rows;
        rows.retain(|row| row["function"].as_str().unwrap().contains("operator()"));
        rows.sort_by_key(|row| row["total_ns"].as_u64());
        assert_eq!(rows.len(), 2, "{compiler}: {rows:#?}");
        assert_about_ms(&rows[1]["total_ns"], 150);
    }
}

#[test]
fn functions_that_share_a_body_say_so() {
    let lab = built("gcc -g -ffunction-sections -fuse-ld=lld -Wl,--icf=all", "folded.c");
    let report = record(&lab, "--count weigh_apples", "./program");
    assert_eq!(counts(&report), "weigh_pears (same code as weigh_apples) 3");
    report.assert_warns("share their code");
}

#[test]
fn a_pair_that_may_hide_a_tail_call_is_indirect() {
    let lab = built("gcc -g", "jumps.c");
    record(&lab, "--count program:end", "./program");
    let pair = |row: &Value| json!([row["caller"], row["calls"], row["indirect"]]);
    let pairs: Value = lab.report("--view pairs").rows.iter().map(pair).collect();
    assert_eq!(pairs, json!([["main", 2, true], ["plain", 1, false]]));
}

#[test]
fn an_ifunc_is_counted_without_a_debug_file() {
    let lab = built("gcc -fno-builtin", "compares.c");
    lab.sh("mkdir empty; unshare -m sh -c 'mount --bind empty /usr/lib/debug
            tracewright record --count strcmp --caller program ./program'");
    assert_eq!(counts(&lab.report("")), "strcmp 2");
}

#[test]
fn outlined_bodies_have_their_functions_names_and_are_no_calls() {
    for compiler in COMPILERS {
        let lab = built(&format!("{compiler} -g -std=c++20 -fopenmp"), "outlined.cpp");
        let report =
            record(&lab, "--count brew --count grind", "env OMP_WAIT_POLICY=passive ./program");
        assert_eq!(counts(&report), "brew() 1, grind() 1", "{compiler}");
        for function in ["brew()", "grind()"] {
            assert_about_ms(&report.row("function", function)["total_ns"], 100);
        }
    }
}

#[test]
fn fortran_has_its_source_names_and_its_arguments() {
    let lab = build("gfortran -g $PROGRAMS/identity/kitchen.f90 -o program");
    let report = record(&lab, "--calls portions --calls tidy --args", "./program");
    assert_eq!(counts(&report), "kitchen::portions 1, tidy 1");
    let entries = lab.records("enter", "");
    assert_eq!(json!([entries[0]["args"], entries[1]["args"]]), json!([[4, 2.5], [8]]));
    assert_eq!(entries[0]["caller"], "dinner");
}

#[test]
fn a_module_goes_by_the_names_that_it_was_started_and_loaded_under() {
    let lab = build(
        "$CC -shared -fPIC -Wl,-soname,libdemo.so $HERE/demo.c -o build-7; ln -s build-7 libdemo.so
         $CC $HERE/main.c -ldemo -o real; ln -s real nickname",
    );
    record(&lab, "--count nickname:main --count libdemo.so:demo_b", "./nickname");
    assert_eq!(counts(&lab.report("--module nickname")), "main 1");
    assert_eq!(counts(&lab.report("--module libdemo.so")), "demo_b 10000");
}
