//! Builds programs with tracepoints, records them, and says what the recording must hold.

use crate::lab::{Lab, number};
use serde_json::Value;
use std::collections::BTreeMap;

/// Runs shell lines in a new lab. There `$CC` compiles with our header, and `plugin NAME FLAGS`
/// builds `NAME.so`, whose provider is NAME.
#[track_caller]
pub fn build(script: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!(
        "tracewright header >tracewright.h; CC='gcc -O2 -I. -pthread'
         plugin() {{ $CC -shared -fPIC -DPROVIDER=$1 $PROGRAMS/loader/plugin.c -o $1.so \"${{@:2}}\"; }}
         {script}"
    ));
    lab
}

/// With each `tests/programs/life/NAME.c` built as `NAME`.
#[track_caller]
pub fn build_life(names: &str) -> Lab {
    build(&format!("for name in {names}; do $CC $PROGRAMS/life/$name.c -o $name; done"))
}

#[track_caller]
pub fn record(lab: &Lab, command: &str) -> Trace {
    record_with(lab, "", "", command)
}

/// Runs `command` plain and recorded, both behind `prefix`. It has to behave the same.
#[track_caller]
pub fn record_with(lab: &Lab, prefix: &str, options: &str, command: &str) -> Trace {
    // The program's standard error goes to a file, apart from the recorder's.
    let run = |recorder: &str| {
        let finished = lab.try_sh(&format!(
            "ulimit -c 0; rm -f errors; timeout -k 5 100 {prefix} {recorder} \
             sh -c 'exec \"$@\" 2>errors' - {command} || exit"
        ));
        let errors = std::fs::read_to_string(lab.path("errors")).ok();
        ((finished.status, finished.stdout, errors), finished.stderr)
    };
    let (plain, _) = run("");
    let (traced, said) = run(&format!("tracewright record -e '*:*' {options} --"));
    assert_eq!(traced, plain, "{command}: {said}");
    assert_eq!(plain.2.as_deref(), Some(""), "{command}");
    Trace { status: plain.0, stdout: plain.1, ..Trace::read(lab, command).behind(prefix) }
}

pub struct Trace {
    pub status: i32,
    pub stdout: String,
    pub records: Vec<Value>,
    pub health: Value,
    label: String,
}

impl Trace {
    #[track_caller]
    pub fn read(lab: &Lab, label: &str) -> Self {
        let (records, report) = (lab.records("", ""), lab.report("--view events"));
        let (health, label) = (report.health, label.to_owned());
        let trace = Self { status: 0, stdout: String::new(), records, health, label };
        let reported: u64 = report.rows.iter().map(|row| number(&row["count"])).sum();
        assert_eq!(reported, trace.of_kind("event").count() as u64, "{}", trace.label);
        trace
    }

    /// Under `./deny`, one warning has to say that perf events are denied. This sets it aside.
    #[track_caller]
    pub fn behind(mut self, prefix: &str) -> Self {
        let warnings = self.health["warnings"].as_array_mut().unwrap();
        let denials =
            warnings.extract_if(.., |it| it.to_string().contains("perf events are denied"));
        assert_eq!(denials.count(), usize::from(prefix.ends_with("./deny")), "{}", self.label);
        self
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.records.iter().filter(move |record| record["kind"] == kind)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.of_kind("event").filter(move |event| event["name"] == name)
    }

    /// The field `n` of each event with this name.
    pub fn numbers(&self, name: &str) -> Vec<u64> {
        self.named(name).map(|event| number(&event["fields"]["n"])).collect()
    }

    /// The `pid` or `tid` that all events with this name share.
    #[track_caller]
    pub fn only(&self, key: &str, name: &str) -> u64 {
        let mut ids: Vec<_> = self.named(name).map(|event| number(&event[key])).collect();
        ids.dedup();
        assert_eq!(ids.len(), 1, "{}: {key} of {name}: {ids:?}", self.label);
        ids[0]
    }

    /// As in `host:hit 1, one:hit 10`.
    pub fn counts(&self) -> String {
        let mut counts = BTreeMap::new();
        for event in self.of_kind("event") {
            *counts.entry(event["name"].as_str().unwrap()).or_insert(0) += 1;
        }
        counts.iter().map(|(name, count)| format!("{name} {count}")).collect::<Vec<_>>().join(", ")
    }

    #[track_caller]
    pub fn assert_healthy(&self) {
        let Self { health, label, .. } = self;
        let is_whole = health["lost"] == 0 && health["ended_cleanly"] == true;
        assert!(is_whole && health["warnings"] == Value::Array(vec![]), "{label}: {health:#}");
    }

    /// The program succeeded, and these are all its events.
    #[track_caller]
    pub fn assert_exactly(&self, counts: &str) {
        let found = (self.status, self.counts());
        assert_eq!(found, (0, counts.to_owned()), "{}: {:#}", self.label, self.health);
        self.assert_healthy();
    }

    #[track_caller]
    pub fn assert_warns(&self, words: &str) {
        let Self { health, label, .. } = self;
        assert!(health["warnings"].to_string().contains(words), "{label}: {health:#}");
    }
}
