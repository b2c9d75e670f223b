//! A recording as one web page that needs no network. The scripts in `web` do the showing; this
//! half sums the recording down to what a browser opens at once.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod collect;
mod contents;
mod document;
mod lanes;
mod listing;
mod paths;
mod series;
mod survey;
mod tables;

pub use survey::Survey;

use serde::Serialize;
use tracewright_diagnostic::Diagnostic;
use tracewright_schema::{Field, Values};

/// In bytes, which leaves room for the scripts in a page of 25 MB.
const MOST_DATA: usize = 24_000_000;

/// Adds a field's value as the user is to read it.
pub type PutValue = fn(&mut Vec<u8>, &Field, Values, u64);

#[derive(Serialize)]
pub struct Heading {
    pub title: String,
    /// What the baseline is called, if there is one.
    pub baseline: Option<String>,
    pub facts: Vec<String>,
    pub health: String,
    pub warnings: Vec<Diagnostic>,
}

pub struct Page<'a> {
    pub heading: Heading,
    pub survey: &'a Survey<'a>,
    pub baseline: Option<&'a Survey<'a>>,
    pub put_value: PutValue,
}

/// How many of each thing a page holds before they are summarised.
#[derive(Clone, Copy)]
struct Budget {
    samples: usize,
    /// For each other kind of record.
    records: usize,
    listed: usize,
    paths: usize,
    lanes: usize,
    /// In characters, of a function's name and of an event's fields.
    text: usize,
}

impl Budget {
    const FULL: Self = Self {
        samples: 1_200_000,
        records: 250_000,
        listed: 100_000,
        paths: 300_000,
        lanes: 1000,
        text: 2000,
    };

    fn divided(self, by: usize) -> Self {
        let Self { samples, records, listed, paths, lanes, text } = self;
        let [samples, records, listed, paths, lanes, text] =
            [samples, records, listed, paths, lanes, text].map(|it| it.div_ceil(by));
        Self { samples, records, listed, paths, lanes, text: text.max(100) }
    }
}

impl Page<'_> {
    pub fn to_html(&self) -> String {
        // How well a recording compresses shows only by trying.
        let mut data = String::new();
        for divisor in [1, 2, 4, 16, 64] {
            data = document::pack(&contents::assemble(self, Budget::FULL.divided(divisor)));
            if data.len() <= MOST_DATA {
                break;
            }
        }
        document::html(&data)
    }
}
