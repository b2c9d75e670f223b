//! The page's figures against those of `report`, for random selections.

use super::shop::{self, Dice, LENGTH, PID};
use super::{address, assert_shows, row, table};
use crate::lab::{Lab, number};
use crate::market::sum;
use serde_json::Value;
use std::ops::Range;
use tracewright_testkit::Browser;

const WEIGHTS: [&str; 5] = ["cpu", "sleep", "wall", "wait", "blame"];
const FUNCTIONS: [&str; 7] = [
    "libc.so.6:start_thread",
    "libc.so.6:malloc",
    "shop:serve",
    "shop:price",
    "shop:round",
    "shop:pack",
    "shop:reserve",
];

/// One selection, spelled in both ways.
#[derive(Default)]
struct Case {
    fragment: String,
    /// The flags that choose times and threads.
    selectors: String,
    shaping: String,
    weight: &'static str,
}

impl Case {
    fn random(seed: u64) -> Self {
        let mut dice = Dice(seed << 32);
        let mut case = Self { weight: dice.pick::<&str>(&WEIGHTS), ..Self::default() };
        case.fragment = format!("weight={}", case.weight);
        if dice.below(3) > 0 {
            let from = dice.below(LENGTH / 2);
            let to = from + 1 + dice.below(LENGTH / 2);
            case.fragment += &format!("&range={from}ns..{to}ns");
            case.selectors += &format!(" --since {from}ns --until {to}ns");
        }
        if dice.below(2) > 0 {
            let tid = PID + dice.below(2) as u32;
            case.fragment += &format!("&threads={PID}/{tid},{PID}/{}", PID + 2);
            case.selectors += &format!(" --tid {tid},{}", PID + 2);
        }
        for _ in 0..dice.below(4) {
            let action = dice.pick(&["hide", "hide", "fold", "root"]);
            let function = dice.pick(&FUNCTIONS);
            case.fragment += &format!("&{action}={function}");
            case.shaping += &format!(" --{action} {function}");
        }
        if dice.below(3) == 0 {
            case.fragment += "&own-code";
            case.shaping += " --own-code";
        }
        case
    }
}

/// Like [`table`], with each function's whole name.
fn table_with_whole_names(browser: &mut Browser, selector: &str, column: &str) -> Vec<Value> {
    let mut rows = table(browser, selector);
    let titles =
        format!("[...document.querySelectorAll('{selector} .name')].map((it) => it.title)");
    let names = browser.evaluate(&titles);
    rows.iter_mut().zip(names.as_array().unwrap()).for_each(|(row, it)| row[column] = it.clone());
    rows
}

/// A share such as `12.5%` is the exact one, rounded.
#[track_caller]
fn assert_share(shown: &Value, part: &Value, whole: u64) {
    let percent: f64 = shown.as_str().unwrap().trim_matches(['<', '>', '%']).parse().unwrap();
    let exact = 100.0 * number(part) as f64 / whole as f64;
    assert!((percent - exact).abs() <= 0.1, "{shown} is not {exact}%");
}

/// Compares the tab of functions with `report`, and gives the rows of that.
#[track_caller]
pub fn assert_functions_agree(lab: &Lab, browser: &mut Browser, flags: &str) -> Vec<Value> {
    let mut report = lab.report(&format!("--view flat {flags}")).rows;
    report.retain(|it| it["total_ns"] != 0);
    let whole = sum(&report, "self_ns");
    assert_shows(&browser.text("#caption").into(), whole);
    let mut shown = table_with_whole_names(browser, "#function-table", "Function");
    // The report has this remark in its trees only.
    shown.retain(|it| !it["Function"].as_str().unwrap().starts_with("[incomplete"));
    assert_eq!(shown.len(), report.len(), "{flags}: {shown:#?} {report:#?}");
    for theirs in &report {
        let is_same =
            |it: &&Value| it["Function"] == theirs["function"] && it["Module"] == theirs["module"];
        let ours = shown.iter().find(is_same).unwrap_or_else(|| panic!("{flags}: {theirs}"));
        for (title, key) in [("Self", "self_ns"), ("Total", "total_ns")] {
            assert_shows(&ours[title], theirs[key].clone());
            assert_share(&ours[format!("{title} %")], &theirs[key], whole);
        }
    }
    report
}

/// Compares the chosen function's callers, callees and lines.
fn assert_chosen_function_agrees(lab: &Lab, browser: &mut Browser, flags: &str) {
    let name = browser.text("#function-name");
    if name.starts_with('[') {
        return;
    }
    let graph = lab.report(&format!("--view graph {flags}"));
    for (side, title) in [("callers", "Caller"), ("callees", "Callee")] {
        let mut shown = table_with_whole_names(browser, &format!("#{side}"), title);
        shown.retain(|it| !it[title].as_str().unwrap().starts_with("[incomplete"));
        let edges = graph.row("function", &name)[side].as_array().unwrap();
        assert_eq!(shown.len(), edges.len(), "{name}: {shown:#?} {edges:#?}");
        for edge in edges {
            let ours = row(&shown, title, edge["function"].as_str().unwrap());
            assert_shows(&ours["Time"], edge["total_ns"].clone());
        }
    }
    browser.press("5");
    let shown = table(browser, "#lines");
    let mut lines = lab.report(&format!("--view lines {flags}")).rows;
    lines.retain(|it| it["function"] == name);
    assert_eq!(shown.len(), lines.len(), "{name}: {shown:#?} {lines:#?}");
    for theirs in lines {
        let ours = row(&shown, "Line", &theirs["line"].to_string().replace("null", ""));
        assert_shows(&ours["Self"], theirs["self_ns"].clone());
        assert_shows(&ours["Total"], theirs["total_ns"].clone());
    }
}

fn assert_locks_agree(lab: &Lab, browser: &mut Browser, flags: &str) {
    browser.press("3");
    let shown = table(browser, "#lock-table");
    let locks = lab.report(&format!("--view locks {flags}")).rows;
    assert_eq!(shown.len(), locks.len(), "{shown:#?} {locks:#?}");
    for (index, theirs) in locks.iter().enumerate() {
        let name = theirs["lock"].as_str().unwrap();
        let ours = row(&shown, "Lock", name);
        assert_shows(&ours["Wait"], theirs["wait_ns"].clone());
        assert_shows(&ours["Longest"], theirs["max_ns"].clone());
        assert_eq!(ours["Waits"], theirs["waits"].to_string());
        if index > 0 {
            continue;
        }
        browser.click("#lock-table td", name);
        for side in ["holders", "waiters"] {
            let stacks = theirs[side].as_array().unwrap();
            let shown = table(browser, &format!("#{side}"));
            assert_eq!(shown.len(), stacks.len(), "{shown:#?} {stacks:#?}");
            for (ours, theirs) in shown.iter().zip(stacks) {
                assert_shows(&ours["Wait"], theirs["wait_ns"].clone());
            }
        }
    }
}

pub fn random_selections_agree(lab: &Lab, browser: &mut Browser, seeds: Range<u64>) {
    for seed in seeds {
        let Case { fragment, selectors, shaping, weight } = Case::random(seed);
        println!("seed {seed}: {fragment}");
        browser.open_url(&address(lab, &format!("tab=functions&{fragment}")));
        browser.until("!document.querySelector('#functions').hidden");
        assert_eq!(browser.text("#notice"), "");
        let flags = format!("--weight {weight} {selectors} {shaping}");
        let rows = assert_functions_agree(lab, browser, &flags);
        if !rows.is_empty() {
            browser.press(&format!("2{}", " ArrowDown".repeat(seed as usize % 3)));
            assert_chosen_function_agrees(lab, browser, &flags);
        }
        assert_locks_agree(lab, browser, &format!("{selectors} {shaping}"));

        browser.press("4");
        let kinds = table(browser, "#event-kinds");
        let events = lab.report(&format!("--view events {selectors}")).rows;
        for theirs in events.iter().filter(|it| it["count"] != 0) {
            let ours = row(&kinds, "Name", theirs["name"].as_str().unwrap());
            assert_eq!(ours["Count"], theirs["count"].to_string());
            for (title, key) in [("Total", "total_ns"), ("Longest", "max_ns")] {
                match &theirs[key] {
                    Value::Null => assert_eq!(ours[title], ""),
                    exact => assert_shows(&ours[title], exact.clone()),
                }
            }
        }
    }
}

#[test]
fn a_few_random_selections_agree_with_the_report() {
    let lab = shop::recorded();
    random_selections_agree(&lab, &mut super::view(&lab, ""), 0..3);
}
