//! Columns of numbers, as `web/data.mjs` reads them: each number in LEB128, a column at a time.

use serde::Serialize;
use tracewright_recording::wire::Put;

#[derive(Serialize)]
pub struct Table {
    rows: usize,
    /// Each name, and whether it holds differences, with their sign in the lowest bit.
    columns: Vec<(&'static str, bool)>,
    /// The nanoseconds within which records were merged, or 0.
    pub step: u64,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

impl Table {
    pub fn new(rows: usize) -> Self {
        Self { rows, columns: Vec::new(), step: 0, bytes: Vec::new() }
    }

    pub fn add(&mut self, name: &'static str, numbers: impl Iterator<Item = u64>) {
        self.columns.push((name, false));
        numbers.for_each(|number| self.bytes.put_varint(number));
    }

    pub fn add_rising(&mut self, name: &'static str, numbers: impl Iterator<Item = u64>) {
        self.columns.push((name, true));
        let mut previous = 0;
        for number in numbers {
            self.bytes.put_varint(number.abs_diff(previous) << 1 | u64::from(number < previous));
            previous = number;
        }
    }
}
