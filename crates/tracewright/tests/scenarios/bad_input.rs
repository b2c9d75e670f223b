//! Files that are not what they should be.

use crate::lab::{Lab, number};

#[test]
fn a_file_of_another_kind_is_named() {
    let lab = Lab::new();
    lab.sh("touch empty; echo 'some notes' >notes; mkdir folder");
    for (file, cause) in [
        ("", "trace.twr: No such file"),
        ("empty", "empty: it is empty"),
        ("notes", "notes: it is neither a recording"),
        ("folder", "folder: it is a folder with no CTF trace"),
        ("bin/tracewright", "bin/tracewright: it is an ELF file"),
    ] {
        lab.fails(&format!("tracewright report {file}"), 1, &[cause]);
    }
}

#[test]
fn a_cut_or_damaged_recording_gives_what_came_before_with_names() {
    let lab = Lab::with("shares");
    lab.sh("tracewright record ./shares");
    let (whole, all) = (std::fs::read(lab.path("trace.twr")).unwrap(), lab.records("sample", ""));
    let mut previous = 0;
    for size in (12..whole.len()).step_by(whole.len() / 20) {
        lab.write("cut", &whole[..size]);
        let report = lab.report("cut");
        report.assert_warns("cut short");
        let samples = number(&report.health["samples"]);
        assert!(samples >= previous && report.health["ended_cleanly"] == false);
        assert!(samples < 50 || report.rows[0]["function"] == "heavy", "{report:?}");
        previous = samples;

        let mut damaged = whole.clone();
        damaged[size] ^= 0x10;
        lab.write("damaged", damaged);
        let report = lab.report("damaged");
        report.assert_warns("damaged at byte");
        assert!(number(&report.health["samples"]) >= samples);
    }
    assert!(previous as usize > all.len() / 2);
}

#[test]
fn looping_unwind_rules_name_their_file() {
    let lab = Lab::new();
    lab.sh("gcc $PROGRAMS/cpu/looping.S -o looping; tracewright record ./looping");
    assert_eq!(lab.stacks_from("main", "")[0].1, "a damaged unwind table");
    lab.report("").assert_warns("/looping: damaged unwind table: ");
}

#[test]
fn a_corrupt_elf_file_that_still_runs_is_named() {
    let lab = Lab::with("stacks");
    let mut program = std::fs::read(lab.path("stacks")).unwrap();
    const SECTION_HEADERS_OFFSET: std::ops::Range<usize> = 0x28..0x30;
    program[SECTION_HEADERS_OFFSET].fill(0x7f);
    lab.write("stacks", program);
    lab.sh("tracewright record ./stacks frames 1");
    let report = lab.report("");
    assert_eq!(report.rows[0]["module"], "stacks");
    report.assert_warns("/stacks: ");
}
