//! What parameters point to, beside gdb.

use super::printed;
use crate::lab::Lab;

const NUMBERS: [&str; 10] = [
    "stamp",
    "small",
    "is_paid",
    "debt",
    "flags",
    "wide",
    "half",
    "place.y",
    "packed.odd",
    "lines[1].count",
];

fn build(compiler: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!("{compiler} -g $PROGRAMS/scripts/members.c -o members"));
    lab
}

#[test]
fn numbers_agree_with_gdb() {
    check_numbers(&["gcc", "clang++ -xc++"]);
}

fn check_numbers(compilers: &[&str]) {
    let ours = NUMBERS.map(|member| format!("println($order->{})", member.replace('.', "->")));
    let script = format!(r#"probe process.function("take") {{ {}; exit() }}"#, ours.join("; "));
    let theirs = NUMBERS.map(|member| format!("-ex 'print (long) order->{member}'")).join(" ");
    for compiler in compilers {
        for level in ["-O0", "-O2"] {
            let lab = build(&format!("{compiler} {level}"));
            let expected = lab.sh(&format!("gdb -batch -ex 'break take' -ex run {theirs} members | sed -n 's/^$[0-9]* = //p'")).stdout;
            assert_eq!(expected.lines().count(), NUMBERS.len());
            assert_eq!(printed(&lab, &script, "-- ./members"), expected, "{compiler} {level}");
        }
    }
}

#[test]
fn strings_are_followed_and_a_bad_pointer_can_be_caught() {
    let script = r#"probe process.function("take") {
        printdln(" ", user_string($words[1]), user_string($order->note), @defined($order->absent))
        try { println(user_string($order->last->next->item)) } catch (cause) { println(cause) }
    }"#;
    let expected = "word ok 0\ntea\nword ok 0\nthe memory at 0x10 cannot be read\n";
    assert_eq!(printed(&build("gcc -O2"), script, "-- ./members word"), expected);
}

#[test]
fn what_leads_nowhere_is_named_before_the_start() {
    let lab = build("gcc -O2");
    for (value, words) in [
        ("$order->last->cont", "it has `count`"),
        ("$first->x", "only a structure"),
        ("$order->place", "`$`"),
        ("$order->small[1]", "array"),
    ] {
        let script = format!(r#"probe process.function("take") {{ print({value}) }}"#);
        lab.fails(&format!("tracewright run -e '{script}' -- ./members"), 125, &["^", words]);
    }
}

mod long_tier {
    #[test]
    fn numbers_agree_with_gdb_under_other_compilers() {
        super::check_numbers(&["gcc -gdwarf-4", "clang", "g++"]);
    }
}
