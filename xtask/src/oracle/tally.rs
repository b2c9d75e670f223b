//! How many answers were right, unknown and wrong.

use anyhow::{Result, ensure};
use serde_json::Value;
use std::collections::BTreeMap;

/// We have to show this share of the values that gdb shows, so that always answering "unknown"
/// cannot pass.
const MIN_COVERAGE_PERCENT: u64 = 95;
const MAX_SHOWN: usize = 6;

#[derive(Default)]
pub struct Tally {
    right: u64,
    unknown: u64,
    /// The first wrong answer about each thing.
    wrong: BTreeMap<String, String>,
    coverage: Coverage,
}

/// How many parameters and results each tool could show. Each counts once, however many calls it has.
#[derive(Clone, Copy, Default)]
struct Coverage {
    all: u64,
    ours: u64,
    gdb: u64,
    both: u64,
}

impl Tally {
    pub fn of_error(error: anyhow::Error) -> Self {
        Self { wrong: [(format!("{error:#}"), String::new())].into(), ..Self::default() }
    }

    /// `found` is null if we said that we do not know.
    pub fn compare(
        &mut self,
        what: &str,
        found: &Value,
        expected: &Value,
        is_same: fn(&Value, &Value) -> bool,
    ) {
        if found.is_null() {
            self.unknown += 1;
        } else if is_same(found, expected) {
            self.right += 1;
        } else {
            self.wrong.entry(what.into()).or_insert_with(|| format!("{found}, and not {expected}"));
        }
    }

    pub fn count_coverage(&mut self, gdb_knows: bool, we_know: bool) {
        self.coverage.all += 1;
        self.coverage.ours += u64::from(we_know);
        self.coverage.gdb += u64::from(gdb_knows);
        self.coverage.both += u64::from(gdb_knows && we_know);
    }

    pub fn has_wrong(&self) -> bool {
        !self.wrong.is_empty()
    }

    pub fn add(&mut self, other: Self) {
        self.right += other.right;
        self.unknown += other.unknown;
        self.coverage.all += other.coverage.all;
        self.coverage.ours += other.coverage.ours;
        self.coverage.gdb += other.coverage.gdb;
        self.coverage.both += other.coverage.both;
        self.wrong.extend(other.wrong);
    }

    fn summary(&self) -> String {
        let Self { right, unknown, .. } = self;
        let Coverage { all, ours, gdb, both } = self.coverage;
        let counts = format!("{right} right, {unknown} unknown, {} wrong", self.wrong.len());
        match all {
            0 => counts,
            _ => format!("{counts}; of {all} values we know {ours}, gdb {gdb}, and both {both}"),
        }
    }

    pub fn print(&self, build: &str) {
        let failures = self.wrong.iter().take(MAX_SHOWN);
        let failures: String =
            failures.map(|(what, failure)| format!("\n    WRONG {what}: {failure}")).collect();
        println!("{build}\n    {}{failures}", self.summary());
    }

    pub fn finish(self) -> Result<()> {
        println!("In all: {}", self.summary());
        let Coverage { gdb, both, .. } = self.coverage;
        ensure!(self.wrong.is_empty(), "some answers were wrong");
        ensure!(self.right > 0, "nothing was compared");
        ensure!(
            100 * both >= MIN_COVERAGE_PERCENT * gdb,
            "we know less than {MIN_COVERAGE_PERCENT}% of the values that gdb knows"
        );
        Ok(())
    }
}
