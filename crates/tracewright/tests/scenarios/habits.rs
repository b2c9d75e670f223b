//! Programs with rare habits do the same under every source as they do alone.
#![cfg(target_arch = "x86_64")]

use crate::calls::expect::{build, counts, record};
use crate::lab::{Lab, as_user};

const SOURCES: [&str; 4] = ["--engine agent", "--locks", "--calls step", "-e '*'"];

fn with_habits() -> Lab {
    build("$CC -pthread $PROGRAMS/habits/habits.c -o habits")
}

#[track_caller]
fn assert_unharmed_and_counted(lab: &Lab, command: &str) {
    for source in SOURCES {
        record(lab, source, command);
    }
    assert_eq!(counts(&record(lab, "--count step", command)), "step 10", "{command}");
}

#[test]
fn the_agent_depends_on_nothing_that_a_program_may_take_away() {
    let lab = with_habits();
    for habit in ["copies-a-variable", "small-fiber", "asks-for-its-signal-stack", "forbids-cycles"]
    {
        assert_unharmed_and_counted(&lab, &format!("./habits {habit}"));
    }
}

#[test]
fn the_loader_may_be_the_command() {
    let command = "/lib64/ld-linux-x86-64.so.2 ./habits none";
    assert_unharmed_and_counted(&with_habits(), command);
}

#[test]
fn the_agents_memory_is_not_locked_with_the_programs() {
    let lab = with_habits();
    for source in SOURCES {
        let recorder = format!("{} tracewright record -q {source}", as_user());
        lab.sh(&format!("ulimit -l 8192; {recorder} ./habits locks-memory"));
    }
}

#[test]
fn a_small_address_space_is_left_to_the_program() {
    let command = "prlimit --as=230000000 ./habits fills-its-address-space";
    let lab = with_habits();
    for source in SOURCES {
        record(&lab, source, command).assert_warns("much of their address space");
    }
}

#[test]
fn a_child_that_shares_memory_has_calls_of_its_own() {
    let lab = with_habits();
    assert_eq!(counts(&record(&lab, "--calls step", "./habits shares-memory")), "step 20");
    let calls = lab.records("leave", "");
    let of_first = calls.iter().filter(|call| call["pid"] == calls[0]["pid"]);
    assert_eq!(of_first.count(), 10);
}

#[test]
fn a_child_with_zeros_for_its_storage_is_unharmed_and_named() {
    let lab = build("$CC -fno-stack-protector $PROGRAMS/habits/bare_child.c -o bare_child");
    for source in ["--count", "--calls"] {
        let report = record(&lab, &format!("{source} step"), "./bare_child");
        assert_eq!(counts(&report), "step 2");
        report.assert_warns("1 calls were left out");
    }
}

#[test]
fn valgrind_runs_as_it_does_alone() {
    let report = record(&with_habits(), "--engine agent", "valgrind -q --tool=none ./habits none");
    report.assert_warns("under Valgrind");
}

#[test]
fn valgrind_meets_no_breakpoint_no_late_agent_and_no_race_of_ours() {
    let lab = build("$CC -pthread $PROGRAMS/habits/crowds.c -o crowds");
    let command = "valgrind -q --tool=none ./crowds";
    record(&lab, "--engine kernel --count libc.so:puts", command).assert_warns("is Valgrind");

    let service = lab.start(command);
    lab.fails(
        &format!("tracewright record --locks -p {}", service.pid()),
        125,
        &["under Valgrind"],
    );
    assert_eq!(service.finish().stdout, "ok\n");

    let command = "valgrind -q --tool=helgrind --error-exitcode=9 ./crowds threads 3";
    record(&lab, "--count libc.so:pause", command).assert_warns("Helgrind");
}

#[test]
fn a_leak_check_is_not_failed_by_ptrace() {
    // The function has no room for a jump, so root's default would be the kernel's probe.
    let lab = build(
        r#"echo '__asm__(".globl tiny\n.type tiny, @function\ntiny: ret\n.size tiny, 1\n"
                         ".type next, @function\nnext: ret\n.size next, 1");
                 void tiny(void); int main(void) { tiny(); }' >tiny.c
           $CC -fsanitize=address tiny.c -o tiny"#,
    );
    let report = record(&lab, "--count tiny:tiny", "./tiny");
    assert_eq!(counts(&report), "tiny 1");
    report.assert_warns("`tiny` may use ptrace itself");
}

#[test]
fn a_debugger_and_its_child_are_probed_by_the_kernel() {
    let lab = with_habits();
    let gdb = "gdb -batch -nx -ex run --args ./habits none";
    let said = lab.sh(&format!("tracewright record -q --engine kernel --count habits:step {gdb}"));
    assert!(said.stdout.contains("exited normally"), "{said:?}");
    assert_eq!(counts(&lab.report("--view flat")), "step 10");
}

#[test]
fn a_label_that_only_data_points_to_stays_reachable() {
    let lab = Lab::new();
    let script = r#"probe process.statement("interpret@threaded_code.c:10") { println("hit") }"#;
    for flags in ["", "-Wl,-z,pack-relative-relocs", "-fno-pie -no-pie"] {
        lab.sh(&format!("gcc -Os -g {flags} $PROGRAMS/habits/threaded_code.c -o threaded"));
        let said = lab.sh(&format!("tracewright run --engine agent -e '{script}' -- ./threaded"));
        let mut lines = Vec::from_iter(said.stdout.lines());
        lines.sort_unstable();
        assert_eq!(lines, ["34", "hit", "hit"], "{flags}");
    }
}

#[test]
fn a_mark_needs_no_stack() {
    let lab = build("gcc $PROGRAMS/habits/stackless_mark.c -o hop");
    let said =
        lab.sh(r#"tracewright run -e 'probe process.mark("hop") { println($arg1) }' -- ./hop"#);
    assert_eq!(said.stdout, "42\n");
}

#[test]
fn code_that_has_moved_keeps_its_names() {
    let lab = Lab::with("service");
    lab.sh("gcc -shared -fPIC $PROGRAMS/habits/moves_code.c -o moves.so");
    let service = lab.start("env LD_PRELOAD=./moves.so ./service");
    let recorder = lab.start(&format!("tracewright record -p {} 2>&1", service.pid()));
    lab.until("[ $(tracewright print --function serve 2>/dev/null | grep -c sample) -ge 10 ]");
    service.finish();
    recorder.finish();
    assert!(lab.stacks_from("serve", "").iter().all(|(_, end)| end == "complete"));
}

fn check_32_bit_stacks(flags: &str) {
    let lab = Lab::new();
    lab.sh(&format!("gcc -m32 -O2 -pthread {flags} $PROGRAMS/habits/narrow.c -o narrow"));
    let report = lab.record_enough(|rounds| format!("tracewright record ./narrow {rounds}"));
    report.assert_stacks_complete();
    for (function, root) in [("compare", "main"), ("ask_the_kernel", "work")] {
        let stacks = lab.stacks_from(function, "");
        let is_whole = |(names, end): &(Vec<String>, String)| {
            end == "complete" && names.contains(&root.into())
        };
        assert!(!stacks.is_empty() && stacks.iter().all(is_whole), "{flags}: {stacks:?}");
    }
}

#[test]
fn a_32_bit_program_is_sampled_with_whole_stacks() {
    check_32_bit_stacks("-fpie -pie");
}

#[test]
fn other_sources_say_that_a_program_is_32_bit_and_its_loader_says_nothing() {
    let lab = Lab::new();
    lab.sh("gcc -m32 -O2 -pthread $PROGRAMS/habits/narrow.c -o narrow");
    for source in
        ["--locks", "--engine agent", "--count compare", "--engine kernel --calls compare"]
    {
        for command in ["./narrow 1", "env PATH=. narrow 1"] {
            let said = lab.sh(&format!("tracewright record -q {source} {command}")).stderr;
            assert!(
                said.contains("32-bit") && !said.contains("ld.so"),
                "{source} {command}: {said}"
            );
        }
    }
}

#[test]
fn each_of_many_modules_is_counted_in_a_small_address_space() {
    count_in_modules(200);
}

fn count_in_modules(modules: u64) {
    let lab = build(&format!(
        r#"echo 'volatile int sink; void visit(void) {{ sink++; }}' | $CC -shared -fPIC -xc - -o 0.so
           seq -f %g.so {} | xargs -n 500 sh -c 'tee "$@" <0.so >/dev/null' sh
           $CC $PROGRAMS/habits/crowds.c -pthread -o crowds"#,
        modules - 1
    ));
    lab.sh(&format!(
        "ulimit -v 4000000; tracewright record -q --count visit ./crowds modules {modules}"
    ));
    let calls = lab.records("calls", "");
    assert_eq!(calls.iter().map(|it| crate::lab::number(&it["count"])).sum::<u64>(), modules);
}

#[test]
fn a_program_in_namespaces_of_its_own_is_known_by_its_own_file() {
    let lab = with_habits();
    lab.sh("cp /bin/true covered");
    let command =
        "unshare -Urmpf --mount-proc sh -c 'mount --bind habits covered; exec ./covered none'";
    assert_eq!(counts(&record(&lab, "--count step", command)), "step 10");
}

#[test]
fn locks_in_another_namespace_of_the_loader_are_named_as_unseen() {
    let lab = build(
        r#"echo '#include <dlfcn.h>
                 int main(void) { return !dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW); }' |
           $CC -D_GNU_SOURCE -xc - -o opens"#,
    );
    record(&lab, "--locks", "./opens").assert_warns("have a libc of their own");
}

#[test]
fn a_convoy_takes_room_in_proportion_to_its_length() {
    let lab = build("$CC -pthread $PROGRAMS/habits/convoy.c -o convoy");
    record(&lab, "--locks", "./convoy");
    let waits = lab.records("contention", "");
    let holders = waits.iter().map(|wait| wait["holders"].as_array().unwrap());
    let longest = holders.max_by_key(|holders| holders.len()).unwrap();
    assert!(longest.len() <= 20 && longest.iter().any(|it| it["tid"].is_null()), "{longest:?}");
}

mod long_tier {
    #[test]
    fn each_of_two_thousand_modules_is_counted_in_a_small_address_space() {
        super::count_in_modules(2000);
    }

    #[test]
    fn a_32_bit_program_has_whole_stacks_however_it_is_linked() {
        ["-fuse-ld=lld", "-static"].into_iter().for_each(super::check_32_bit_stacks);
    }
}
