//! What is wrong with a script is said before the program starts, where it can be known by then.

use super::{SUM, lab, printed};

#[test]
fn a_mistake_is_shown_in_the_source_and_the_program_does_not_start() {
    let lab = lab();
    for (script, words) in [
        ("probe begin { x = }", &["^"][..]),
        (r#"probe begin { x = 1; x = "one" }"#, &["^", "string"]),
        (r#"probe begin { prinln("x") }"#, &["^", "println"]),
        (r#"probe process.function("take_nothin") {}"#, &["^", "take_nothing"]),
        (r#"probe process.function("take_text") { print($test) }"#, &["^", "`$text`"]),
        (r#"probe process.function("take_text") { print($return) }"#, &["^", ".return"]),
        (r#"probe kernel.data("jiffies") {}"#, &["^", "cannot be probed"]),
        ("function f() %{ return; %} probe begin { f() }", &["^", "C"]),
    ] {
        let finished =
            lab.fails(&format!("tracewright run -e '{script}' -- ./arguments"), 125, words);
        assert_eq!(finished.stdout, "", "{script}");
    }
}

#[test]
fn a_bad_pointer_is_the_scripts_error_and_the_program_goes_on() {
    let script = r#"probe process.function("take_text") { s = user_string($text) } probe error { warn("failed") }"#;
    let finished = lab().fails(
        &format!("tracewright run -e '{script}' -- ./arguments"),
        125,
        &["0x8", "failed"],
    );
    assert_eq!(finished.stdout, "done\n");
}

#[test]
fn a_file_from_windows_runs() {
    let script = format!("\u{feff}# sums\r\n{}\r\n", SUM.replace(" probe", "\r\nprobe"));
    assert_eq!(printed(&lab(), &script, "-- ./entry"), "110 4995\n");
}

#[test]
fn a_library_that_never_loads_gets_the_programs_own_in_a_warning() {
    let command = r#"tracewright run -e 'probe process.library("libabsent.so").function("f") {}' -- ./library"#;
    let finished = lab().fails(command, 0, &["matched no module", "`libdemo.so`"]);
    assert!(!finished.stderr.contains("tracewright-"), "{finished:?}");
}
