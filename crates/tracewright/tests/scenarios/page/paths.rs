//! The critical path of a chosen call.

use super::{assert_shows, row, table, view};
use crate::critical::{lab_with, time_in};
use tracewright_testkit::Browser;

/// How many threads' rows have a line in the path's colour.
fn rows_with_a_path(browser: &mut Browser) -> usize {
    let count = browser.evaluate(
        "[...document.querySelectorAll('.lane canvas')].filter((canvas) => {
            const pixels = canvas.getContext('2d').getImageData(0, 12, canvas.width, 1).data;
            return pixels.filter((_, at) => at % 4 === 0 && pixels.slice(at, at + 4).join() === '20,22,26,255').length > 20;
        }).length",
    );
    count.as_u64().unwrap() as usize
}

#[test]
fn choosing_a_slow_call_draws_its_path_and_the_stacks_follow() {
    let lab = lab_with("request");
    lab.sh("tracewright record --cpu --off-cpu --calls request -- ./request");
    let path = lab.report("--view critical --during request");
    let browser = &mut view(&lab, "");
    assert_eq!(rows_with_a_path(browser), 0);
    browser.press("4");
    browser.click("#event-list td", "request");
    // It runs through the caller, the child and the child's thread, and only passes the bystander.
    assert_eq!(rows_with_a_path(browser), 3);
    browser.click("#event-details button", "critical path");
    assert!(browser.text("#caption").contains("of critical path of request at"));
    browser.press("2");
    let functions = table(browser, "#function-table");
    assert_shows(&row(&functions, "Function", "crunch")["Total"], time_in(&path, "crunch"));
    assert!(functions.iter().all(|row| row["Function"] != "bystander"));

    browser.choose("#weight", "cpu");
    assert_eq!(rows_with_a_path(browser), 0);
    row(&table(browser, "#function-table"), "Function", "bystander");
    browser.choose("#weight", "critical");
    assert!(rows_with_a_path(browser) >= 3);
}
