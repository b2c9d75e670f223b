//! `view`, in a headless browser. The figures on the page have to be those of `report`.

mod agreement;
mod finding;
mod links;
mod long_tier;
mod memory;
mod opening;
mod paths;
mod shaping;
mod shop;
mod using;

use crate::lab::{Lab, number};
use serde_json::Value;
use tracewright_testkit::Browser;

/// A check of the shop's page, which it finds open in its default view.
type Check = fn(&Lab, &mut Browser);

const LINKS: &[Check] = &[
    links::links_reloads_and_back_bring_each_view_back,
    links::a_damaged_link_opens_the_default_view,
];
const SHAPING: &[Check] = &[
    shaping::frames_are_shaped_listed_and_undone,
    shaping::long_names_keep_their_own_name_and_stay_apart,
    shaping::source_is_in_the_page_only_on_request,
];
const FINDING: &[Check] = &[
    finding::the_search_finds_all_that_is_shown,
    finding::threads_are_filtered_and_a_mark_opens_its_event,
    finding::typed_times_select_what_was_typed,
    finding::narrow_and_deep_frames_and_distant_rows_are_reached,
    finding::a_baseline_without_the_weight_is_not_compared,
    finding::a_page_that_is_cut_or_damaged_says_so,
];

/// Several checks share a browser, since starting one costs more than a check does.
fn run_checks(browser: &mut Browser, checks: &[Check]) {
    let lab = shop::recorded();
    for check in checks {
        show(&lab, browser, "");
        check(&lab, browser);
    }
}

#[test]
fn the_state_is_in_the_link() {
    run_checks(&mut Browser::start(), LINKS);
}

#[test]
fn stacks_are_shaped_and_source_is_shown() {
    run_checks(&mut Browser::start(), SHAPING);
}

#[test]
fn what_is_looked_for_is_found() {
    run_checks(&mut Browser::start(), FINDING);
}

/// Writes the page with these arguments, and opens it in a new Chromium.
pub fn view(lab: &Lab, arguments: &str) -> Browser {
    let mut browser = Browser::start();
    show(lab, &mut browser, arguments);
    browser
}

fn show(lab: &Lab, browser: &mut Browser, arguments: &str) {
    lab.sh(&format!("tracewright view -o page.html {arguments}"));
    browser.open(&lab.path("page.html"));
}

/// A link to the page.
fn address(lab: &Lab, fragment: &str) -> String {
    format!("file://{}#{fragment}", lab.path("page.html").display())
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

/// The first time in `shown`, such as `1.5 ms`, is the exact one, rounded. An empty cell is 0.
#[track_caller]
fn assert_shows(shown: &Value, exact: impl Into<Value>) {
    let (mut words, exact) = (shown.as_str().unwrap().split(' '), number(&exact.into()) as f64);
    let amount: f64 =
        words.next().filter(|it| !it.is_empty()).map_or(0.0, |it| it.parse().unwrap());
    let (unit, precision) = match words.next().map(|unit| unit.trim_end_matches([',', '.'])) {
        Some("s") => (1e9, 1e7),
        Some("ms") => (1e6, 1e5),
        Some("µs") => (1e3, 1e2),
        _ => (1.0, 1.0),
    };
    assert!((amount * unit - exact).abs() <= 0.51 * precision + 10.0, "{shown} is not {exact} ns");
}
