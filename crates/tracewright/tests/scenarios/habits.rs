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
fn valgrind_runs_as_it_does_alone() {
    let report = record(&with_habits(), "--engine agent", "valgrind -q --tool=none ./habits none");
    report.assert_warns("under Valgrind");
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
    assert!(report.health.to_string().contains("leak check"), "{:#}", report.health);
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

#[test]
fn a_32_bit_program_is_named_as_one() {
    let lab = Lab::new();
    lab.write("exit.s", "_start: mov $1, %eax; xor %ebx, %ebx; int $0x80; .globl _start\n");
    lab.sh("as --32 exit.s -o exit.o; ld -m elf_i386 exit.o -o narrow");
    record(&lab, "--locks", "./narrow").assert_warns("is a 32-bit program");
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
