//! Searching, filtering and moving by the keys, and what the page says when nothing is left.

use super::shop::{self, MS};
use super::{address, row, show, table};
use crate::lab::Lab;
use tracewright_testkit::Browser;

fn search(browser: &mut Browser, query: &str) {
    browser.press("/");
    browser.type_text(query);
    browser.press("Enter");
}

fn focused(browser: &mut Browser) -> String {
    browser.evaluate("document.activeElement.id").as_str().unwrap().into()
}

pub fn the_search_finds_all_that_is_shown(_: &Lab, browser: &mut Browser) {
    browser.press("4");
    for (query, count) in [
        ("unwound", 1),
        ("unfinished", 1),
        ("worker=173 seq=7", 1),
        ("porter", 1),
        ("error", 1),
        ("packer sold", 100),
    ] {
        search(browser, query);
        assert_eq!(table(browser, "#event-list").len(), count, "{query}");
        assert_eq!(focused(browser), "event-list");
    }
    assert!(browser.text("#event-details").contains("worker=174  seq=0"));

    browser.press("3");
    for holder in ["restock", "porter"] {
        search(browser, holder);
        assert_eq!(browser.texts("#lock-table td.wide"), ["till"]);
    }
    assert!(browser.text("#holders td.stack").starts_with("restock (shop.cpp:55) on porter 102"));
    assert!(browser.text("#waiters td.stack").starts_with("reserve (shop.cpp:50) on "));

    browser.press("1");
    search(browser, "round");
    assert_eq!([focused(browser), browser.text("#function-name")], ["flame", "round"]);
    // In a box, Escape only leaves it.
    browser.press("/ Escape");
    assert_eq!(browser.evaluate("[search.value, document.activeElement.id].join()"), "round,flame");
    browser.press("Escape");
    assert_eq!(browser.evaluate("search.value"), "");
}

pub fn threads_are_filtered_and_a_mark_opens_its_event(_: &Lab, browser: &mut Browser) {
    browser.click("#thread-filter", "");
    browser.type_text("port");
    assert_eq!(browser.texts(".lane span:first-child"), ["porter"]);
    // Its only event is in the middle of the recording, below its row of states.
    let mark = browser.place(".lane canvas", "", [0.5, 0.8]);
    browser.drag(mark, mark);
    assert!(browser.text("#event-details").starts_with("shop:spilled"));
    assert!(browser.text("#event-list [aria-selected=true]").contains("error"));

    browser.click("#thread-filter", "");
    browser.press("Enter 2");
    assert!(browser.text("#function-table").contains("has only 1 chosen thread"));
    browser.click("#function-table button", "Show all threads");
    search(browser, "price");
    browser.press("3");
    assert!(browser.text("#caption").contains("The search finds 1 of 2 locks"));
    browser.press("4");
    assert!(browser.text("#event-list").contains("matches the search “price”"));
    browser.click("#event-list button", "Clear the search");
    assert_eq!(browser.text("#caption"), "Listing 401 of 401.");
}

pub fn typed_times_select_what_was_typed(lab: &Lab, browser: &mut Browser) {
    let ends = "[from.value, to.value, unit.textContent].join(' ')";
    let retype = |browser: &mut Browser, text: &str| {
        browser.evaluate("(from.focus(), from.select())");
        browser.type_text(text);
    };
    browser.open_url(&address(lab, "tab=events&range=0.1s..0.2s"));
    browser.until("from.value === '0.1'");
    retype(browser, "0.5");
    browser.press("Tab");
    browser.type_text("0.6");
    browser.press("Enter");
    assert_eq!(browser.evaluate(ends), "0.5 0.6 s");
    for outside in ["7", "-1", "soon"] {
        retype(browser, outside);
        browser.press("Enter");
        assert!(browser.text("#ends-complaint").contains("between 0.000000 s and 2.000000 s"));
        assert_eq!(browser.text("#selected"), "100.0 ms selected");
    }
    browser.press("Escape");
    assert_eq!(browser.evaluate(ends), "0.5 0.6 s");

    // No span ends in the range, and this much of a wait of 3 ms lies in it.
    browser.open_url(&address(lab, "tab=events&range=506ms..508.5ms"));
    browser.until("from.value === '0.506'");
    assert_eq!(row(&table(browser, "#event-kinds"), "Name", "shop:order")["Longest"], "");
    browser.press("3");
    assert_eq!(table(browser, "#lock-table")[0]["Longest"], "2.0 ms");

    show(lab, browser, "--until 500ms");
    retype(browser, "100");
    browser.press("Enter");
    assert_eq!(browser.evaluate(ends), "100 500 ms");
}

pub fn narrow_and_deep_frames_and_distant_rows_are_reached(lab: &Lab, browser: &mut Browser) {
    let deep = (1..=200).map(|depth| format!("deep_{depth}")).collect();
    let narrow = (0..1000).map(|number| (vec![format!("narrow_{number}")], MS));
    shop::write_samples(lab, "wide.twr", narrow.chain([(deep, 3000 * MS)]));
    show(lab, browser, "wide.twr");
    browser.click(".rest", "1,000 more");
    let first = browser.texts(".frame");
    assert!(first.len() > 10 && first[1].starts_with("narrow_"), "{first:?}");
    browser.click(".rest", "more");
    assert!(!browser.texts(".frame").contains(&first[1]));

    browser.press("Escape");
    browser.evaluate("(flame.scrollTop = 3000)");
    browser.press("i");
    assert_eq!(browser.evaluate("flame.scrollTop"), 0);

    browser.press("2");
    search(browser, "deep_200");
    browser.click("#callers td", "deep_199");
    assert!(browser.text("#function-table [aria-selected=true]").contains("deep_199"));
    let is_in_sight = "((row, table) => row.top >= table.top && row.bottom <= table.bottom + 1)(\
        ...['#function-table [aria-selected=true]', '#function-table']\
        .map((it) => document.querySelector(it).getBoundingClientRect()))";
    assert_eq!(browser.evaluate(is_in_sight), true);
}

pub fn a_baseline_without_the_weight_is_not_compared(lab: &Lab, browser: &mut Browser) {
    shop::write_samples(lab, "old.twr", [(vec!["serve".into()], MS)]);
    show(lab, browser, "--baseline old.twr");
    assert!(browser.text("#caption").contains("in the baseline"));
    browser.choose("#weight", "sleep");
    let refusal = "the baseline has no sleeps, and the recording has sleeps";
    assert!(browser.text("#caption").contains(refusal));
    browser.press("2");
    assert_eq!(browser.texts("#function-table th")[0], "Self");
}

pub fn a_page_that_is_cut_or_damaged_says_so(lab: &Lab, browser: &mut Browser) {
    let page = std::fs::read_to_string(lab.path("page.html")).unwrap();
    let data = page.find("application/octet-stream").unwrap();
    for length in [page.find("<style>").unwrap() + 99, data + 999, page.len() - 999] {
        browser.open(&lab.write(format!("cut-{length}.html"), &page.as_bytes()[..length]));
        assert!(browser.text("#failure").contains("cut short"), "at {length}");
    }
    browser.open(&lab.write("damaged.html", [&page[..data + 100], &page[data + 500..]].concat()));
    assert!(browser.text("#failure").contains("damaged"));
}
