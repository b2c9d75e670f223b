//! A recording of the heap.

use super::{address, row, table, view};
use crate::heap::{phases, time_of};
use crate::lab::number;
use serde_json::Value;

#[test]
fn memory_is_drawn_over_time_and_a_range_selects_what_was_allocated_in_it() {
    let lab = phases("cache wait leak wait fill map wait");
    let browser = &mut view(&lab, "");
    assert!(browser.text(".row.memory").contains("heap up to 40.3 MiB"));

    // The moment comes from the records, since on a busy machine the recording outlasts the program.
    let resident = |reading: &Value| number(&reading["anonymous"]) + number(&reading["files"]);
    let highest = lab.records("resident", "").into_iter().max_by_key(resident).unwrap();
    let mapped = number(&lab.records("map_carried", "").last().unwrap()["time"]);
    let asleep = number(&highest["time"]).max(mapped + 50_000_000);
    browser.open_url(&address(&lab, &format!("view={asleep}ns..{}ns", asleep + 10_000)));
    let middle = browser.place(".row.memory canvas", "", [0.5, 0.5]);
    browser.hover(middle);
    let resident = format!("resident: {:.1} MiB", resident(&highest) as f64 / f64::from(1 << 20));
    let tip = browser.text("#tip");
    for level in ["live heap: 40.3 MiB", "own mappings: 71.0 MiB", &resident] {
        assert!(tip.contains(level), "{tip} lacks {level}");
    }
    browser.press("2");
    assert_eq!(row(&table(browser, "#function-table"), "Function", "fill")["Total"], "40.0 MiB");

    let [from, to] = [-50_000_000, 50_000_000].map(|later_by| time_of(&lab, 300_000, later_by));
    browser.open_url(&address(&lab, &format!("weight=allocated&range={from}..{to}")));
    browser.press("2");
    let shown = table(browser, "#function-table");
    assert_eq!(["leak", "main"].map(|it| &row(&shown, "Function", it)["Total"]), ["293 KiB"; 2]);
}
