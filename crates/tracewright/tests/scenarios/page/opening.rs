//! Where the page goes, and what it needs.

use super::view;
use crate::lab::Lab;
use crate::market;

#[test]
fn the_browser_opens_unless_a_file_is_named() {
    let lab = Lab::new();
    lab.sh(r#"tracewright record true; printf '#!/bin/sh\necho "$@" >>opened\n' >bin/xdg-open; chmod +x bin/xdg-open"#);
    lab.sh("unset BROWSER; tracewright view -o named.html; test ! -e opened; tracewright view");
    lab.until("test -s opened");
    let opened =
        lab.sh("cat opened; cmp named.html trace.twr.html; stat -c %a trace.twr.html").stdout;
    assert_eq!(opened, format!("{}\n600\n", lab.path("trace.twr.html").display()));
    lab.fails("BROWSER=absent tracewright view", 0, &["no browser opened", "open trace.twr.html"]);
    lab.fails("tracewright view -o trace.twr", 1, &["it is the recording"]);
}

#[test]
fn warnings_come_first_and_nothing_is_fetched() {
    let lab = market::built("market");
    lab.sh("tracewright record --cpu -e market:sold -e market:sould ./market 5; truncate -s -1 trace.twr");
    let browser = &mut view(&lab, "");
    let printed = lab.sh("tracewright view -o again.html").stderr.replace('`', "");
    let messages: Vec<_> = printed.lines().filter_map(|it| it.strip_prefix("warning: ")).collect();
    assert!(messages.concat().contains("market:sould") && messages.concat().contains("cut short"));
    assert_eq!(browser.texts("#warnings strong"), messages);
    assert!(
        browser.place("#warnings", "", [0.0; 2])[1] < browser.place("#timeline", "", [0.0; 2])[1]
    );
    assert_eq!(browser.text("#summarised"), "");
    let fetched: Vec<_> = browser.requests().iter().filter(|it| !it.starts_with("data:")).collect();
    assert_eq!(fetched, [&format!("file://{}", lab.path("page.html").display())]);
}

mod long_tier {
    use super::*;

    #[test]
    fn every_tab_works_with_little_or_nothing_to_show() {
        let lab = market::built("market");
        lab.sh(&format!("cp {}/tests/recordings/version-1.twr .", env!("CARGO_MANIFEST_DIR")));
        lab.sh("for source in '-e market:sold' '--count market:serve_order' --locks --off-cpu; do
                tracewright record -o ./${source%% *}.twr $source ./market 2
            done");
        let mut browser = view(&lab, "version-1.twr");
        for (arguments, words) in [
            ("./-e.twr", "market:sold"),
            ("./--count.twr", "serve_order"),
            ("./--locks.twr", "inventory"),
            ("./--off-cpu.twr", "of sleep"),
            ("./--count.twr --since 1h", "No function is in this selection"),
        ] {
            lab.sh(&format!("tracewright view -o page.html {arguments}"));
            browser.open(&lab.path("page.html"));
            let tabs =
                ["1", "2", "3", "4", "5", "o", "0 ArrowRight w z 1 i ArrowDown"].map(|keys| {
                    browser.press(keys);
                    browser.texts("#caption, td, .empty").join(" ")
                });
            assert!(
                tabs.concat().contains(words) && !tabs.concat().contains("NaN"),
                "{arguments}: {tabs:?}"
            );
        }
    }
}
