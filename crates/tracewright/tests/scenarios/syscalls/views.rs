//! Choosing calls, and what the views and exports make of them.

use super::{lab_with_awkward, recorders};
use crate::lab::{Lab, as_user, number};

#[test]
fn files_follows_dup_fork_exec_and_relative_paths() {
    let lab = lab_with_awkward();
    for record in recorders() {
        lab.sh(&format!("rm -rf sub copy; mkdir -m 777 sub; {record} --syscalls ./awkward files"));
        let report = lab.report("--view files --limit 0");
        let row = |name: &str| report.row("path", lab.path(name).to_str().unwrap());
        assert_eq!(row("sub/data")["written_bytes"], 1111, "{record}");
        assert_eq!(row("sub/data")["read_bytes"], 500, "{record}");
        assert_eq!(row("copy")["written_bytes"], 500, "{record}");
    }
}

#[test]
fn each_call_is_counted_under_its_stack() {
    let lab = lab_with_awkward();
    for record in recorders() {
        lab.sh(&format!("{record} --syscalls=read --stacks ./awkward 300"));
        let report = lab.report("--weight syscalls");
        assert_eq!(report.health["lost"], 0);
        let is_ours = |call: &serde_json::Value| call["stack"][1] == "read_often";
        let calls: Vec<_> = lab.records("syscall", "").into_iter().filter(is_ours).collect();
        assert_eq!(calls.len(), 300, "{record}");
        let time: u64 = calls.iter().map(|call| number(&call["duration"])).sum();
        assert_eq!(report.row("function", "read_often")["total_ns"], time, "{record}");
        let names = lab.report("--view syscalls");
        assert!(names.rows.len() == 1 && number(&names.row("name", "read")["count"]) >= 300);
    }
}

#[test]
fn buffers_are_kept_only_on_request() {
    let lab = Lab::new();
    lab.sh("echo top-secret-word >input");
    for record in recorders() {
        let printed = |flags: &str| {
            lab.sh(&format!("{record} --syscalls {flags} head input >/dev/null; tracewright print"))
        };
        assert!(!printed("").stdout.contains("top-"));
        assert!(printed("--buffers").stdout.contains(r#""top-secret-word\n""#));
        assert!(printed("--buffers=4").stdout.contains(r#""top-"..."#));
    }
}

#[test]
fn classes_failures_and_slow_calls_can_be_chosen() {
    let lab = Lab::new();
    for record in recorders() {
        let kept = |flags: &str| {
            lab.sh(&format!("{record} {flags} sh -c 'cd /absent || sleep 0.2'"));
            lab.records("syscall", "")
        };
        let failed = kept("--syscalls=%file --failed");
        assert!(failed.iter().all(|call| call["errno"].is_string()), "{failed:?}");
        assert!(failed.iter().any(|call| call["name"] == "chdir" && call["path"] == "/absent"));
        let slow = kept("--syscalls --min-duration 150ms");
        assert!(slow.iter().all(|call| number(&call["duration"]) >= 150_000_000), "{slow:?}");
        assert!(slow.iter().any(|call| call["name"] == "clock_nanosleep"));
        assert!(kept("--syscalls=%net").is_empty());
    }
}

#[test]
fn live_shows_a_call_that_is_still_blocked() {
    let lab = Lab::new();
    for record in recorders() {
        let mut recorder =
            lab.start(&format!("sh -c '{record} --syscalls=read --live timeout 60 cat 2>&1'"));
        let mut text = String::new();
        while !text.contains("still blocked") {
            let line = recorder.next_line();
            assert!(!line.is_empty(), "{record}: {text}");
            text += &line;
        }
        assert!(text.lines().last().unwrap().contains("read(0<pipe:"), "{text}");
        assert_eq!(recorder.finish().status, 0);
    }
}

#[test]
fn slowest_names_the_call_and_the_file_that_held_a_request_up() {
    let lab = Lab::new();
    for record in recorders() {
        lab.sh(&format!(
            "rm -f slow; mkfifo -m 666 slow; (exec >slow; sleep 0.5; echo done) &
             {record} --syscalls --calls libc.so:getdelim sed -n p slow"
        ));
        let request = &lab.report("--view slowest").rows[0];
        assert_eq!(request["syscall"], "read", "{request}");
        assert_eq!(request["path"], lab.path("slow").to_str().unwrap());
    }
}

#[test]
fn the_exports_have_each_call() {
    let lab = lab_with_awkward();
    lab.sh("tracewright record --syscalls ./awkward 25; tracewright export --format ctf -o ctf");
    let count = |command: &str| lab.sh(&format!("{command} | grep -ao /dev/zero | wc -l")).stdout;
    assert_eq!(count("babeltrace2 ctf | grep '\"read\"' | cut -d/ -f1-3").trim(), "25");
    for format in ["perfetto", "firefox"] {
        lab.sh(&format!("tracewright export --format {format} -o {format}"));
        assert_ne!(count(&format!("gzip -dcf {format}")).trim(), "0");
    }
}

#[test]
fn a_wrong_name_or_a_lack_of_rights_stops_the_program_from_starting() {
    let lab = Lab::new();
    let refused = |user: &str, flags: &str, status: i32, words: &[&str]| {
        lab.fails(&format!("{user} tracewright record {flags} touch ran"), status, words);
    };
    refused("", "--syscalls=opnat", 125, &["`opnat` matches no system call", "openat"]);
    refused("", "--syscalls=%nett", 125, &["no class", "%network"]);
    refused(as_user(), "--syscalls --engine kernel", 125, &["root"]);
    refused("", "--kernel-event sched:shed_switch", 125, &["sched:sched_switch"]);
    refused(as_user(), "--kernel-event sched:sched_switch", 125, &["need root"]);
    assert!(!lab.path("ran").exists());
}
