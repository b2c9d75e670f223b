//! A recording of the heap.

use super::{address, row, table, view};
use crate::heap::{phases, time_of};

#[test]
fn memory_is_drawn_over_time_and_a_range_selects_what_was_allocated_in_it() {
    let lab = phases("cache wait leak wait fill map wait");
    let browser = &mut view(&lab, "");
    assert!(browser.text(".row.memory").contains("heap up to 40.3 MiB"));
    let near_the_end = browser.place(".row.memory canvas", "", [0.9, 0.5]);
    browser.hover(near_the_end);
    let tip = browser.text("#tip");
    assert!(
        ["live heap: 40.3 MiB", "own mappings: 71.0 MiB", "resident: 1"]
            .iter()
            .all(|it| tip.contains(it)),
        "{tip}"
    );
    browser.press("2");
    assert_eq!(row(&table(browser, "#function-table"), "Function", "fill")["Total"], "40.0 MiB");

    let [from, to] = [-50_000_000, 50_000_000].map(|later_by| time_of(&lab, 300_000, later_by));
    browser.open_url(&address(&lab, &format!("weight=allocated&range={from}..{to}")));
    browser.press("2");
    let shown = table(browser, "#function-table");
    assert_eq!(["leak", "main"].map(|it| &row(&shown, "Function", it)["Total"]), ["293 KiB"; 2]);
}
