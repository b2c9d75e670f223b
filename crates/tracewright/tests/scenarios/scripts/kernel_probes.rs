//! Probes in the kernel's functions. They are planted only in a guest.

use super::built;
use crate::lab::{Lab, as_user};
use std::env::consts::ARCH;
use tracewright_testkit::Finished;

/// The kernel calls `do_filp_open` directly, so on ppc64le that skips its global entry.
const COUNT: &str = r#"global n, pids probe begin { println("begun") }
    probe kernel.function("do_filp_open") { if (int_arg(1) == -4242) { n++; pids[pid(), execname()] = 1 } }
    probe end { foreach ([pid, name] in pids) printf("%s ", name); println(n) }"#;

fn guest() -> Lab {
    assert!(std::env::var_os("TRACEWRIGHT_GUEST").is_some(), "kprobes are planted only in a guest");
    built("gcc -O2", "opens")
}

#[track_caller]
fn run(lab: &Lab, script: &str, subject: &str) -> Finished {
    lab.write("script.stp", script);
    lab.sh(&format!("timeout -k 5 200 tracewright run script.stp {subject}"))
}

/// It has to warn of nothing.
#[track_caller]
fn printed(lab: &Lab, script: &str, subject: &str) -> String {
    let finished = run(lab, script, subject);
    assert_eq!(finished.stderr, "");
    finished.stdout
}

/// The number that starts the warning which has these words.
#[track_caller]
fn warned(finished: &Finished, words: &str) -> u64 {
    let line = finished.stderr.lines().find(|line| line.contains(words));
    line.and_then(|line| line.split(' ').nth(1)?.parse().ok())
        .unwrap_or_else(|| panic!("{finished:?}"))
}

#[test]
fn without_kprobes_or_root_the_command_does_not_start() {
    let has_kprobes = std::fs::exists("/sys/bus/event_source/devices/kprobe").unwrap();
    let cause =
        if has_kprobes { "probes in the kernel need root" } else { "this kernel has no kprobes" };
    for subject in ["", "-- echo started"] {
        let line = format!(
            "{} tracewright run -e 'probe kernel.function(\"kernel_clone\") {{}}' {subject}",
            as_user()
        );
        assert_eq!(Lab::new().fails(&line, 125, &[cause, "^"]).stdout, "");
    }
}

#[test]
fn what_needs_dwarf_or_waiting_is_refused() {
    let lab = Lab::new();
    for (script, words) in [
        (r#"probe kernel.function("f@fs/open.c") {}"#, "DWARF"),
        (r#"probe kernel.function("f").inline {}"#, "DWARF"),
        (r#"global p probe kernel.function("f") { p = kernel_long(p) }"#, "not known when"),
        (r#"probe kernel.function("f").return { log(user_string(pointer_arg(1))) }"#, "@entry()"),
        (r#"probe kernel.function("f") { println(returnval()) }"#, "no result"),
        (
            r#"probe process.function("main") { println(kernel_int(8)) }"#,
            "only a probe in the kernel",
        ),
    ] {
        lab.fails(
            &format!("{} tracewright run -e '{script}' -- true", as_user()),
            125,
            &[words, "^"],
        );
    }
}

#[test]
#[ignore = "runs in a guest"]
fn hello_comes_at_the_next_fork() {
    let lab = guest();
    let _forks = lab.start("bash -c 'echo ready; while sleep 0.2; do :; done'");
    let script = r#"probe kernel.function("kernel_clone") { printf("Hello\n"); exit() }"#;
    assert_eq!(printed(&lab, script, ""), "Hello\n");
}

#[test]
#[ignore = "runs in a guest"]
fn a_command_and_its_children_are_counted_and_no_others() {
    let lab = guest();
    let _noise = lab.start("./opens noise");
    assert_eq!(printed(&lab, COUNT, "-- ./opens"), "begun\nopens opens 300\n");
}

#[test]
#[ignore = "runs in a guest"]
fn a_running_process_and_its_children_are_counted_and_no_others() {
    let lab = guest();
    let (_noise, mut program) = (lab.start("./opens noise"), lab.start("./opens wait"));
    lab.write("script.stp", COUNT);
    let tracer = lab.start(&format!("tracewright run script.stp -p {}", program.pid()));
    assert_eq!(program.tell("go"), "done\n");
    program.finish();
    assert_eq!(tracer.finish().stdout, "opens opens 300\n");
}

#[test]
#[ignore = "runs in a guest"]
fn with_no_target_every_process_is_counted_until_an_interrupt() {
    let lab = guest();
    lab.write("script.stp", COUNT);
    let tracer = lab.start("tracewright run script.stp");
    lab.sh(&format!("./opens; ./opens few; kill -INT {}", tracer.pid()));
    assert_eq!(tracer.finish().stdout, "opens opens opens 303\n");
    // It writes a line at each tick.
    let script = r#"global n probe kernel.function("vfs_write") { n += execname() == "tracewright" }
        probe timer.ms(100) { println("tick") } probe timer.ms(550) { println(n); exit() }"#;
    assert_eq!(printed(&lab, script, ""), "tick\n".repeat(5) + "0\n");
}

#[test]
#[ignore = "runs in a guest"]
fn handlers_have_arguments_results_and_both_kinds_of_memory() {
    let script = r#"probe kernel.function("do_sys_openat2").call { if (int_arg(1) != -4242) next
            printf("%s %s %x %d %d", pp(), user_string(pointer_arg(2)), user_int(pointer_arg(2)),
                kernel_int(pointer_arg(3)) & 3, kernel_long(pointer_arg(3)) & 3)
            printf(" %s %s\n", user_string(pointer_arg(3), "refused"), kernel_string(pointer_arg(2), "refused")) }
        probe kernel.function("do_filp_open") { if (int_arg(1) == -4242)
            printf("%s %s %d\n", ppfunc(), kernel_string(kernel_pointer(pointer_arg(2))), tid() == target()) }
        probe kernel.function("do_sys_openat2").return { if (int_arg(1) == -4242)
            printf("%s %d %d %d\n", @entry(user_string(pointer_arg(2))), $return, returnval(),
                local_clock_ns() > @entry(local_clock_ns())) }"#;
    let call = |n| {
        format!(
            "kernel.function(\"do_sys_openat2\").call file-{n} 656c6966 1 1 refused refused\ndo_filp_open file-{n} 1\nfile-{n} -9 -9 1\n"
        )
    };
    assert_eq!(printed(&guest(), script, "-- ./opens few"), [0, 1, 2].map(call).concat());
}

#[test]
#[ignore = "runs in a guest"]
fn an_int_result_keeps_its_sign() {
    let script = r#"probe kernel.function("filename_lookup").return { if (int_arg(1) == -4242) print($return) }"#;
    assert_eq!(printed(&guest(), script, "-- ./opens stat"), "-9");
}

#[test]
#[ignore = "runs in a guest"]
fn probes_in_the_program_and_the_kernel_come_in_order_of_time() {
    let script = r#"probe process.function("before") { printf("user%d ", int_arg(1)) }
        probe kernel.function("do_filp_open") { if (int_arg(1) == -4242) print("in ") }
        probe kernel.function("do_filp_open").return { if (int_arg(1) == -4242) print("out ") }"#;
    assert_eq!(
        run(&guest(), script, "-- ./opens few").stdout,
        "user0 in out user1 in out user2 in out "
    );
}

#[test]
#[ignore = "runs in a guest"]
fn an_address_is_probed_as_it_is() {
    let lab = guest();
    let symbol = lab.sh("awk '$3 == \"do_filp_open\" { print $1 }' /proc/kallsyms").stdout;
    let (register, local_entry) = match ARCH {
        "x86_64" => ("rdi", 0),
        "aarch64" => ("x0", 0),
        "arm" => ("r0", 0),
        _ => ("r3", 8),
    };
    let address = u64::from_str_radix(symbol.trim(), 16).unwrap() + local_entry;
    let script = format!(
        r#"global n probe kernel.statement({address:#x}).absolute {{
            if ((register("{register}") & 0xffff) == (-4242 & 0xffff)) n[ppfunc(), register("pc") == {address:#x}]++ }}"#
    );
    assert_eq!(printed(&lab, &script, "-- ./opens"), "n[\"do_filp_open\",1]=300\n");
}

#[test]
#[ignore = "runs in a guest"]
fn a_modules_function_and_one_with_namesakes_are_counted() {
    let lab = guest();
    lab.sh("grep -q ^binfmt_misc /proc/modules || busybox insmod $(find /lib/modules/ -name 'binfmt_misc.ko*')");
    let script =
        r#"global n probe module("binfmt_misc").function("load_misc_b*").return { n[pp()]++ }"#;
    assert_eq!(
        printed(&lab, script, "-- sh -c './opens few; ./opens few; ./opens few; :'"),
        r#"n["module(\"binfmt_misc\").function(\"load_misc_binary\").return"]=3"#.to_owned() + "\n"
    );
    lab.fails(
        "tracewright run -e 'probe kernel.function(\"load_misc_binary\") {}'",
        125,
        &["module(\"binfmt_misc\")"],
    );
    // One of those with this name writes each line of the file.
    lab.sh("test $(grep -c ' m_show$' /proc/kallsyms) -gt 1");
    let script = r#"global n probe kernel.function("m_show") { n++ } probe end { println(n) }"#;
    let lines = printed(&lab, script, "-- cat /proc/modules");
    assert_eq!(lines.lines().last().unwrap(), (lines.lines().count() - 1).to_string());
}

#[test]
#[ignore = "runs in a guest"]
fn a_glob_leaves_out_what_cannot_be_probed_and_a_wrong_name_is_refused() {
    let lab = guest();
    // The kernel's own handling of kprobes calls `notify_die`, so it is forbidden.
    let script = r#"global n probe kernel.function("notify_d?e")?, kernel.function("do_filp_op*") { n += int_arg(1) == -4242 }
        probe end { println(n) }"#;
    let finished = run(&lab, script, "-- ./opens");
    assert_eq!((&*finished.stdout, warned(&finished, "cannot be probed")), ("300\n", 1));
    for (point, words) in [
        (r#"kernel.function("notify_die")"#, "forbids"),
        (r#"kernel.function("kernel_clnoe")"#, "`kernel_clone`"),
        (r#"kernel.function("*")"#, "a point may have"),
        (r#"module("absent").function("*")"#, "no module `absent`"),
        ("kernel.statement(0x10).absolute", "no code"),
    ] {
        let line = format!("tracewright run -e 'probe {point} {{}}' -- echo started");
        assert_eq!(lab.fails(&line, 125, &[words, "^"]).stdout, "");
    }
}

#[test]
#[ignore = "runs in a guest"]
fn returns_that_the_kernel_misses_are_counted() {
    let script = r#"global n probe kernel.function("hrtimer_nanosleep").return { n++ } probe end { print(n) }"#;
    let finished = run(&guest(), script, "-- ./opens sleep");
    assert_eq!(finished.stdout.parse::<u64>().unwrap() + warned(&finished, "were missed"), 40);
}

#[test]
#[ignore = "runs in a guest"]
fn hits_that_find_no_room_are_counted() {
    let lab = guest();
    lab.write(
        "script.stp",
        r#"global n probe end { println(n) }
        probe kernel.function("do_sys_openat2") { n++; user_string(pointer_arg(2), "") }"#,
    );
    let opens = |mode| format!("-- sh -c 'kill -STOP $PPID; ./opens {mode}; kill -CONT $PPID'");
    let count =
        |finished: &Finished| finished.stdout.lines().last().unwrap().parse::<u64>().unwrap();
    let [few, flood] =
        ["few", "flood"].map(|it| lab.sh(&format!("tracewright run script.stp {}", opens(it))));
    assert_eq!(count(&flood) + warned(&flood, "were lost"), count(&few) - 3 + 20_000);
}

#[test]
#[ignore = "runs in a guest"]
fn a_functions_parameters_come_from_btf() {
    let script = r#"probe vfs.write.return {
        if (bytes_to_write == 7) println(@entry(d_name($file->f_path->dentry)), " ", bytes_written) }"#;
    assert_eq!(printed(&guest(), script, "-- sh -c 'echo sixish >target'"), "target 7\n");
}

#[test]
#[ignore = "runs in a guest"]
fn the_profile_timer_finds_the_busy_program() {
    let script = r#"global n probe timer.profile { n[execname(), user_mode()]++ }
        probe end { foreach ([name, is_user] in n- limit 1) println(name, " ", is_user) }"#;
    let busy = "-- mawk 'BEGIN { while (i < 20000000) i++ }'";
    assert_eq!(printed(&guest(), script, busy), "mawk 1\n");
}
