//! Calls that are interrupted, never return, or have arguments that are hard to read.

use super::{lab_with_awkward, recorders};
use crate::lab::Lab;
use serde_json::{Value, json};

fn calls(lab: &Lab, name: &str) -> Vec<Value> {
    lab.records("syscall", "").into_iter().filter(|call| call["name"] == name).collect()
}

/// The result and the error of each `read` that asked for `size` bytes.
fn reads_of(lab: &Lab, size: u64) -> Vec<Value> {
    let reads = calls(lab, "read").into_iter().filter(|call| call["args"][2] == size);
    reads.map(|call| json!([call["return"], call["errno"]])).collect()
}

#[test]
fn an_interrupted_call_has_the_result_that_the_program_saw() {
    let lab = lab_with_awkward();
    for record in recorders() {
        lab.sh(&format!("{record} --syscalls ./awkward signals"));
        assert_eq!(reads_of(&lab, 101), [json!([1, null])], "{record}");
        assert_eq!(reads_of(&lab, 102), [json!([-4, "EINTR"])], "{record}");
        assert_eq!(reads_of(&lab, 103).len(), 1, "{record}");
        assert_eq!(calls(&lab, "write").len(), 2, "{record}");
    }
}

#[test]
fn calls_that_return_twice_or_never_are_counted_once() {
    let lab = lab_with_awkward();
    for record in recorders() {
        lab.sh(&format!("{record} --syscalls ./awkward endings"));
        assert_eq!(reads_of(&lab, 104).len(), 1, "{record}");
        assert_eq!(reads_of(&lab, 105), [json!([null, null])], "{record}");
        let exec = calls(&lab, "execve").pop().unwrap();
        assert_eq!(exec["args"][0], "/bin/true", "{record}");
        assert_eq!(exec["args"][1], r#"["true", "from a thread"]"#, "{record}");
        assert_eq!(exec["return"], 0, "{record}");
        let exits = calls(&lab, "exit_group");
        let statuses: Vec<_> = exits.iter().map(|call| &call["args"][0]).collect();
        assert_eq!(statuses, [7, 0], "{record}");
    }
}

#[test]
fn arguments_read_as_under_strace_and_a_bad_pointer_is_its_address() {
    let lab = lab_with_awkward();
    for record in recorders() {
        lab.sh(&format!("rm -f name; {record} --syscalls ./awkward arguments"));
        let text = lab.sh("tracewright print").stdout;
        for expected in [
            r#"openat(AT_FDCWD, "/at-end", O_RDONLY|O_NOFOLLOW"#,
            "chdir(0x1234) = -1 EFAULT (Bad address)",
            &format!("chdir(\"{}\") = -1 ENAMETOOLONG", "n".repeat(4095)),
            "syscall_0x3e7(0x1, 0x2, 0x3, ",
            "getppid() = ",
            r#"("/untouched""#,
            r#"{sa_family=AF_INET, sin_port=htons(0), sin_addr=inet_addr("127.0.0.1")}, 16) = 0"#,
            "/name>) = -1 EROFS",
        ] {
            // Some architectures remove a folder by `unlinkat`.
            let text = text.replace("unlinkat(AT_FDCWD, ", "(");
            assert!(text.contains(expected), "{record}: no {expected} in {text}");
        }
    }
}

#[test]
fn attaching_and_leaving_do_not_interrupt_a_wait() {
    let lab = lab_with_awkward();
    for engine in ["kernel", "agent"] {
        let mut program = lab.start("./awkward wait");
        let pid = program.pid();
        lab.until(&format!("grep -q poll /proc/{pid}/wchan"));
        let record = format!("tracewright record --engine {engine} --syscalls -o {engine}.twr");
        let recorder = lab.start(&format!("sh -c 'echo; exec {record} -p {pid}'"));
        lab.until(&format!(
            "echo >/proc/{pid}/fd/0; sleep 0.1; tracewright print {engine}.twr | grep 'write(1'"
        ));
        lab.sh(&format!("kill -INT {}", recorder.pid()));
        assert_eq!(recorder.finish().status, 0);
        assert_eq!(program.tell("still there?"), "heard\n");
        assert_eq!(program.finish().status, 0);
        let calls = lab.records("syscall", &format!("{engine}.twr"));
        assert!(calls.iter().all(|call| call["errno"] != "EINTR"), "{calls:?}");
        if engine == "kernel" {
            assert_eq!(calls[0]["name"], "epoll_pwait");
            assert!(calls[0]["duration"].is_null(), "{calls:?}");
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_32_bit_child_has_its_own_numbers_and_a_static_one_is_seen_or_named() {
    let lab = Lab::new();
    lab.sh("gcc -O2 -m32 -pthread -I/usr/include/x86_64-linux-gnu $PROGRAMS/syscalls/awkward.c -o narrow
            gcc -O2 -static -pthread $PROGRAMS/syscalls/awkward.c -o whole");
    let [kernel, agent] = recorders().try_into().unwrap();
    let command = "--syscalls sh -c './narrow 30; ./whole 12'";
    lab.sh(&format!("{kernel} {command}"));
    assert_eq!(reads_of(&lab, 1).len(), 42);
    lab.sh(&format!("{agent} {command}"));
    lab.report("").assert_warns("whole");
    lab.report("").assert_warns("narrow");
}
