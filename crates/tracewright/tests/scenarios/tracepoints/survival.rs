//! Each side outlasts the other's stalls, death and mischief, and every event is accounted for.

use super::expect::{Trace, build_life};
use crate::lab::{Lab, Running, as_user, number};
use std::collections::BTreeMap;
use std::time::Duration;

/// `flood.c`, recorded through a pool that holds fewer than 3,000 of its events.
struct Flood {
    recorder: Running,
    program: String,
    lab: Lab,
}

impl Flood {
    fn start(prefix: &str, on_full: &str, command: &str) -> Self {
        let lab = build_life("flood");
        lab.sh("mkfifo gate; gcc $PROGRAMS/deny_perf.c -o deny");
        let mut recorder = lab.start(&format!(
            "{prefix} tracewright record -e 'life:*' --buffer 64K --on-full {on_full} -- {command} <>gate"
        ));
        Self { program: recorder.next_line(), recorder, lab }
    }

    fn signal_recorder(&self, signal: &str) {
        self.lab.sh(&format!("kill -{signal} {}", self.recorder.pid()));
    }

    fn stop_recorder(&self) {
        self.signal_recorder("STOP");
        let pid = self.recorder.pid();
        self.lab.until(&format!("[[ -z $(grep -L '^State:.T' /proc/{pid}/task/*/status) ]]"));
    }

    fn begin_round(&mut self) {
        self.lab.sh("echo 1<>gate");
        assert_eq!(self.recorder.next_line(), "begun\n");
    }

    fn run_round(&mut self) {
        self.begin_round();
        assert_eq!(self.recorder.next_line(), "ended\n");
    }

    /// Leaves the program with a full pool for longer than any brief wait of the agent's.
    fn stall_round(&mut self) {
        self.stop_recorder();
        self.begin_round();
        std::thread::sleep(Duration::from_millis(800));
    }

    fn await_events(&self, count: u64) {
        self.lab.until(&format!("(( $(tracewright print | grep -c life:flood) >= {count} ))"));
    }

    #[track_caller]
    fn finish(self, status: i32, last_output: &str) -> Trace {
        let finished = self.recorder.finish();
        assert_eq!((finished.status, &*finished.stdout), (status, last_output), "{finished:?}");
        assert!(!finished.stderr.contains("LD_PRELOAD"), "{finished:?}");
        Trace::read(&self.lab, "flood")
    }
}

/// Each thread's events and gaps, in time order, have to count up without a hole. Gives how far
/// each thread got.
#[track_caller]
fn accounted_for(trace: &Trace) -> Vec<u64> {
    let mut next_by_thread = BTreeMap::new();
    for record in trace.records.iter().filter(|it| it["kind"] == "event" || it["kind"] == "lost") {
        let next = next_by_thread.entry(number(&record["tid"])).or_insert(0);
        if record["kind"] == "event" {
            assert_eq!(record["fields"]["n"], *next, "{record}");
            *next += 1;
        } else {
            assert_eq!(record["source"], "events");
            *next += number(&record["count"]);
        }
    }
    assert!(trace.records.is_sorted_by_key(|record| number(&record["time"])));
    next_by_thread.into_values().collect()
}

#[test]
fn waiting_for_a_stopped_recorder_loses_nothing() {
    for prefix in ["", &format!("{} ./deny", as_user())] {
        let mut flood = Flood::start(prefix, "wait", "./flood 3 1 5000");
        flood.stall_round();
        flood.signal_recorder("CONT");
        let trace = flood.finish(0, "ended\n").behind(prefix);
        trace.assert_exactly("life:flood 15000");
        assert_eq!(accounted_for(&trace), [5000; 3]);
    }
}

#[test]
fn dropped_events_are_counted_for_each_thread_and_placed_in_time() {
    for prefix in ["", &format!("{} ./deny", as_user())] {
        let mut flood = Flood::start(prefix, "drop", "./flood 3 3 5000");
        for _ in 0..3 {
            let before = flood.lab.records("event", "").len() as u64;
            flood.stop_recorder();
            flood.run_round();
            flood.signal_recorder("CONT");
            flood.await_events(before + 1);
        }
        let trace = flood.finish(0, "");
        assert_eq!(accounted_for(&trace), [15_000; 3]);
        let (recorded, lost) = (number(&trace.health["events"]), number(&trace.health["lost"]));
        assert!(recorded + lost == 45_000 && lost > 36_000, "{:#}", trace.health);
    }
}

#[test]
fn a_sandbox_that_kills_is_survived_with_new_threads_and_a_full_pool() {
    for (sandbox, threads) in [("prctl", 3), ("syscall", 3), ("strict", 1)] {
        let mut flood = Flood::start("", "wait", &format!("./flood {threads} 1 5000 {sandbox}"));
        flood.stall_round();
        flood.signal_recorder("CONT");
        let trace = flood.finish(0, "ended\n");
        trace.assert_exactly(&format!("life:flood {}", threads * 5000));
        assert_eq!(accounted_for(&trace), vec![5000; threads], "{sandbox}");
    }
}

#[test]
fn killing_the_program_loses_no_event_that_the_recorder_had_yet_to_read() {
    let mut flood = Flood::start("", "wait", "./flood 3 2 300");
    flood.stop_recorder();
    flood.run_round();
    flood.lab.sh(&format!("kill -KILL {}", flood.program));
    flood.signal_recorder("CONT");
    let trace = flood.finish(137, "");
    trace.assert_exactly("life:flood 900");
    assert_eq!(accounted_for(&trace), [300; 3]);
}

#[test]
fn killing_the_recorder_leaves_the_program_running_and_the_file_readable() {
    for (on_full, sandbox) in [("wait", ""), ("wait", "prctl"), ("drop", "")] {
        // The last command starts when there is no recorder any more.
        let command = format!("sh -c './flood 3 9 300 {sandbox}; env echo status $?'");
        let mut flood = Flood::start("", on_full, &command);
        flood.run_round();
        flood.await_events(900);
        flood.stop_recorder();
        flood.lab.sh("printf 1234567 1<>gate");
        flood.stall_round();
        flood.signal_recorder("KILL");
        let rest = format!("ended\n{}status 0\n", "begun\nended\n".repeat(7));
        let trace = flood.finish(137, &rest);
        assert_eq!(accounted_for(&trace), [300; 3]);
        trace.assert_warns("cut short");
    }
}

#[test]
fn scribbling_on_the_shared_memory_neither_crashes_nor_hangs_the_recorder() {
    let lab = build_life("scribble");
    for how in ["ones 0", "zeros 0", "noise 1", "small 1", "small 2", "sparse 1", "sparse 2"] {
        let finished = lab.sh(&format!(
            "timeout -k 5 60 tracewright record -q -e 'life:*' --buffer 256K -- ./scribble {how}"
        ));
        assert_eq!(finished.stdout, "done\n");
        let health = Trace::read(&lab, how).health;
        let warnings = health["warnings"].as_array().unwrap();
        let is_named = warnings.iter().all(|warning| warning.to_string().contains("overwrote"));
        assert!(is_named && health["ended_cleanly"] == true, "{how}: {health:#}");
    }
}
