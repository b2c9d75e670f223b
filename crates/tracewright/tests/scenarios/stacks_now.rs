//! `tracewright stacks`, and the stacks of sleeps that began before `-p`.

use crate::lab::{Lab, Running, number, strings};
use serde_json::Value;

/// Starts `stuck.c`, and waits until all but one of its threads sleep, two of them deadlocked.
fn start_stuck(flags: &str, idle_threads: u32) -> (Lab, Running) {
    let lab = Lab::new();
    lab.sh(&format!("gcc {flags} -g -pthread $PROGRAMS/cpu/stuck.c -o stuck"));
    let running = lab.start(&format!("./stuck {idle_threads}"));
    let pid = running.pid();
    lab.until(&format!(
        "[ $(grep -l '^State:.R' /proc/{pid}/task/*/status | wc -l) = 1 ] &&
         tracewright stacks {pid} 2>&1 | grep -c deadlock"
    ));
    (lab, running)
}

fn threads(lab: &Lab, pid: u32) -> Vec<Value> {
    let lines = lab.sh(&format!("tracewright stacks {pid} --json")).stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn named<'a>(threads: &'a [Value], comm: &str) -> &'a Value {
    threads.iter().find(|it| it["comm"] == comm).unwrap()
}

fn switches(lab: &Lab, pid: u32) -> String {
    lab.sh(&format!("grep -h ctxt $(grep -L '^Name:.spin' /proc/{pid}/task/*/status)")).stdout
}

#[test]
fn each_thread_has_its_stack_its_call_and_its_lock_and_sleepers_are_not_woken() {
    let (lab, running) = start_stuck("-O2", 8);
    let pid = running.pid();
    let before = switches(&lab, pid);
    let all = threads(&lab, pid);
    if cfg!(target_arch = "x86_64") {
        assert_eq!(switches(&lab, pid), before);
    }
    assert!(all.len() == 13 && all.iter().all(|it| it["stack_end"] == "complete"), "{all:#?}");
    let [east, west, spin] = ["east", "west", "spin"].map(|comm| named(&all, comm));
    assert!(east["lock"] == "right" && east["holder_tid"] == west["tid"], "{east}");
    assert!(
        strings(&west["stack"]).array_windows().any(|pair| *pair == ["cross", "west"]),
        "{west}"
    );
    assert!(spin["state"] == "running" && spin["stack"][0] == "spin", "{spin}");
    assert!(
        named(&all, "stuck")["state"] == "sleeping" && named(&all, "stuck")["syscall"] == "read"
    );

    let shown = lab.sh(&format!("tracewright stacks {pid}"));
    assert!(
        shown.stdout.contains("8 threads: ") && shown.stdout.contains("and 2 more"),
        "{shown:?}"
    );
    assert!(
        shown.stdout.contains(&format!("on `left`, held by thread {}", east["tid"])),
        "{shown:?}"
    );
    assert_eq!(shown.stderr.matches("deadlock").count(), 1, "{shown:?}");
    assert_eq!(running.finish().stdout, "0 failures\n");
    lab.fails(&format!("tracewright stacks {pid}"), 1, &["there is no process"]);
}

/// Without optimisation, the frames are found from a register that only a stop gives.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_thread_that_has_to_be_stopped_goes_on_waiting_and_its_first_sleep_has_a_stack() {
    let (lab, running) = start_stuck("-O0", 0);
    let pid = running.pid();
    let all = threads(&lab, pid);
    assert!(all.iter().all(|it| it["stack_end"] == "complete"), "{all:#?}");
    assert_eq!(named(&all, "listener")["syscall"], "epoll_wait");

    lab.sh(&format!("tracewright record --off-cpu -p {pid} --duration 100ms"));
    let sleeps = lab.records("sleep", "--comm listener");
    let is_whole = |it: &Value| {
        strings(&it["stack"]).contains(&"listen_for_nothing".into())
            && it["stack_end"] == "complete"
    };
    assert!(!sleeps.is_empty() && sleeps.iter().all(is_whole), "{sleeps:#?}");
    assert_eq!(running.finish().stdout, "0 failures\n");
}

mod long_tier {
    use super::*;

    #[test]
    fn a_write_that_is_partly_done_is_not_cut_short() {
        let lab = Lab::new();
        lab.write(
            "flood.c",
            r#"#include <stdio.h>
            #include <unistd.h>
            char zeros[1 << 20];
            int main(void) { fprintf(stderr, "%zd", write(1, zeros, sizeof zeros)); }"#,
        );
        let written = lab.sh("gcc -O0 flood.c -o flood; mkfifo pipe
            ./flood >pipe & exec 3<pipe
            until tracewright stacks $! 2>warning | grep 'sleeping in write'; do sleep 0.01; done
            grep 'cut short' warning; cat <&3 >/dev/null; wait");
        assert_eq!(written.stderr, "1048576");
    }

    /// Every name that gdb finds in a sleeping thread is in our stack, at the same depth among the
    /// frames that are not inlined. gdb keeps libc's internal aliases, so only the program's are compared.
    #[track_caller]
    fn assert_agrees_with_gdb(lab: &Lab, pid: u32, known: &[&str]) {
        let script = "python [print('@', thread.ptid[1], *frames) for thread in gdb.selected_inferior().threads() \
            for frames in [thread.switch() or [it.name() for it in __import__('itertools').takewhile(bool, \
            __import__('itertools').accumulate(range(200), lambda it, _: it and it.older(), initial=gdb.newest_frame())) \
            if it.name() and not gdb.solib_name(it.pc())]]]";
        lab.write("script.gdb", script);
        let ours = threads(lab, pid);
        let shown = lab.sh(&format!("gdb -q -batch -p {pid} -x script.gdb")).stdout;
        let theirs: Vec<Vec<_>> = shown
            .lines()
            .filter_map(|line| Some(line.strip_prefix("@ ")?.split(' ').collect()))
            .collect();
        assert_eq!(theirs.len(), ours.len(), "{shown}");
        for thread in &ours {
            let gdbs = theirs.iter().find(|words| words[0] == number(&thread["tid"]).to_string());
            let gdbs = &gdbs.unwrap()[1..];
            let mut stack = strings(&thread["stack"]);
            stack.retain(|name| gdbs.contains(&name.as_str()));
            assert!(stack == gdbs && thread["stack_end"] == "complete", "{thread}\n{shown}");
        }
        assert!(known.iter().all(|name| theirs.iter().flatten().any(|it| it == name)), "{shown}");
    }

    #[test]
    fn a_deadlocked_program_agrees_with_gdb() {
        let (lab, running) = start_stuck("-O2", 3);
        assert_agrees_with_gdb(&lab, running.pid(), &["cross", "east", "spin", "idle", "main"]);
    }

    #[test]
    fn redis_agrees_with_gdb() {
        let lab = Lab::new();
        let server = lab.start("redis-server --port 0 --unixsocket socket --save '' --hz 1");
        let pid = server.pid();
        // While it is stopped, both tools see the same moment.
        lab.until("redis-cli -s socket ping");
        lab.sh(&format!("kill -STOP {pid}"));
        assert_agrees_with_gdb(&lab, pid, &["aeMain", "bioProcessBackgroundJobs"]);
        assert_eq!(lab.sh(&format!("kill -CONT {pid}; redis-cli -s socket ping")).stdout, "PONG\n");
    }

    #[test]
    fn postgresql_agrees_with_gdb() {
        let lab = Lab::new();
        let user = crate::lab::as_user();
        let folder = lab.sh("ls -d /usr/lib/postgresql/*/bin | tail -1").stdout.trim().to_owned();
        lab.sh(&format!("{user} {folder}/initdb -D data --auth trust --no-sync --locale C"));
        let server = lab.start(&format!("{user} {folder}/postgres -D data -h '' -k $PWD -F 2>&1"));
        lab.until(&format!("{folder}/pg_isready -q -h $PWD"));
        let checkpointer = lab.sh(&format!("pgrep -P {} -f checkpointer", server.pid())).stdout;
        assert_agrees_with_gdb(
            &lab,
            checkpointer.trim().parse().unwrap(),
            &["CheckpointerMain", "WaitLatch"],
        );
        assert_agrees_with_gdb(&lab, server.pid(), &["PostmasterMain"]);
        lab.sh(&format!("{user} {folder}/pg_ctl -D data stop"));
    }
}
