//! An argument or a result is right, or unknown. `cargo xtask oracle` tries many more.

use crate::calls::{build, record};
use crate::lab::{Lab, number};
use serde_json::{Value, json};

fn arguments(lab: &Lab) -> Value {
    lab.records("enter", "").iter().map(|entry| entry["args"].clone()).collect()
}

#[test]
fn what_the_compiler_has_dropped_is_unknown_and_moves_nothing_else() {
    let lab = build("clang $FLAGS $PROGRAMS/values/dropped.c -o program");
    record(&lab, "--calls scale --args", "./program");
    assert_eq!(arguments(&lab), json!([[null, 20, 300]]));
    assert_eq!(lab.records("leave", "")[0]["return"], Value::Null);
}

#[test]
fn packs_hidden_pointers_and_other_conventions_wherever_the_types_are() {
    for compiler in [
        "g++ -O0 -gdwarf-4 -fdebug-types-section",
        "g++ -O1 -gsplit-dwarf -fdebug-types-section",
        "clang++ -O0 -gdwarf-4 -gsplit-dwarf -fdebug-types-section",
    ] {
        let lab = build(&format!(
            "{compiler} -g -std=c++17 -c $PROGRAMS/values/conventions.cpp; g++ conventions.o -o program"
        ));
        if compiler.starts_with("clang") {
            lab.sh("llvm-dwp conventions.dwo -o program.dwp; rm conventions.dwo");
        }
        record(&lab, "--calls 'take_*' --args", "./program");
        let expected = json!([[1, 2, 3], [null, 4], [null, "LARGE", 5], [6, 1.5, 7]]);
        assert_eq!(arguments(&lab), expected, "{compiler}");

        // clang's DWARF does not have the first parameter, so the second's register is not certain.
        record(&lab, "--calls skip_nameless --args", "./program");
        let expected =
            if compiler.starts_with("clang") { json!([[null]]) } else { json!([[null, 9]]) };
        assert_eq!(arguments(&lab), expected, "{compiler}");
    }
}

#[test]
fn a_call_on_a_fiber_meets_its_return_on_another_thread() {
    let lab = build("$CC -pthread $PROGRAMS/time/fibers.c -o program");
    let script = r#"global right probe process.function("turn").return { right += $return == $fiber + 1000 }
        probe end { print(right) }"#;
    for engine in ["agent", "kernel"] {
        record(&lab, &format!("--engine {engine} --calls turn --args"), "./program");
        let results = lab.records("leave", "").into_iter().map(|it| number(&it["return"]));
        assert!(results.eq(1000..1300), "{engine}");
        let run = lab.sh(&format!("tracewright run --engine {engine} -e '{script}' -- ./program"));
        assert_eq!(run.stdout, "300", "{engine}");
    }
}
