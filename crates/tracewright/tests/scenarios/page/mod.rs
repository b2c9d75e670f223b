//! `view`, in headless Chromium. The figures on the page have to be those of `report`.

mod long_tier;
mod opening;
mod using;

use crate::lab::{Lab, number};
use serde_json::Value;
use tracewright_testkit::Browser;

pub fn view(lab: &Lab, arguments: &str) -> Browser {
    lab.sh(&format!("tracewright view -o page.html {arguments}"));
    let mut browser = Browser::start();
    browser.open(&lab.path("page.html"));
    browser
}

/// Each row as an object, by its columns' titles.
pub fn table(browser: &mut Browser, selector: &str) -> Vec<Value> {
    let (titles, cells) =
        (browser.texts(&format!("{selector} th")), browser.texts(&format!("{selector} td")));
    let row = |cells: &[String]| titles.iter().cloned().zip(cells.iter().cloned()).collect();
    cells.chunks(titles.len().max(1)).map(row).collect()
}

#[track_caller]
fn row<'a>(rows: &'a [Value], title: &str, text: &str) -> &'a Value {
    rows.iter().find(|row| row[title] == text).unwrap_or_else(|| panic!("no {text} in {rows:#?}"))
}

/// The first time in `shown`, such as `1.5 ms`, is the exact one, rounded.
#[track_caller]
fn assert_shows(shown: &Value, exact: impl Into<Value>) {
    let (mut words, exact) = (shown.as_str().unwrap().split(' '), number(&exact.into()) as f64);
    let amount: f64 = words.next().unwrap().parse().unwrap();
    let (unit, precision) = match words.next().map(|unit| unit.trim_end_matches([',', '.'])) {
        Some("s") => (1e9, 1e7),
        Some("ms") => (1e6, 1e5),
        Some("µs") => (1e3, 1e2),
        _ => (1.0, 1.0),
    };
    assert!((amount * unit - exact).abs() <= 0.51 * precision + 10.0, "{shown} is not {exact} ns");
}
