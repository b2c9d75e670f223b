//! Programs that were running already.

use super::{total, with};
use crate::attach::{changed_code, record, stop};
use crate::lab::{Lab, as_user};

/// Attaches to the server, and sends it `requests` at a time while `goes_on`.
pub fn assert_finds_the_leak(requests: u64, mut goes_on: impl FnMut(&Lab) -> bool) {
    let lab = with("server");
    let mut server = lab.start(&format!("{} ./server", as_user()));
    let recorder = record(&lab, as_user(), server.pid(), "--heap");
    let mut leaked = 0;
    while goes_on(&lab) {
        server.tell(&requests.to_string());
        leaked += 400 * requests;
    }
    stop(recorder);
    let report = lab.report("--weight live");
    assert!(
        report.rows[0]["function"] == "remember_failure"
            && report.health["heap"]["interval"] == 512 << 10,
        "{report:#?}"
    );
    assert!(
        total(&report, "remember_failure", "live").abs_diff(leaked) < leaked / 3,
        "{leaked}: {report:#?}"
    );
    assert_eq!(report.health["heap"]["uncertain"], false);
    assert_eq!(changed_code(server.pid()), [""; 0]);
    assert!(server.tell("10") == "done\n" && server.finish().status == 0);
}

#[test]
fn a_leak_is_the_top_row() {
    let mut turns = 0..4;
    assert_finds_the_leak(100_000, |_| turns.next().is_some());
}

#[test]
fn each_file_of_a_long_recording_has_the_blocks_of_those_before() {
    let lab = with("server");
    let mut server = lab.start("./server");
    // A fast machine makes the first burst before the recorder has taught the agent any stack.
    let recorder = record(&lab, "", server.pid(), "--heap-every 1 --rotate 200ms --on-full wait");
    for _ in 0..2 {
        server.tell("5000");
        let files = lab.sh("ls | grep -c twr").stdout;
        lab.until(&format!("[ $(ls | grep -c twr) -gt $(({} + 1)) ]", files.trim()));
    }
    stop(recorder);
    let last = lab.report("");
    let figures = |key| {
        ["remember_failure", "renew_session", "parse"].map(|function| total(&last, function, key))
    };
    assert_eq!([figures("live"), figures("allocations")], [[4_000_000, 4096 * 39, 0], [0; 3]]);
    let files = lab.sh("ls *.twr").stdout;
    assert_eq!(
        files.lines().map(|file| total(&lab.report(file), "parse", "allocations")).sum::<u64>(),
        200_000
    );
}
