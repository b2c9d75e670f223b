//! Files that perf wrote, against what perf itself reads in them.

use crate::lab::{Lab, assert_about_ms, number};
use serde_json::Value;
use std::collections::BTreeMap;

const RECORD: &str = "perf record -q -e cpu-clock -F 999 -o perf.data";

#[test]
fn a_compressed_pipe_holds_as_many_samples_as_perf_sees() {
    check_sample_counts(&["-z -o - ./shares >data"]);
}

fn check_sample_counts(outputs: &[&str]) {
    let lab = Lab::with("shares");
    for how in outputs {
        lab.sh(&format!("rm -f data; {RECORD} --call-graph dwarf {how}"));
        let perfs = lab.sh("perf script -i data -G -F tid | wc -l").stdout;
        let report = lab.report("data");
        assert_eq!(format!("{}\n", report.health["samples"]), perfs, "{how}");
        assert_eq!(report.health["ended_cleanly"], true, "{how}");
        assert_about_ms(&report.row("function", "light")["self_ns"], 100);
        assert!(lab.stacks_from("in_child", "data").iter().all(|(_, end)| end == "complete"));
    }
    let piped = lab.sh("cat data | tracewright report --json -").stdout;
    assert_eq!(
        piped,
        lab.sh("tracewright import data -o x.twr; rm shares; tracewright report --json x.twr")
            .stdout
    );
}

#[test]
fn frame_pointer_stacks_are_labelled() {
    let lab = Lab::new();
    lab.sh(&format!("gcc -O1 -fno-omit-frame-pointer $PROGRAMS/cpu/stacks.c -o stacks; {RECORD} -g ./stacks frames 2"));
    let (stack, end) = &lab.stacks_from("leaf", "perf.data")[0];
    assert_eq!(stack[..4], ["leaf", "recurse", "recurse", "main"]);
    assert_eq!(end, "the frame pointer chain ended");
    lab.report("perf.data").assert_warns("have guessed frames");
}

#[test]
fn a_running_process_and_a_second_event() {
    let lab = Lab::with("service");
    let service = lab.start("./service");
    let pid = service.pid();
    lab.sh(&format!(
        "{RECORD} -e task-clock --call-graph dwarf -p {pid} $PROGRAMS/await_cpu.sh {pid} 300"
    ));
    service.finish();
    assert_eq!(lab.stacks_from("serve", "perf.data --comm server")[0].1, "complete");
    assert!(
        number(&lab.report("perf.data --weight task-clock").row("function", "serve")["self_ns"])
            > 0
    );
}

#[test]
fn a_rebuilt_binary_is_not_mistaken_for_the_one_that_ran() {
    let lab = Lab::with("stacks");
    lab.sh(&format!(
        "{RECORD} --call-graph dwarf ./stacks frames 1; gcc -O1 $PROGRAMS/cpu/stacks.c -o stacks"
    ));
    // perf kept a copy.
    assert_eq!(lab.stacks_from("leaf", "perf.data")[0].1, "complete");
    lab.sh("rm -r .debug");
    lab.report("perf.data").assert_warns("stacks: another build has taken its place");
}

/// How many samples perf finds of each event, and the sum of their periods.
fn perfs_sums(lab: &Lab, file: &str) -> BTreeMap<String, (u64, u64)> {
    let mut sums = BTreeMap::<_, (u64, u64)>::new();
    for line in lab.sh(&format!("perf script -i {file} -G -F event,period")).stdout.lines() {
        let (period, event) = line.trim().split_once(' ').unwrap();
        let sum = sums.entry(event.trim().trim_end_matches(':').into()).or_default();
        *sum = (sum.0 + 1, sum.1 + period.parse::<u64>().unwrap());
    }
    sums
}

fn check_counters(how: &str) {
    let lab = Lab::with("faults");
    lab.sh(&format!("perf record -q -N {how}"));
    let mut sums = BTreeMap::<String, (u64, u64)>::new();
    for sample in lab.records("sample", "data") {
        let sum = sums.entry(sample["event"].as_str().unwrap().into()).or_default();
        *sum = (sum.0 + 1, sum.1 + number(&sample["weight"]));
    }
    assert!(sums.len() == 2 && sums == perfs_sums(&lab, "data"), "{how}: {sums:?}");
    lab.report("data").row("function", "many");
}

#[test]
fn counters_in_a_folder_of_threads_agree_with_perf() {
    check_counters("--threads -e faults:u,cs -c 3 -o data ./faults");
}

/// perf shows each frame's file offset, less one for a return address.
#[test]
fn stacks_agree_with_perf_script_frame_by_frame() {
    let lab = Lab::new();
    lab.write("work.py", "import json\nfor i in range(150000): json.loads(json.dumps({'a': [i]}))");
    lab.sh(
        "perf record -q -o perf.data -e cpu-clock:u -F 999 --call-graph dwarf,32768 /usr/bin/python3 work.py",
    );
    let script = lab.sh("perf script -i perf.data --no-inline -F ip,dso --max-stack 9999").stdout;
    let perfs = script.split("\n\n").filter(|sample| !sample.trim().is_empty());
    let ours = lab.records("sample", "--frames perf.data");
    assert!(ours.len() > 200 && perfs.clone().count() == ours.len());

    let mut equal = 0;
    for (perfs, ours) in perfs.zip(&ours) {
        let frames =
            ours["frames"].as_array().unwrap().iter().filter(|frame| frame["inlined"] == false);
        let ours: Vec<_> =
            frames.enumerate().map(|(depth, frame)| place(frame, depth > 0)).collect();
        let perfs = perfs.trim().lines().map(|line| line.trim().split_once(" (").unwrap());
        let perfs: Vec<_> = perfs
            .filter(|(_, module)| *module != "[unknown])")
            .map(|(address, module)| {
                (
                    module.rsplit('/').next().unwrap().trim_end_matches(')').to_owned(),
                    page_offset(address),
                )
            })
            .collect();
        // perf's unwinder gives up in places where ours goes on.
        assert!(ours.starts_with(&perfs), "perf: {perfs:x?}\nours: {ours:x?}");
        equal += usize::from(ours == perfs);
    }
    assert!(equal * 100 >= ours.len() * 95, "only {equal} of {} are equal", ours.len());
}

/// An ELF address and its file offset agree below the page size.
fn page_offset(hex: &str) -> u64 {
    u64::from_str_radix(hex.trim_start_matches("0x"), 16).unwrap() % 4096
}

fn place(frame: &Value, is_return_address: bool) -> (String, u64) {
    let offset = page_offset(frame["address"].as_str().unwrap());
    (
        frame["module"].as_str().unwrap().to_owned(),
        (offset + 4096 - u64::from(is_return_address)) % 4096,
    )
}

mod long_tier {
    use super::*;

    #[test]
    fn cut_files_give_what_came_before_and_damaged_ones_never_panic() {
        let lab = Lab::with("shares");
        lab.sh(&format!("{RECORD} --call-graph dwarf,1024 ./shares"));
        let whole = std::fs::read(lab.path("perf.data")).unwrap();
        lab.write("cut", &whole[..whole.len() / 2]);
        let report = lab.report("cut");
        report.assert_warns("the perf.data is cut short");
        assert_eq!(report.health["ended_cleanly"], false);
        assert!(number(&report.row("function", "heavy")["samples"]) > 100);

        let mut random = 0x9e37_79b9_7f4a_7c15_u64;
        for round in 0..18 {
            let mut damaged = whole[..40_000].to_vec();
            for _ in 0..4 {
                random = random.wrapping_mul(6364136223846793005).wrapping_add(1);
                damaged[8 + (random >> 33) as usize % [400, 8000, 39_000][round % 3]] =
                    (random >> 24) as u8;
            }
            lab.write("damaged", damaged);
            let finished = lab.try_sh("tracewright report damaged");
            assert!(
                finished.status <= 1
                    && finished.stderr.contains(["warning: ", "damaged"][finished.status as usize]),
                "{finished:?}"
            );
        }
    }

    #[test]
    fn counters_in_groups_pipes_and_compressed_folders_agree_with_perf() {
        check_counters("-e '{faults,cs}:S' -c 50 --no-inherit -o data ./faults");
        check_counters("-e faults,cs -F 5000 -o - ./faults >data");
        check_counters("--threads -z -e faults,cs -c 1 -g -o data ./faults 9");
    }

    #[test]
    fn tracepoints_have_their_fields_and_stacks_also_from_a_pipe() {
        let lab = Lab::new();
        let events = "-e sched:sched_process_exec -e syscalls:sys_enter_write --call-graph dwarf";
        let program = "/bin/dd if=/dev/zero of=/dev/null bs=77 count=30 status=none";
        // perf mounts tracefs, and would leave it so.
        lab.sh(&format!("unshare -m sh -ec 'perf record -q {events} -o file {program}; perf record -q {events} -o - {program} >pipe'"));
        for file in ["file", "pipe"] {
            let events = lab.records("event", file);
            let (exec, writes) = events.split_first().unwrap();
            assert!(
                exec["name"] == "sched:sched_process_exec"
                    && exec["fields"]["filename"] == "/bin/dd",
                "{exec}"
            );
            assert_eq!(exec["fields"]["pid"], exec["pid"]);
            assert!(
                writes.len() == 30 && writes.iter().all(|it| it["stack_end"] == "complete"),
                "{writes:?}"
            );
            assert_eq!(writes[0]["fields"]["count"], 77);
        }
    }

    #[test]
    fn a_folder_that_lacks_a_file_is_refused_and_a_cut_one_gives_the_rest() {
        let lab = Lab::with("faults");
        lab.sh("perf record -q --threads -e faults -c 1 -o data ./faults; truncate -s -3 $(ls -S data/data.* | head -1)");
        lab.report("data").assert_warns("is cut short");
        lab.fails(
            "mv data/data.1 data/data.7; tracewright report data",
            1,
            &["`data.1` is missing"],
        );
    }

    #[test]
    fn files_and_plain_pipes_hold_as_many_samples_as_perf_sees() {
        super::check_sample_counts(&[
            "-o data ./shares",
            "-z -o data ./shares",
            "-o - ./shares >data",
        ]);
    }
}
