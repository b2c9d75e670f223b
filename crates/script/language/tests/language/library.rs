//! The built-in functions for speculation, floats, terminals, random numbers and commands.

use crate::host::check;

#[test]
fn held_output_is_committed_or_discarded() {
    let script = r#"probe begin { a = speculation(); b = speculation(); speculate(a, "1")
        speculate(b, "2"); speculate(a, "3"); print(0); discard(b); commit(b); commit(a); commit(a) }"#;
    check(script, "013");
}

#[test]
fn floats_are_rounded_as_asked() {
    let script = r#"probe begin { x = fp_sub(long_to_fp(1), string_to_fp("3.5"))
        for (mode = 0; mode < 5; mode++) print(fp_to_long(x, mode, 0))
        print(" ", fp_to_string(fp32_to_fp64(0x3fc00000), 2), " ", fp_eq(x, x), fp_le(x, x), fp_lt(x, x)) }"#;
    check(script, "-2-2-3-2-3 1.50 110");
}

#[test]
fn terminal_sequences_are_printed() {
    let script =
        "probe begin { ansi_set_color(31); ansi_set_color(31, 42, 1); ansi_cursor_move(3, 4) }";
    check(script, "\x1b[31m\x1b[1;31;42m\x1b[4;3H");
}

#[test]
fn random_numbers_fill_their_range() {
    let script = "global seen probe begin { for (i = 0; i < 1000; i++) seen[randint(4)] = 1
        foreach (n+ in seen) print(n) }";
    check(script, "0123");
}

#[test]
fn commands_have_finished_when_the_script_has() {
    let path = format!("{}/command-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    check(&format!(r#"probe begin {{ system("sleep 0.1; echo done > '{path}'") }}"#), "");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "done\n");
    std::fs::remove_file(path).unwrap();
}
