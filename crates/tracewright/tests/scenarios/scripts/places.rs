//! Probes inside functions, in inlined copies, and in the PLT.

use super::{ENGINES, built, printed, printed_by};
use crate::calls::NAMES;
use crate::lab::{Lab, OUTERMOST};

const COMPILERS: [&str; 4] = ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"];

fn line_of(lab: &Lab, comment: &str) -> String {
    lab.sh(&format!("grep -n '{comment}' $PROGRAMS/scripts/lines.c | cut -d: -f1"))
        .stdout
        .trim()
        .into()
}

#[test]
fn a_statement_fires_each_time_that_its_line_runs() {
    for compiler in ["gcc -O0", "clang -O0", "gcc -O1"] {
        let lab = built(compiler, "lines");
        let (turn, third) = (line_of(&lab, "every turn"), line_of(&lab, "every third"));
        let script = format!(
            r#"global turns, thirds, steps
            probe process.statement("*@lines.c:{turn}") {{ turns++ }}
            probe process.statement("walk@lines.c:{third}") {{ thirds++; steps += $step }}
            probe end {{ printdln(" ", turns, thirds, steps) }}"#
        );
        assert_eq!(printed(&lab, &script, "-- ./lines"), "33 11 135\n", "{compiler}");
    }
}

#[test]
fn a_name_covers_its_inlined_copies() {
    let script = r#"global any, inlined, called, sum
        probe process.function("note") { any++; if (@defined($amount)) sum += $amount == 1000 }
        probe process.function("*@lines.c").inline { inlined++ }
        probe process.function("note").call?, process.function("walk@lines.c").call { called++ }
        probe end { printdln(" ", any, inlined, called, sum) }"#;
    for compiler in ["gcc -O0", "gcc -O2", "clang -O1"] {
        assert_eq!(
            printed(&built(compiler, "lines"), script, "-- ./lines"),
            "13 13 2 2\n",
            "{compiler}"
        );
    }
}

#[test]
fn clones_versions_and_ifuncs_count_each_call_once() {
    let lab = crate::calls::build(NAMES);
    let script = r#"global calls
        probe process("./libnames.so").{function("cloned"), function("versioned"), function("chosen"), function("only_inlined"),
            function("has_cold_part"), function("__also_known"), function("original")} { calls[pn()]++ }
        probe end { foreach (point+ in calls) printf("%d ", calls[point]) }"#;
    assert_eq!(printed(&lab, script, "-- ./names"), "200 100 100 100 100 200 200 ");
}

/// The kernel's breakpoints move no code, so they are the truth for the agent's jumps.
#[test]
fn a_probe_on_every_line_changes_nothing_and_counts_as_breakpoints_do() {
    let script = r#"global hits probe process.statement("*@*:*"), process.function("*").return { hits[pp()]++ }
        probe end { foreach (point+ in hits) printdln(" ", point, hits[point]) }"#;
    let flavours = ["gcc -Os -no-pie -fno-pic", "gcc -O2 -fcf-protection"];
    for compiler in COMPILERS.into_iter().chain(flavours) {
        let lab = built(compiler, "branches");
        lab.write("script.stp", script);
        let traced = lab.sh("tracewright run script.stp -o printed -- ./branches; cat printed >&2");
        assert_eq!(traced.stdout, lab.sh("./branches").stdout, "{compiler}");
        assert_eq!(
            traced.stderr,
            printed_by("kernel", &lab, script, "-- ./branches"),
            "{compiler}"
        );
        assert!(traced.stderr.lines().count() > 30, "{compiler}");
        // Without padding, a lone `ret` has no room for a jump.
        let alone = lab.sh("tracewright run --engine agent script.stp -o printed -- ./branches");
        assert_eq!(alone.stderr.contains("no room"), compiler.contains("-Os"), "{alone:?}");
    }
}

#[test]
fn exceptions_pass_through_functions_that_have_moved() {
    for level in ["-O0", "-O2"] {
        let lab =
            crate::calls::build(&format!("g++ -g {level} -pthread $HERE/leaving.cpp -o leaving"));
        let script = r#"global hits probe process.statement("*@leaving.cpp:*") { hits++ } probe end { println(hits) }"#;
        for way in ["throw", "longjmp", "cancel", "fiber"] {
            assert!(
                printed(&lab, script, &format!("-- ./leaving {way} 20"))
                    .trim()
                    .parse::<u32>()
                    .unwrap()
                    > 100
            );
        }
    }
}

#[test]
fn stubs_of_the_plt_with_every_linker() {
    let script = r#"global calls, bytes
        probe process.plt("print*") { calls[$$name] += user_string(pointer_arg(1)) == "%ld\n" }
        probe process.plt("printf").return { bytes += returnval() }
        probe end { printdln(" ", calls["printf"], bytes) }"#;
    for flags in [
        "",
        "-Wl,-z,now",
        "-fcf-protection -Wl,-z,ibtplt",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=mold",
    ] {
        assert_eq!(
            printed(&built(&format!("gcc -O2 {flags}"), "lines"), script, "-- ./lines"),
            "11 28\n",
            "{flags}"
        );
    }
}

#[test]
fn a_sufficient_point_drops_those_after_it() {
    let script = r#"global hits probe process.function("absent")!, process.function("walk")!, process.function("main") { hits[ppfunc()]++ }
        probe end { foreach (name in hits) printdln(" ", name, hits[name]) }"#;
    assert_eq!(printed(&built("gcc -O2", "lines"), script, "-- ./lines"), "walk 2\n");
}

#[test]
fn a_statement_has_its_stack() {
    let lab = built("gcc -O2", "lines");
    let script = format!(
        r#"probe process.statement("*@lines.c:{}") {{ print_ubacktrace(); exit() }}"#,
        line_of(&lab, "every third")
    );
    for engine in ENGINES {
        let stack = printed_by(engine, &lab, &script, "-- ./lines");
        let names: Vec<_> =
            stack.lines().map(|line| line.split_whitespace().nth(2).unwrap()).collect();
        assert!(
            names.starts_with(&["walk", "main"]) && names.ends_with(&[OUTERMOST]),
            "{engine}: {stack}"
        );
    }
}

#[test]
fn a_line_without_code_gets_the_near_ones() {
    let command = r#"tracewright run -e 'probe process.statement("*@lines.c:3") {}' -- ./lines"#;
    built("gcc -O0", "lines").fails(command, 125, &["^", "nearest lines"]);
}
