//! What each source records of a running process.

use super::{assert_ends_well, changed_code, record, stop, with_service};
use crate::lab::{Lab, as_user, number};
use serde_json::json;

const EVERY_SOURCE: &str =
    "--cpu -e 'service:*' --count service:grind --calls service:request --locks";

#[track_caller]
fn assert_has_requests(lab: &Lab, count: u64) {
    let events = lab.report("--view events");
    for name in ["service:request", "service:mark"] {
        assert_eq!(events.row("name", name)["count"], count);
    }
    let functions = lab.report("--view flat");
    assert_eq!(
        json!([functions.row("function", "request")["calls"], functions.health["lost"]]),
        json!([count, 0])
    );
    assert!(number(&functions.row("function", "grind")["calls"]) > 0);
    assert!(number(&lab.report("--view locks").row("lock", "shared_lock")["acquired"]) >= count);
}

fn await_samples(lab: &Lab) {
    lab.until("[ $(tracewright print --function grind 2>/dev/null | grep -c sample) -ge 20 ]");
}

#[test]
fn every_source_is_exact_each_time_and_the_code_is_put_back() {
    let lab = with_service();
    let mut service = lab.start(&format!("{} ./service", as_user()));
    let denied = format!("{} ./deny", as_user());
    for (prefix, count) in [(as_user(), 300), (&denied, 200), ("", 100)] {
        service.tell("7");
        let recorder = record(&lab, prefix, service.pid(), EVERY_SOURCE);
        assert!(changed_code(service.pid()).iter().any(|path| path.ends_with("/service")));
        service.tell(&count.to_string());
        await_samples(&lab);
        stop(recorder);
        assert_has_requests(&lab, count);
        let mut stacks = lab.stacks_from("grind", "").into_iter();
        assert!(stacks.all(|(stack, end)| stack[1] == "work" && end == "complete"));
        assert_eq!(changed_code(service.pid()), [""; 0]);
        lab.sh("rm trace.twr");
    }
    assert_eq!(
        lab.sh(&format!("grep -c 'r-xp.*tracewright-agent' /proc/{}/maps", service.pid())).stdout,
        "1\n"
    );
    assert_ends_well(service);
}

#[test]
fn a_script_needs_no_root() {
    let lab = with_service();
    let mut service = lab.start(&format!("{} ./service", as_user()));
    let script = r#"global n, sum probe timer.ms(10) { if (!n++) println("on") }
        probe process.function("request") { sum += $id; if ($id == 99) { println(sum); exit() } }"#;
    let mut running =
        lab.start(&format!("{} tracewright run -e '{script}' -p {}", as_user(), service.pid()));
    lab.until(&format!("grep -q SYSV /proc/{}/maps", service.pid()));
    while !changed_code(service.pid()).iter().any(|path| path.ends_with("/service")) {}
    service.tell("100");
    assert_eq!((running.next_line(), running.finish().status), ("4950\n".into(), 0));
    assert_eq!(changed_code(service.pid()), [""; 0]);
    assert_ends_well(service);
}

#[test]
fn later_threads_children_and_plugins_are_recorded() {
    let lab = with_service();
    let service = lab.start("./service threads forks plugins");
    for prefix in ["", "./deny"] {
        let recorder =
            record(&lab, prefix, service.pid(), "--calls service:grind --calls libm.so:cbrt");
        lab.until("[ $(tracewright print 2>/dev/null | grep -c cbrt) -ge 50 ]");
        stop(recorder);
        let entries = lab.records("enter", "");
        let of_grind = || entries.iter().filter(|it| it["name"] == "grind");
        let threads: std::collections::HashSet<_> =
            of_grind().map(|it| number(&it["tid"])).collect();
        assert!(
            threads.len() > 10 && of_grind().any(|it| it["pid"] != service.pid()),
            "{prefix}: {threads:?}"
        );
        lab.sh("rm trace.twr");
    }
    assert_ends_well(service);
}

#[test]
fn a_late_librarys_locks_are_seen() {
    let lab = with_service();
    let late = "import sys; print(flush=True); input(); import sqlite3; sqlite3.connect(\":memory:\"); print(flush=True); sys.stdin.read()";
    let mut python = lab.start(&format!("/usr/bin/python3 -c '{late}'"));
    let recorder = record(&lab, "", python.pid(), "--locks");
    python.tell("");
    stop(recorder);
    let report = lab.report("");
    assert!(
        report.rows.iter().any(|row| row["module"].to_string().contains("libsqlite3")),
        "{report:#?}"
    );
    assert_eq!(python.finish().status, 0);
}

#[test]
fn a_process_in_other_namespaces_is_recorded_with_its_own_files() {
    let lab = with_service();
    // There, the program has a path at which we have another file, and only there a debug file.
    lab.sh("mkdir inside; cp /bin/true inside/service; objcopy --only-keep-debug service names; objcopy -S --add-gnu-debuglink names service");
    let inside =
        "mount -t tmpfs none inside; cp service names inside; rm names; exec inside/service";
    let mut service =
        lab.start(&format!("unshare --ipc --mount --pid --fork --mount-proc sh -c '{inside}'"));
    let pid: u32 = lab.sh(&format!("pgrep -P {}", service.pid())).stdout.trim().parse().unwrap();
    for prefix in ["", "./deny"] {
        let recorder = record(&lab, prefix, pid, EVERY_SOURCE);
        service.tell("100");
        await_samples(&lab);
        let said = stop(recorder);
        assert!(!said.contains("another pid namespace"), "{said}");
        assert_has_requests(&lab, 100);
        assert_eq!(lab.report("").health["inner_pid"], 1);
        assert!(
            lab.records("event", "").iter().all(|event| event["pid"] == pid && event["tid"] == pid)
        );
        assert!(lab.stacks_from("grind", "").iter().all(|(_, end)| end == "complete"));
        lab.sh("rm trace.twr");
    }
    let said = lab.sh(&format!("tracewright record -p {pid} --duration 10ms")).stderr;
    assert!(said.contains("which is 1 in its own pid namespace"), "{said}");
    assert_ends_well(service);
}

#[test]
fn the_real_lttng_is_named_as_out_of_reach() {
    let lab = with_service();
    let service =
        lab.start("env LD_PRELOAD=liblttng-ust.so.1 LTTNG_UST_REGISTER_TIMEOUT=0 ./service");
    lab.sh(&format!("tracewright record -p {} -e '*:*' --duration 10ms", service.pid()));
    lab.report("").assert_warns("out of reach for `-e`");
    assert_ends_well(service);
}
