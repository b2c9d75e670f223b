//! Debian's programs, with every function of a library hooked.

use super::expect::{MODES, calls_by_name, record};
use crate::lab::{Lab, number};
use std::collections::BTreeMap;

#[track_caller]
fn check(lab: &Lab, library: &str, command: &str, called: &str) {
    for mode in MODES {
        let report = record(lab, &format!("{mode} {library}"), command);
        let functions = &report.health["functions"];
        let (matched, hooked) = (number(&functions["matched"]), number(&functions["hooked"]));
        assert!(matched > 300 && 100 * hooked >= 98 * matched, "{functions:#}");
        assert!(calls_by_name(&report).contains_key(called), "{mode}");
    }
}

const QUERY: &str =
    "'create table t as select value v, hex(value * value) h from generate_series(1, 2000);
    create index i on t(h); select count(*), max(h), avg(v) from t a join t b using (h, v)'";

#[test]
fn sqlite() {
    check(&Lab::new(), "libsqlite3.so", &format!("sqlite3 :memory: {QUERY}"), "sqlite3_step");
}

#[test]
fn xz_with_two_threads() {
    let lab = Lab::new();
    lab.sh("seq 150000 >numbers");
    check(
        &lab,
        "liblzma.so",
        "sh -c 'xz -T2 -1 --block-size=200K <numbers | sha256sum'",
        "lzma_code",
    );
}

#[test]
fn curl() {
    let lab = Lab::new();
    lab.sh("seq 50000 >numbers");
    check(&lab, "libcurl.so", "curl -s file://$PWD/numbers", "curl_easy_setopt");
}

#[test]
fn python_with_all_of_libc() {
    let lab = Lab::new();
    let script = "import ctypes, json, subprocess, threading
thread = threading.Thread(target=print, args=[json.dumps(sorted(map(str, range(999))))])
thread.start(); thread.join()
print(subprocess.check_output(['echo', 'child']), ctypes.CDLL(None).abs(-3))";
    lab.write("work.py", script);
    check(&lab, "libc.so", "/usr/bin/python3 work.py", "malloc");
}

/// Callgrind names the exported functions. It counts a jump to another function as a call, as we do.
#[test]
fn counts_agree_with_callgrind() {
    let (lab, command) = (Lab::new(), format!("sqlite3 :memory: {QUERY}"));
    let ours = calls_by_name(&record(&lab, "--count libsqlite3.so", &command));
    lab.sh(&format!(
        "valgrind -q --tool=callgrind --compress-strings=no --separate-recs=1 --callgrind-out-file=theirs {command}"
    ));
    let exported = lab
        .sh("nm -D --defined-only --format=just-symbols /usr/lib/*-linux-gnu/libsqlite3.so.0")
        .stdout;
    let mut theirs = BTreeMap::<_, u64>::from_iter(exported.lines().map(|name| (name, 0)));
    let profile = std::fs::read_to_string(lab.path("theirs")).unwrap();
    for (callee, calls) in profile.lines().zip(profile.lines().skip(1)) {
        if let Some((callee, calls)) = callee.strip_prefix("cfn=").zip(calls.strip_prefix("calls="))
        {
            let calls: u64 = calls.split(' ').next().unwrap().parse().unwrap();
            theirs.entry(callee).and_modify(|sum| *sum += calls);
        }
    }
    assert!(theirs.values().filter(|&&calls| calls > 0).count() > 300);
    theirs.retain(|&name, calls| ours.get(name).copied().unwrap_or(0) != *calls);
    assert_eq!(
        theirs,
        BTreeMap::new(),
        "{:?}",
        theirs.keys().map(|&name| ours.get(name)).collect::<Vec<_>>()
    );
}
