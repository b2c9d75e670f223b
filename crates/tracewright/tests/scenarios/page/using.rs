//! Selecting, searching and comparing.

use super::agreement::assert_functions_agree;
use super::{assert_shows, row, show, table, view};
use crate::lab::{Lab, number};
use crate::market::{self, sum};
use serde_json::{Value, json};
use tracewright_testkit::Browser;

fn caption(browser: &mut Browser) -> Value {
    browser.text("#caption").into()
}

/// The selected range, as flags.
fn range(browser: &mut Browser) -> String {
    let flags = browser
        .evaluate("`--since ${from.value}${unit.innerText} --until ${to.value}${unit.innerText}`");
    flags.as_str().unwrap().into()
}

#[track_caller]
fn assert_agrees_with_report(lab: &Lab, browser: &mut Browser, selectors: &str) {
    browser.press("2");
    for weight in ["sleep", "wall", "wait", "blame", "cpu"] {
        browser.choose("#weight", weight);
        let report = lab.report(&format!("--view flat --weight {weight} {selectors}"));
        let shown = table(browser, "#function-table");
        for ours in
            shown.iter().take(15).filter(|it| !it["Function"].as_str().unwrap().starts_with('['))
        {
            let is_same =
                |it: &&Value| it["function"] == ours["Function"] && it["module"] == ours["Module"];
            let theirs =
                report.rows.iter().find(is_same).unwrap_or_else(|| panic!("{weight}: {ours}"));
            assert_shows(&ours["Self"], theirs["self_ns"].clone());
            assert_shows(&ours["Total"], theirs["total_ns"].clone());
        }
        assert_eq!(shown.is_empty(), sum(&report.rows, "self_ns") == 0, "{weight}");
    }
    browser.press("1");
    assert_shows(&caption(browser), sum(&lab.records("sample", selectors), "weight_ns"));
    browser.press("3");
    assert_shows(&caption(browser), sum(&lab.records("contention", selectors), "duration"));
    browser.press("4");
    let sold = lab.records("event", selectors).len().to_string();
    assert_eq!(row(&table(browser, "#event-kinds"), "Name", "market:sold")["Count"], sold);
}

#[test]
fn a_range_and_a_thread_drive_every_view() {
    let lab = market::recorded();
    let browser = &mut view(&lab, "");
    assert_eq!(
        browser.texts(".lane span:first-child"),
        ["market", "worker-1", "worker-2", "worker-3"]
    );
    assert_agrees_with_report(&lab, browser, "");

    let [from, to] = [0.15, 0.6].map(|x| browser.place(".lane canvas", "", [x, 0.5]));
    browser.drag(from, to);
    let selectors = range(browser);
    assert!((1..60).contains(&lab.records("event", &selectors).len()), "{selectors}");
    assert_agrees_with_report(&lab, browser, &selectors);

    browser.click(".lane button", "worker-2");
    assert_agrees_with_report(&lab, browser, &format!("{selectors} --comm worker-2"));
    browser.click("#clear", "");
    assert_eq!(row(&table(browser, "#event-kinds"), "Name", "market:sold")["Count"], "60");
}

#[test]
fn the_flame_graph_zooms_searches_and_inverts() {
    let lab = market::recorded();
    let (browser, flat) = (&mut view(&lab, ""), lab.report("--view flat"));
    let width = |browser: &mut Browser, name| {
        let [left, right] = [0.0, 1.0].map(|x| browser.place(".frame", name, [x, 0.5])[0]);
        right - left
    };
    let (whole, priced) =
        (sum(&flat.rows, "self_ns"), &flat.row("function", "price_order")["total_ns"]);
    let share = width(browser, "price_order") / width(browser, "all");
    assert!((share - number(priced) as f64 / whole as f64).abs() < 0.01, "{share}");

    browser.click(".frame", "price_order");
    assert_eq!(width(browser, "price_order"), width(browser, "all"));
    assert!(!browser.texts(".frame").contains(&"render_receipt".into()));
    browser.press("Escape /");
    browser.type_text("^(price|serve)_order$");
    assert_eq!(
        browser.texts(".match").into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>(),
        ["serve_order", "price_order"]
    );
    let matched = browser.text("#caption").split_once("matches ").unwrap().1.into();
    assert_shows(&matched, flat.row("function", "serve_order")["total_ns"].clone());

    browser.press("Escape Escape i ArrowDown");
    let hottest = flat.rows.iter().max_by_key(|row| number(&row["self_ns"])).unwrap();
    let [name, _module, time] = browser.texts("#tip > *").try_into().unwrap();
    assert_eq!(flat.row("function", &name)["self_ns"], hottest["self_ns"]);
    assert_shows(&time.into(), hottest["self_ns"].clone());
}

#[test]
fn tables_name_callers_holders_and_fields() {
    let lab = market::recorded();
    let browser = &mut view(&lab, "");
    browser.press("2 /");
    browser.type_text("serve_order");
    let graph = lab.report("--view graph");
    let [callers, callees] = ["#callers", "#callees"].map(|it| table(browser, it));
    assert_eq!((callers.len(), &callers[0]["Caller"]), (1, &json!("worker")));
    assert_shows(
        &row(&callees, "Callee", "price_order")["Time"],
        graph.row("function", "price_order")["total_ns"].clone(),
    );
    assert_eq!(row(&callees, "Callee", "reserve_stock")["Calls"], "60");
    browser.click("#callees td", "price_order");
    assert_eq!(browser.text("#function-name"), "price_order");

    browser.press("3");
    let (ours, theirs) = (
        &table(browser, "#lock-table")[0],
        lab.report("--view locks").row("lock", "inventory").clone(),
    );
    assert_eq!([&ours["Lock"], &ours["Acquired"]], ["inventory", &theirs["acquired"].to_string()]);
    assert!(browser.text("#holders td.stack").starts_with("rebuild_index (market.c:"));
    assert!(browser.text("#waiters td.stack").starts_with("reserve_stock (market.c:"));

    browser.press("4 /");
    browser.type_text("teapot");
    let listed = table(browser, "#event-list");
    assert_eq!(listed.len(), 12);
    assert!(listed[0]["Fields"].as_str().unwrap().contains("item=\"teapot\""), "{listed:?}");
    let spans = lab.report("--view events").row("name", "market:serve")["total_ns"].clone();
    assert_shows(&row(&table(browser, "#event-kinds"), "Name", "market:serve")["Total"], spans);
}

#[test]
fn selecting_a_waiters_function_keeps_those_who_held_it_up() {
    let lab = market::recorded();
    let browser = &mut view(&lab, "--function reserve_stock");
    browser.press("3");
    assert!(browser.text("#holders td.stack").starts_with("rebuild_index (market.c:"));
}

#[test]
fn the_timeline_shows_what_is_under_the_pointer() {
    let lab = market::recorded();
    let browser = &mut view(&lab, "");
    let restock =
        lab.records("leave", "").into_iter().find(|it| it["name"] == "market:restock").unwrap();
    let (end, length) = (number(&restock["time"]), number(&restock["duration"]));
    for (field, time) in [("#from", end - length), ("#to", end)] {
        browser.click(field, "");
        browser.evaluate("document.activeElement.select()");
        browser.type_text(&format!("{time}ns"));
        browser.press("Enter");
    }
    browser.click("#zoom", "");
    // Its main thread is asleep then, under the span, with the lock.
    for (y, heading) in [(0.25, "Sleeping"), (0.8, "market:restock")] {
        let place = browser.place(".lane canvas", "", [0.85, y]);
        browser.hover(place);
        assert!([heading, "Waiting for a CPU"].contains(&&*browser.text("#tip strong")));
    }
    assert_shows(&browser.text("#tip span").into(), length);
    let colours = "new Set(new Uint32Array(((it) => it.getContext('2d').getImageData(0, 0, it.width, it.height))\
                   (document.querySelector('.lane canvas')).data.buffer)).size";
    assert!(number(&browser.evaluate(colours)) > 3);
}

#[test]
fn keys_alone_are_enough() {
    let lab = market::recorded();
    let browser = &mut view(&lab, "");
    browser.press("0 ArrowRight ArrowRight ArrowDown ArrowDown Enter 1");
    let selectors = format!("{} --comm worker-1", range(browser));
    assert_shows(&caption(browser), sum(&lab.records("sample", &selectors), "weight_ns"));
    browser.press("Escape ArrowDown ArrowDown Enter");
    assert_eq!(browser.texts(".ancestor"), ["all", "clone3"]);
    browser.press("2 ArrowDown");
    assert_eq!(table(browser, "#function-table")[1]["Function"], browser.text("#function-name"));
    browser.press("?");
    assert!(browser.text("dialog").contains("Invert"));

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = browser.evaluate(background);
    browser.press("Escape t");
    let dark = browser.evaluate(background);
    assert_ne!(light, dark);
    browser.call(
        "Emulation.setEmulatedMedia",
        json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}),
    );
    browser.open(&lab.path("page.html"));
    assert_eq!(browser.evaluate(background), dark);
}

#[test]
fn a_baseline_colours_what_changed() {
    let lab = market::built("market");
    lab.sh("cp market older; tracewright record -o old.twr ./older 10 0; tracewright record ./market 10 4");
    let (browser, changes) =
        (&mut view(&lab, "--baseline old.twr"), lab.report("--baseline old.twr"));
    let redness = |browser: &mut Browser, name: &str| {
        let frame = format!(
            "[...document.querySelectorAll('.frame')].find((it) => it.textContent === '{name}')"
        );
        let parts = format!("getComputedStyle({frame}).backgroundColor.match(/\\d+/g)");
        browser.evaluate(&format!("(([red, , blue]) => red - blue)({parts})")).as_i64().unwrap()
    };
    assert!(redness(browser, "apply_discounts") > 100);
    assert!(redness(browser, "render_receipt") < redness(browser, "apply_discounts") - 20);
    browser.press("b");
    assert!(!browser.texts(".frame").contains(&"apply_discounts".into()));
    browser.press("2");
    let first = &table(browser, "#function-table")[0];
    let theirs = changes.row("function", first["Function"].as_str().unwrap());
    assert_shows(
        &first["Self change"].as_str().unwrap()[1..].into(),
        changes.rows[0]["self_change_ns"].clone(),
    );
    assert_shows(&first["After"], theirs["self_ns"].clone());

    browser.press("0 ArrowRight");
    assert!(browser.text("#caption").contains("Clear the selection to compare"));
}

#[test]
fn timed_calls_alone_make_a_flame_graph() {
    let lab = market::built("market");
    lab.sh("tracewright record --calls 'market:*_*' ./market 5");
    let (browser, flat) = (&mut view(&lab, ""), lab.report(""));
    assert!(browser.texts(".frame").contains(&"apply_discounts".into()));
    browser.press("2");
    let shown = table(browser, "#function-table");
    for name in ["serve_order", "parse_request", "match_route"] {
        let (ours, theirs) = (row(&shown, "Function", name), flat.row("function", name));
        assert_shows(&ours["Self"], theirs["self_ns"].clone());
        assert_shows(&ours["Total"], theirs["total_ns"].clone());
        assert_eq!(ours["Calls"], theirs["calls"].to_string());
    }
    let shaping = "--root serve_order --fold price_order --hide match_route";
    show(&lab, browser, shaping);
    browser.press("2");
    assert_functions_agree(&lab, browser, shaping);
}
