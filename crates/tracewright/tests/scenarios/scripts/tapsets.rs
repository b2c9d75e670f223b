//! Tapsets, and the points in the kernel that need no kprobes.

use crate::lab::{Lab, as_user};

#[track_caller]
fn printed(script: &str, command: &str) -> String {
    let lab = Lab::new();
    lab.write("script.stp", script);
    let finished = lab.sh(&format!("LC_ALL=C tracewright run script.stp -- {command}"));
    assert_eq!(finished.stderr, "");
    finished.stdout
}

#[test]
fn a_system_call_has_its_variables() {
    let script = r#"probe syscall.write { if (count == 3) println(name, " ", fd, " ", argstr) }
        probe syscall.execve.return { println(name, " ", retval) }
        probe syscall.chdir { println(filename, " ", filename_unquoted) }
        probe syscall.chdir.return { println(retval, " ", retstr, " ", user_string(@entry(pointer_arg(1)))) }"#;
    assert_eq!(
        printed(script, "sh -c 'exec >/dev/null 2>&1; echo hi; cd /absent || true'"),
        "execve 0\nwrite 1 1, \"hi\\n\", 3\n\"/absent\" /absent\n-2 -1 ENOENT (No such file or directory) /absent\n"
    );
}

#[test]
fn a_glob_counts_each_call_as_strace_does() {
    let lab = Lab::new();
    let counts = lab.sh(r#"command='dd if=/dev/zero of=/dev/null bs=1 count=500 status=none'
        tracewright run -e 'probe syscall.* { println(name) }' -- $command | sort | uniq -c
        echo; strace -o log $command; grep -o '^[a-z0-9_]*(' log | tr -d '(' | tail -n +2 | sort | uniq -c"#);
    let (ours, theirs) = counts.stdout.split_once("\n\n").unwrap();
    assert_eq!(ours, theirs.trim_end());
}

#[test]
fn a_tracepoint_has_its_parameters_their_members_and_the_kernels_stack() {
    let script = r#"probe kernel.trace("sched:sched_process_exec") {
        println(kernel_string($bprm->filename), " ", $p->pid == tid(), " ", $p == task_current())
        println(@cast($p, "struct task_struct")->comm[1], " ", @defined($p->absent), " ", cmdline_str())
        println(isinstr(sprint_backtrace(), "execve"), " ", uid(), " ", pexecname())
        parent = $p->real_parent; println(task_current()->pid == tid(), " ", parent->tgid == ppid())
    }"#;
    assert_eq!(
        printed(script, "/bin/true a b"),
        "/bin/true 1 1\n114 0 /bin/true a b\n1 0 tracewright\n1 1\n"
    );
}

#[test]
fn our_tapsets_leave_a_scripts_own_names_alone() {
    let script = r#"global name = 5, text = 6 probe syscall.exit_group { argv = 7; print_syms("")
        println(name, text, argv, sprint_syms("")) }"#;
    assert_eq!(printed(script, "true"), "567\n");
}

#[test]
fn a_users_tapsets_have_macros_functions_aliases_and_globals() {
    let lab = Lab::new();
    lab.sh("mkdir library");
    lab.write("library/macros.stpm", "@define twice(x) %( 2 * @x %)");
    lab.write(
        "library/used.stp",
        "global base probe begin { base = 20 } function answer() { return @twice(base) + 2 }
         probe start = oneshot { word = \"is\" }",
    );
    lab.write("library/unused.stp", "function broken() { absent() } probe begin { println(0) }");
    let run = "tracewright run -I library -e";
    assert_eq!(
        lab.sh(&format!("{run} 'probe start {{ println(word, answer()) }}'")).stdout,
        "is42\n"
    );
    lab.fails(&format!("{run} 'probe begin {{ broken() }}'"), 125, &["library/unused.stp:1:21"]);
    lab.fails("tracewright run -I absent -e 'probe begin {}'", 125, &["cannot read", "absent"]);
}

#[test]
fn what_is_lacking_is_named_before_the_start() {
    let lab = Lab::new();
    let refused = |user: &str, probe: &str, words: &[&str]| {
        lab.fails(&format!("{user} tracewright run -e 'probe {probe}' -- touch ran"), 125, words);
    };
    refused("", "netfilter.ip.local_out { println(saddr) }", &["no tapset here defines it"]);
    refused("", "vfs.raed { }", &["vfs.read"]);
    refused("", "syscall.opnat { }", &["matches no system call", "`openat`"]);
    refused("", r#"kernel.trace("shed_switch") { }"#, &["`sched_switch`"]);
    refused("", r#"kernel.trace("sched_switch") { println($nxt) }"#, &["`$next`"]);
    refused("", r#"kernel.trace("sched_switch") { println($next->pidd) }"#, &["`pid`"]);
    refused("", "syscall.read { print_ubacktrace() }", &["no user stack"]);
    refused("", r#"syscall.read { println(register("q9")) }"#, &["no register"]);
    refused("", r#"kernel.trace("sched_switch") { println(int_arg(1)) }"#, &["numbered arguments"]);
    refused(as_user(), "syscall.read { }", &["root"]);
    assert!(!lab.path("ran").exists());
}

#[test]
fn a_command_line_is_whole_with_no_environment_and_with_bytes_that_are_not_text() {
    let lab = Lab::new();
    let run =
        "env -i bin/tracewright run -e 'probe kprocess.exec_complete { print(cmdline_str()) }'";
    let printed = |words: &str| lab.sh(&format!("{run} -- /bin/true {words}")).stdout;
    assert_eq!(printed("a b"), "/bin/true a b");
    assert_eq!(printed(r"aaaaaé $'\xff' x"), "/bin/true aaaaaé \u{fffd} x");
    assert_eq!(printed(&"x".repeat(600)).len(), 511);
}

#[test]
fn a_stranger_that_gets_the_memory_of_an_ended_child_is_not_probed() {
    let lab = Lab::new();
    lab.write(
        "forks.stp",
        r#"global n probe kprocess.create, kprocess.exit { n[execname()]++ }
           probe end { foreach (name in n) printf("%s %d\n", name, n[name]) }"#,
    );
    lab.sh("cp /bin/sh stranger");
    let _stranger = lab.start("./stranger -c 'echo started; while :; do ( (:); : ); done'");
    let forks = "i=0; while [ $i -lt 10000 ]; do (:); i=$((i + 1)); done";
    assert_eq!(
        lab.sh(&format!("tracewright run forks.stp -- sh -c '{forks}'")).stdout,
        "sh 20001\n"
    );
}
