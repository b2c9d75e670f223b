//! Columns of numbers, as `web/data.mjs` reads them: each number in LEB128, a column at a time.

use serde::Serialize;
use tracewright_recording::wire::Put;

/// A table, whose description goes into the page's JSON and whose numbers follow that.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Table {
    rows: usize,
    /// Each column's name, and whether it holds differences, with their sign in the lowest bit.
    columns: Vec<(&'static str, bool)>,
    /// The nanoseconds within which records were merged, or 0.
    pub step: u64,
    /// What its rows are called, in a note that they were merged.
    pub noun: &'static str,
    /// Whether its rows say when they happened. A selected range leaves out the others.
    pub has_times: bool,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

impl Table {
    pub fn new(rows: usize) -> Self {
        Self { rows, columns: Vec::new(), step: 0, noun: "", has_times: true, bytes: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// Adds a column, with a number for each row.
    pub fn add(&mut self, name: &'static str, numbers: impl Iterator<Item = u64>) {
        self.columns.push((name, false));
        numbers.for_each(|number| self.bytes.put_varint(number));
    }

    /// Adds a column as the differences between its numbers, which is smaller if those are sorted.
    pub fn add_differences(&mut self, name: &'static str, numbers: impl Iterator<Item = u64>) {
        self.columns.push((name, true));
        let mut previous = 0;
        for number in numbers {
            self.bytes.put_varint(number.abs_diff(previous) << 1 | u64::from(number < previous));
            previous = number;
        }
    }
}
