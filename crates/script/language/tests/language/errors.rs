//! The messages and locations of errors, before a script runs and while it does.

use crate::host::{ARGUMENTS, compile_with, run};

#[track_caller]
fn check_error(script: &str, expected: &str) {
    let error = compile_with(script, ARGUMENTS).and_then(|script| run(script).1).unwrap_err();
    let shown = [error.message, error.excerpt.unwrap(), error.advice].join("\n");
    assert!(shown.contains(expected), "wanted {expected}, found {shown}");
}

#[test]
fn errors_have_a_message_and_a_location() {
    for (script, expected) in [
        ("probe begin {\n\tx = 1 + \"ab\" }", "test:2:10\nx = 1 + \"ab\" }\n        ^^^^"),
        ("probe begin { prinln(1) }", "near names: println"),
        ("function f() %{ return; %} probe begin {}", "embedded C"),
        ("probe $1 { $x = 1 }", "writing to the traced program's variables"),
        ("probe $3 {}", "needs argument `$3`"),
        ("probe begin { print($x) }", "a probe on the program"),
        ("probe $1 { print(@entry($x)) }", "`.return` probe"),
        ("probe begin { a[1] = 1 }", "global a"),
        ("global a probe begin { a[1] = 1; a[1,2] = 1 }", "2 keys here, and 1 elsewhere"),
        ("global s probe begin { s <<< 1; print(s) }", "holds statistics"),
        ("global s probe begin { print(@avg(s)) }", "has no values"),
        ("probe begin { printf(\"%d\") }", "takes 1, and was given 0"),
        ("probe timer.ms(1).randomize(1) {}", "over that of any `.randomize`"),
        ("function f() { next } probe begin { f() }", "has left the last function `f`"),
        ("function f() { try { next } catch {} } probe begin {}", "inside `try`"),
        ("function f(a:long) {} function f(a:string) {} probe begin {}", "string"),
        (
            "global s probe begin { s <<< 1; print(@hist_log(s)[128]) }",
            "no bucket 128, only 0 to 127",
        ),
        ("global s probe begin { foreach (b- in @hist_log(s)) {} }", "cannot be sorted"),
        ("probe $1 { p = $x; p = p->next }", "the type that this points to is not known"),
        ("probe $1 { p = $x; if (p) p = $y; print(p->a) }", "is not known"),
        ("global p probe $1 { p = $x; print(p->a) }", "is not known"),
        ("function f(p) { return p->a } probe $1 { f($x) }", "is not known"),
        ("probe process.f!, begin {}", "`begin` cannot follow"),
        (
            "probe process.{a,b,c,d}.{a,b,c,d}.{a,b,c,d}.{a,b,c,d}.{a,b,c,d}!, process.g {}",
            "over 1000 points",
        ),
        ("probe $1 { x = 1; print(&x) }", "`&` takes a `$variable`"),
        ("probe $1 { print(&$$parms) }", "`&` takes a `$variable`"),
        ("probe $1 { print(@var(\"@a.c\")) }", "name@file"),
        ("probe $1 { printf(\"%M\", 0) }", "bad pointer"),
        ("probe begin { randint(0) }", "must be over 0"),
        ("probe begin { string_to_fp(\"x\") }", "is not a number"),
        ("probe begin { fp_to_long(string_to_fp(\"1e30\"), 0, 0) }", "does not fit"),
        ("probe begin { while (1) speculate(speculation(), \"a\") }", "over 10000 speculations"),
        ("probe begin { while (1) speculate(1, sprintf(\"%60000d\", 1)) }", "over 64 MiB"),
        ("probe a = a {} probe a {}", "refers to itself"),
        ("@define a %( @a @a %) probe begin { @a }", "expands without end"),
        ("probe $1 { print(user_string(0)) }", "bad pointer"),
        ("probe begin { while (1) try { while (1) {} } catch {} }", "over 10000000 loop turns"),
        ("function f() { f() } probe begin { f() }", "calls nest too deeply"),
        ("probe begin { s = \"a\"; while (1) s .= s }", "longer than 65536"),
        ("global a[5] probe begin { while (1) a[i++] = 1 }", "full, at 5 entries"),
    ] {
        check_error(script, expected);
    }
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    for piece in
        ["(", "{", "-", "!", "& ", "1+", "x=", "f(", "a[", "if(1)", "1?1:", "1||1&&1|1+(", "$x["]
    {
        check_error(&format!("probe begin {{ {} }}", piece.repeat(5000) + "1"), "nested more than");
    }
    let open = "strlen(sprint(".repeat(45);
    let close = "))".repeat(45);
    let script = format!("function f() {{ return {open}f(){close} }} probe begin {{ f() }}");
    check_error(&script, "calls nest too deeply");
}

#[test]
fn an_uncaught_error_runs_error_probes_instead_of_end_probes() {
    let script = r#"probe $1 { print($x); error("no") } probe end { print("end") }
                    probe error { print("error") }"#;
    let (output, result) = run(compile_with(script, ARGUMENTS).unwrap());
    assert_eq!((output.as_str(), result.unwrap_err().message.as_str()), ("1error", "no"));
}

#[test]
fn a_local_with_no_value_gets_a_warning_with_near_names() {
    let script = compile_with("probe begin { count = 1; print(cuont) }", &[]).unwrap();
    let advice: Vec<_> = script.warnings().map(|warning| warning.advice).collect();
    assert_eq!(advice, ["near names: count"]);
}
