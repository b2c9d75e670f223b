//! Parameters, locals and globals in C, C++ and Rust, beside gdb at the same instruction.

use super::{built, printed, printed_by};
use crate::lab::{Lab, strings};
use serde_json::Value;

const HITS: usize = 3;

/// `values` are pairs of the script's spelling and gdb's. `marker` is in a comment on the line.
fn agree_with_gdb(compiler: &str, source: &str, marker: &str, values: &[(&str, &str)]) {
    let lab = Lab::new();
    lab.sh(&format!("{compiler} -g $PROGRAMS/{source} -o program"));
    let line = lab.sh(&format!("grep -n '{marker}' $PROGRAMS/{source} | cut -d: -f1")).stdout;
    let point = format!("statement(\"*@{}:{}\")", source.rsplit('/').next().unwrap(), line.trim());
    let listed = lab.sh(&format!("tracewright list program '{point}' --json")).stdout;
    let places: Vec<Value> =
        listed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!strings(&places[0]["variables"]).is_empty(), "{listed}");

    let breaks = places
        .iter()
        .map(|it| format!("break *(0x555555554000 + {})\n", it["address"].as_str().unwrap()));
    let prints: String = values.iter().map(|(_, theirs)| format!("print/d {theirs}\n")).collect();
    let hit = format!("if $_isvoid($_exitcode)\n{prints}continue\nend\n");
    lab.write(
        "commands",
        format!("starti >/dev/null\n{}continue\n{}", breaks.collect::<String>(), hit.repeat(HITS)),
    );
    let expected = lab
        .sh("gdb -batch -x commands program | sed -n 's/optimized/optimised/; s/^$[0-9]* = //p'")
        .stdout;
    assert!(
        expected.lines().filter(|it| it.parse::<i64>().is_ok()).count() >= values.len() / 2,
        "{expected}"
    );

    let prints = values
        .iter()
        .map(|(ours, _)| format!("if (@defined({ours})) println({ours}) else println({ours}$);"));
    let script = format!(
        "global hits probe process.{point} {{ {} if (++hits == {HITS}) exit() }}",
        prints.collect::<String>()
    );
    assert_eq!(printed(&lab, &script, "-- ./program"), expected, "{compiler}");
}

#[test]
fn in_c() {
    for compiler in ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"] {
        let values =
            [("$step", "step"), ("$total", "total"), ("$count", "count"), ("$sink", "sink")];
        agree_with_gdb(compiler, "scripts/lines.c", "every third", &values);
    }
}

#[test]
fn in_c_plus_plus() {
    let values = [
        ("$is_cash", "is_cash"),
        ("$price", "price + 0"),
        ("$side->left", "side.left"),
        ("$this->right", "this->right"),
        ("$this->root", "this->root"),
        ("$same", "same"),
        ("$stock", "shop::back::stock"),
    ];
    for compiler in ["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2"] {
        agree_with_gdb(compiler, "values/classes.cpp", "@ring", &values);
    }
}

#[test]
fn in_rust() {
    let values = [
        ("$count", "count"),
        ("$order->id", "order.id"),
        ("$numbers[1]", "numbers[1]"),
        ("$text->length", "text.length"),
        ("$LIMIT", "owned::LIMIT"),
    ];
    for level in [0, 2] {
        let compiler = format!("rustc --edition 2024 -C opt-level={level}");
        agree_with_gdb(&compiler, "values/owned.rs", "@take", &values);
        let lab = Lab::new();
        lab.sh(&format!("{compiler} -g $PROGRAMS/values/owned.rs -o owned"));
        let script = r#"probe process.function("take").call { printdln(" ", $count, $text$, $numbers$, $order->shapes$$) }
            probe process.function("take").return { println($$return$) }"#;
        let expected =
            "-7 \"words\" [10, 20] [Dot, Circle{.__0=8}, Box{.wide=-1, .high=2}]\nreturn=-14\n";
        assert_eq!(printed(&lab, script, "-- ./owned"), expected, "{compiler}");
    }
}

#[test]
fn what_was_optimised_out_is_called_that() {
    let lab = Lab::new();
    lab.write("gone.c", "int puts(const char *);\nint main(int count, char **words) {\n int unused = puts(*words);\n puts(*words);\n return puts(*words) < 0;\n}");
    lab.sh("gcc -O2 -g gone.c -o gone");
    let script =
        |value| format!(r#"probe process.statement("main@gone.c:5") {{ println({value}) }}"#);
    assert_eq!(printed(&lab, &script("$$locals"), "-- ./gone"), "unused=<optimised out>\n");
    lab.fails(
        &format!("tracewright run -e '{}' -- ./gone", script("$unused")),
        125,
        &["^", "optimised out"],
    );
}

#[test]
fn floats_in_vector_registers_need_the_agent() {
    let lab = built("gcc -O2", "branches");
    let script = r#"probe process.function("leaf").call { if ($turns == 3) println($$parms$) }"#;
    assert_eq!(printed_by("agent", &lab, script, "-- ./branches"), "start=3 turns=3\n");
    assert_eq!(printed_by("kernel", &lab, script, "-- ./branches"), "start=? turns=3\n");
}
