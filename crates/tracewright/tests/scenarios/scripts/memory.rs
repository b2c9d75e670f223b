//! Memory is read as it was when the probe fired.

use super::{built, printed, printed_by};

const WALK: &str = r#"global total probe process.function("sum") {
        for (node = $list; node; node = @cast(node, "struct node")->next) total += @cast(node, "node")->value
    }
    probe end { println(total) }"#;

#[test]
fn what_follows_from_the_probes_own_values_needs_no_wait() {
    let script = r#"global total
        probe process.function("sum") { total += $list->next->next->value + user_int(user_long(pointer_arg(1) + 8)) }
        probe process.function("pick") { printdln(" ", total, $values[$index], $values[$index - 1], user_int($values + 12), $table[0], $counter) }
        probe process.function("show") { printdln(" ", @cast($opaque, "pair")->first->next->value, &$pair->ratio - $pair, $pair->name$) }
        probe process.function("find").return { println($return->value) }
        probe process.function("fill").return { printdln(" ", user_string($return), @entry(user_string($buffer)), $counter, @var("counter@memory.c")) }"#;
    let expected =
        "251500 30 20 40 10 41\n9 8 \"tea\"\n9\nround 0 empty 41 42\nround 1 round 0 42 43\n";
    for compiler in ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"] {
        assert_eq!(
            printed(&built(compiler, "memory"), script, "-- ./memory"),
            expected,
            "{compiler}"
        );
    }
}

#[test]
fn a_local_or_a_result_has_the_type_of_what_it_was_set_to() {
    let script = r#"function pair(address) { return @cast(address, "pair") }
        probe process.function("sum") { second = $list->next; total += second->next->value }
        probe process.function("sum").return { if (!seen++) println(@entry($list)->next->value - $list->next->value) }
        probe process.function("show") { last = pair($opaque)->first->next; whole = &$pair[0]
            printdln(" ", last->value, &whole->ratio - $pair, whole->name$) }
        global total, seen probe end { println(total > 0) }"#;
    for compiler in ["gcc -O2", "clang -O0"] {
        // A read through a local makes the thread wait, which only the agent can do.
        let printed = printed_by("agent", &built(compiler, "memory"), script, "-- ./memory");
        assert_eq!(printed, "0\n9 8 \"tea\"\n1\n", "{compiler}");
    }
}

#[test]
fn structures_are_pretty_printed() {
    let script = r#"probe process.function("show") { println($pair$); println($pair->first->next$$) }
        probe process.function("pick") { println($$parms =~ "^values=0x[0-9a-f]+ index=0x2$"); println($table$) }"#;
    let expected = "1\n[10, 20, 30, 40]\n{.left=-3, .ratio=0.5, .name=\"tea\", .first={...}}\n{.value=9, .next=0x0}\n";
    assert_eq!(printed(&built("gcc -O0", "memory"), script, "-- ./memory"), expected);
}

#[test]
fn for_any_other_read_the_thread_waits() {
    let lab = built("gcc -O2", "memory");
    assert_eq!(printed_by("agent", &lab, WALK, "-- ./memory"), "252500\n");
    let saved = r#"probe process.function("fill").return { println(user_string($buffer)); try { user_int($round) } catch (cause) { println(cause) } }"#;
    let expected =
        "round 0\nthe memory at 0x0 cannot be read\nround 1\nthe memory at 0x1 cannot be read\n";
    assert_eq!(printed_by("agent", &lab, saved, "-- ./memory"), expected);
    lab.fails(
        &format!("{} tracewright run -e '{WALK}' -- ./memory", crate::lab::as_user()),
        0,
        &["waits", "^"],
    );
}

#[test]
fn the_kernel_and_a_recording_refuse_such_a_read_before_the_start() {
    let lab = built("gcc -O2", "memory");
    lab.write("walk.stp", WALK);
    lab.fails(
        "tracewright run --engine kernel walk.stp -- ./memory",
        125,
        &["^", "the kernel cannot read"],
    );
    lab.sh("tracewright record -q --calls sum --args -- ./memory");
    lab.fails("tracewright run walk.stp -i trace.twr", 1, &["^", "not recorded"]);
}

#[test]
fn a_waiting_thread_outlives_the_script_and_the_recorder() {
    let lab = built("gcc -O2", "memory");
    for ending in ["exit()", r#"system("kill -9 $PPID")"#] {
        let script = format!(
            r#"global saved probe process("./memory").function("sum") {{ saved = $list; user_int(saved); {ending} }}"#
        );
        lab.write("script.stp", &script);
        lab.try_sh("rm -f ended; tracewright run script.stp -- sh -c './memory && touch ended'");
        lab.until("test -e ended");
    }
}
