//! Names, counts, arguments and results beside those of `strace -f`, on programs from Debian.

use crate::lab::{Lab, as_user};
use serde_json::Value;
use std::collections::BTreeMap;

const PROGRAMS: [&str; 20] = [
    "cat words absent",
    "ls -l tree",
    "cp -r tree work/tree",
    "find tree -name 'a*'",
    "stat -c %s words",
    "sed s/o/0/ words",
    "sort --parallel=1 words",
    "tar cf work/all.tar tree",
    "gzip -c words",
    "xz -T1 -c words",
    "sha256sum words",
    "dd if=words of=work/copy bs=3 status=none",
    "du -s tree",
    "mv absent work/moved",
    "perl -ne 'print if /t/' words",
    "/usr/bin/python3 -B -c 'import json; print(json.dumps(open(\"words\").read()))'",
    "sqlite3 work/db 'create table t(a); insert into t values (1)'",
    "openssl dgst -sha1 words",
    "readelf -h /bin/true",
    "dash -c 'cd tree; /bin/cat a; /bin/rmdir b'",
];

/// How often a heap grows depends on the seeds of hashes, and on the size of the environment, in which `_` is
/// the tracer's path.
const ALIKE: &str = "env -u _ LC_ALL=C PYTHONHASHSEED=0 PERL_HASH_SEED=0";

/// Calls whose arguments or results hold ids or seeds, which differ from run to run.
const WITH_IDS: [&str; 11] = [
    "clone",
    "clone3",
    "vfork",
    "wait4",
    "getpid",
    "getppid",
    "gettid",
    "set_tid_address",
    "rt_sigreturn",
    "times",
    "pwrite64",
];

#[derive(Debug)]
struct Call {
    arguments: Vec<String>,
    result: String,
}

/// One thread's calls by name. A signal may change the order of calls of different names.
type Calls = BTreeMap<String, Vec<Call>>;

/// Splits strace's arguments at the commas that are outside strings and brackets.
fn split(text: &str) -> Vec<String> {
    let mut parts = vec![String::new()];
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    for character in text.chars() {
        match character {
            '"' if !is_escaped => is_quoted = !is_quoted,
            '(' | '[' | '{' if !is_quoted => depth += 1,
            ')' | ']' | '}' if !is_quoted => depth -= 1,
            ',' if !is_quoted && depth == 0 => {
                parts.push(String::new());
                continue;
            }
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
        parts.last_mut().unwrap().push(character);
    }
    // These are strace's names for no bits, and for a number that has two.
    let plain =
        |part: &str| part.replace("AT_STATX_SYNC_AS_STAT|", "").replace("BTRFS_IOC_CLONE or ", "");
    parts.iter().map(|part| plain(part.trim().trim_matches('"'))).collect()
}

/// The calls in one thread's log. The agent starts once the loader has set up the first thread.
fn parse(log: &str, has_loader: bool) -> Calls {
    let mut calls = Calls::new();
    let mut is_loading = false;
    for (index, line) in log.lines().enumerate() {
        let Some((call, result)) = line.rsplit_once(" = ") else { continue };
        let (name, arguments) = call.trim_end().trim_end_matches(')').split_once('(').unwrap();
        let is_first_exec = index == 0 && name == "execve";
        if has_loader || !(is_loading || is_first_exec || name == "rt_sigreturn") {
            let words = if result.starts_with("-1 ") { 2 } else { 1 };
            let result = result.split(' ').take(words).last().unwrap().to_owned();
            let call = Call { arguments: split(arguments), result };
            calls.entry(name.to_owned()).or_default().push(call);
        }
        is_loading = (is_loading || (name == "execve" && result == "0")) && name != "rseq";
    }
    calls
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn ours(lab: &Lab) -> Vec<Calls> {
    let mut threads = BTreeMap::<u64, Calls>::new();
    for call in lab.records("syscall", "") {
        let arguments = call["args"].as_array().unwrap().iter().map(text).collect();
        let result = [&call["errno"], &call["return"]].into_iter().find(|it| !it.is_null());
        let thread = threads.entry(call["tid"].as_u64().unwrap()).or_default();
        let calls = thread.entry(text(&call["name"])).or_default();
        calls.push(Call { arguments, result: result.map_or("?".into(), text) });
    }
    threads.into_values().collect()
}

/// Whether we have made something of a value that is the same in every run.
fn is_comparable(ours: &str) -> bool {
    !ours.contains("0x") && !ours.starts_with('{') && !ours.starts_with("[{")
}

fn counts(threads: &[Calls]) -> Vec<Vec<(&String, usize)>> {
    let count = |calls| BTreeMap::iter(calls).map(|(name, calls)| (name, Vec::len(calls)));
    threads.iter().map(|calls| count(calls).collect()).collect()
}

/// How the two differ, and how many values were compared.
fn differences(ours: &[Calls], theirs: &[Calls]) -> (Vec<String>, usize) {
    if counts(ours) != counts(theirs) {
        return (vec![format!("{:?}\nstrace: {:?}", counts(ours), counts(theirs))], 0);
    }
    let (mut found, mut compared) = (Vec::new(), 0);
    let by_name = ours.iter().flatten().zip(theirs.iter().flatten());
    for ((name, ours), (_, theirs)) in by_name.filter(|it| !WITH_IDS.contains(&it.0.0.as_str())) {
        for (ours, theirs) in ours.iter().zip(theirs) {
            let arguments = ours.arguments.iter().zip(&theirs.arguments);
            let values = arguments.chain([(&ours.result, &theirs.result)]);
            let values =
                values.filter(|(ours, theirs)| is_comparable(ours) && is_comparable(theirs));
            if values.inspect(|_| compared += 1).any(|(ours, theirs)| ours != theirs) {
                found.push(format!("{name}: {ours:?}, strace: {theirs:?}"));
            }
        }
    }
    (found, compared)
}

/// The loader maps and protects the agent's files too, before the agent sees all that it does.
fn without_memory(mut threads: Vec<Calls>) -> Vec<Calls> {
    for calls in &mut threads {
        calls.retain(|name, _| !["brk", "mmap", "mprotect"].contains(&name.as_str()));
    }
    threads
}

fn compare(user: &str) {
    let lab = Lab::new();
    lab.sh("mkdir -p tree/b/c; printf 'one\\ntwo\\nthree\\n' >words; echo two >tree/a");
    let mut found = Vec::new();
    for program in PROGRAMS {
        let run = |tracer: &str| {
            lab.sh(&format!(
                "rm -rf work log.* trace.twr; mkdir -m 777 work
                 {ALIKE} {user} {tracer} {program} >/dev/null 2>&1 || true"
            ))
        };
        run("strace -ff -s 4096 -o log");
        let logs = lab.sh("ls -v log.*").stdout;
        let log = |name| std::fs::read_to_string(lab.path(name)).unwrap();
        let theirs: Vec<_> = logs.lines().map(|name| parse(&log(name), user.is_empty())).collect();
        run("tracewright record --syscalls");
        let (differences, compared) = match user {
            "" => differences(&ours(&lab), &theirs),
            _ => differences(&without_memory(ours(&lab)), &without_memory(theirs)),
        };
        assert!(compared > 15 || !differences.is_empty(), "{program}: only {compared} values");
        found.extend(differences.into_iter().take(4).map(|it| format!("{program}: {it}")));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn the_kernels_calls_are_those_of_strace() {
    compare("");
}

#[test]
fn the_agents_calls_are_those_of_strace() {
    compare(as_user());
}
