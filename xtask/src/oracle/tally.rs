//! How many answers were right, unknown and wrong.

use anyhow::{Result, ensure};
use serde_json::Value;
use std::collections::BTreeMap;

/// Of the values that gdb knows, we have to know this many in a hundred. Giving up does not pass.
const MIN_COVERAGE_PERCENT: u64 = 95;
const MAX_SHOWN: usize = 6;

#[derive(Default)]
pub struct Tally {
    right: u64,
    unknown: u64,
    /// The first wrong answer about each thing.
    wrong: BTreeMap<String, String>,
    /// Parameters and results, each counted once: all, those that gdb knows, and those that we both do.
    values: [u64; 3],
    known_to_us: u64,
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
        let counted = [true, gdb_knows, gdb_knows && we_know];
        self.values.iter_mut().zip(counted).for_each(|(count, holds)| *count += u64::from(holds));
        self.known_to_us += u64::from(we_know);
    }

    pub fn has_wrong(&self) -> bool {
        !self.wrong.is_empty()
    }

    pub fn add(&mut self, other: Self) {
        self.right += other.right;
        self.unknown += other.unknown;
        self.known_to_us += other.known_to_us;
        self.values.iter_mut().zip(other.values).for_each(|(sum, count)| *sum += count);
        self.wrong.extend(other.wrong);
    }

    fn summary(&self) -> String {
        let Self { right, unknown, known_to_us, .. } = self;
        let [all, gdb, both] = self.values;
        let counts = format!("{right} right, {unknown} unknown, {} wrong", self.wrong.len());
        match all {
            0 => counts,
            _ => format!(
                "{counts}; of {all} values we know {known_to_us}, gdb {gdb}, and both {both}"
            ),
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
        let [_, gdb, both] = self.values;
        ensure!(self.wrong.is_empty(), "some answers were wrong");
        ensure!(self.right > 0, "nothing was compared");
        ensure!(
            100 * both >= MIN_COVERAGE_PERCENT * gdb,
            "we know less than {MIN_COVERAGE_PERCENT}% of the values that gdb knows"
        );
        Ok(())
    }
}
