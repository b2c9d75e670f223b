//! Runs `tests/programs/runtimes/shop.py`, and checks its stacks. Each check takes any build of CPython.

use crate::lab::{Lab, number, strings};
use serde_json::Value;
use std::collections::BTreeSet;

pub const DEBIANS: &str = "/usr/bin/python3";

pub struct Shop {
    pub lab: Lab,
    pub python: String,
}

/// The stack of a record with only Python's functions and `call_back`, innermost first.
pub fn path(record: &Value) -> Vec<&str> {
    let frames = record["frames"].as_array().unwrap().iter();
    let kept = frames.filter(|it| it["language"] == "python" || it["function"] == "call_back");
    kept.map(|frame| frame["function"].as_str().unwrap()).collect()
}

#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(dead_code, reason = "some checks run only on x86-64")
)]
impl Shop {
    pub fn new(python: &str) -> Self {
        let lab = Lab::new();
        lab.sh("gcc -O2 -g -shared -fPIC $PROGRAMS/runtimes/bridge.c -o libbridge.so
                cp $PROGRAMS/runtimes/shop.py .; chmod 777 .");
        Self { lab, python: python.into() }
    }

    /// Returns what the program has printed.
    #[track_caller]
    pub fn record(&self, flags: &str, arguments: &str) -> String {
        self.lab
            .sh(&format!("tracewright record -q {flags} -- {} shop.py {arguments}", self.python))
            .stdout
    }

    /// The records of that kind whose stacks go through `function`. There are at least `least`.
    #[track_caller]
    pub fn records_in(&self, kind: &str, function: &str, least: usize) -> Vec<Value> {
        let records = self.lab.records(kind, &format!("--frames --function '{function}'"));
        assert!(records.len() >= least, "{}: only {} in {function}", self.python, records.len());
        records
    }

    /// The share of the time in `callbacks` that is in the callback. Each stack there has its true order.
    #[track_caller]
    pub fn callback_share(&self) -> f64 {
        let mut times = [0, 0];
        for sample in self.records_in("sample", "spin", 30) {
            let is_in_callback = match path(&sample)[..] {
                ["spin", "Cart.price", "call_back", "Cart.total", "callbacks", ..] => true,
                ["spin", "Cart.tax", "callbacks", ..] => false,
                _ => panic!("{}: {sample:#}", self.python),
            };
            assert_eq!(sample["stack_end"], "complete");
            times[usize::from(is_in_callback)] += number(&sample["weight_ns"]);
        }
        times[1] as f64 / (times[0] + times[1]) as f64
    }

    pub fn check_launched(&self) {
        let own: f64 = self.record("-F 4999", "callbacks 0.5").trim().parse().unwrap();
        let found = self.callback_share();
        assert!((found - own).abs() < 0.03, "{}: {found} is not {own}", self.python);
    }

    pub fn check_agent(&self) {
        self.record("--engine agent", "callbacks 0.4");
        assert!(self.callback_share() > 0.0);
    }

    /// Also checks `stacks`, and a sleep that began before the recording.
    pub fn check_attached(&self, engine: &str) {
        let service = self.lab.start(&format!("{} shop.py serve 600", self.python));
        let pid = service.pid();
        self.lab.until(&format!(
            r#"tracewright stacks {pid} --json >now && grep -q '"serve","<module>"' now &&
               grep -qE '"spin","Cart.price",.*"call_back",.*"Cart.total","callbacks"' now"#
        ));
        self.lab.until(&format!(
            "tracewright record -q --engine {engine} --cpu --off-cpu -p {pid} --duration 0.5s &&
             (( $(tracewright print --function spin | grep -c ' sample') >= 40 ))"
        ));
        assert!(self.callback_share() > 0.0);
        assert_eq!(path(&self.records_in("sleep", "serve", 1)[0]), ["serve", "<module>"]);
    }

    /// The functions take each other's addresses. Each has its number in its name and its file, and its
    /// caller says whether that is odd.
    pub fn check_reused_addresses(&self, flags: &str) {
        self.record(flags, "generated 0.8");
        let mut numbers = BTreeSet::new();
        for sample in self.records_in("sample", "spin", 30) {
            let ["spin", made, caller, ..] = path(&sample)[..] else { panic!("{sample:#}") };
            let number: u32 = made[1..].parse().unwrap();
            assert_eq!(caller, ["made_even", "made_odd"][number as usize % 2]);
            assert!(
                sample["frames"].to_string().contains(&format!("<made {number}>")),
                "{sample:#}"
            );
            numbers.insert(number);
        }
        assert!(numbers.len() >= 20, "{numbers:?}");
    }

    /// Frames are half made much of the time, and threads are running at the shutdown.
    pub fn check_churn(&self, flags: &str) {
        self.record(flags, "churn 0.3");
        let samples = self.records_in("sample", "sort_*", 20);
        for sample in &samples {
            let is_real = matches!(
                path(sample)[..],
                ["sort_one" | "sort_two", "churn", "<module>"]
                    | ["key_one", "sort_one", "churn", "<module>"]
                    | ["key_two", "sort_two", "churn", "<module>"]
                    | ["sort_one", "Thread.run", ..]
                    | ["key_one", "sort_one", "Thread.run", ..]
            );
            assert!(is_real || sample["stack_end"] != "complete", "{}: {sample:#}", self.python);
        }
        // While the loop of 3.11 or 3.12 is being entered, nothing may lead to its callers yet.
        let is_entering = |sample: &&Value| {
            sample["stack_end"] == "Python's frames were torn or lost"
                && sample["stack"].as_array().unwrap().last().unwrap() == "_PyEval_EvalFrameDefault"
        };
        let all = self.lab.records("sample", "");
        let cut: Vec<_> = all.iter().filter(|it| it["stack_end"] != "complete").collect();
        let others: Vec<_> = cut.iter().filter(|it| !is_entering(it)).collect();
        assert!(100 * others.len() <= all.len() && 8 * cut.len() <= all.len(), "{others:#?}");
        assert!(cut.iter().all(|it| it["stack_end"] != "too many frames"), "{cut:#?}");
    }

    pub fn check_deep(&self) {
        self.record("-F 199", "deep 0.2");
        for sample in self.records_in("sample", "spin", 10) {
            assert_eq!(
                path(&sample),
                [&["spin"][..], &["recurse"; 5000], &["deep", "<module>"]].concat()
            );
        }
    }

    pub fn check_wide_names(&self) {
        self.record("", "wide_names 0.1");
        let sample = &self.records_in("sample", "spin", 10)[0];
        assert_eq!(path(sample)[..4], ["spin", "𐐷", "価格", "é"]);
        let frame = sample["frames"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["function"] == "価格")
            .unwrap();
        assert_eq!((&frame["file"], &frame["line"]), (&"/söme/🛒.py".into(), &2.into()));
    }

    /// `flags` choose a source that has stacks, whose records of that kind come from `function`.
    pub fn check_source(&self, flags: &str, kind: &str, function: &str) {
        self.record(flags, "waits 0.15");
        for record in self.records_in(kind, function, 1) {
            assert_eq!(path(&record), [function, "waits", "<module>"], "{flags}");
        }
    }

    pub fn check_gil(&self) {
        self.record("--locks", "waits 0.2");
        let locks = self.lab.report("--view locks");
        assert_eq!(locks.row("lock", "GIL")["kind"], "gil");
        let waits = self.lab.records("contention", "--function nap");
        let holders =
            waits.iter().filter(|it| it["lock"] == "GIL").flat_map(|it| it["holders"].as_array());
        let mut stacks = holders.flatten().map(|holder| strings(&holder["stack"]));
        assert!(
            stacks.any(|stack| stack.starts_with(&["spin".into(), "hog".into()])),
            "{waits:#?}"
        );
    }
}
