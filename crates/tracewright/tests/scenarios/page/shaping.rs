//! Hiding, folding and rooting, long names, and a function's source.

use super::agreement::assert_functions_agree;
use super::{address, assert_shows, row, shop, show, table};
use crate::lab::Lab;
use tracewright_testkit::Browser;

pub fn frames_are_shaped_listed_and_undone(lab: &Lab, browser: &mut Browser) {
    let unshaped = browser.texts(".frame");
    browser.right_click(".frame", "serve");
    browser.click("#menu button", "Root");
    assert_eq!(browser.texts(".frame")[..2], ["all", "serve"]);
    browser.press("2");
    browser.click("#function-table td", "price");
    browser.press("f");
    browser.right_click("#function-table td", "malloc");
    browser.click("#menu button", "Hide");
    assert_eq!(browser.texts("#rules li"), ["Rootserve×", "Foldprice×", "Hidemalloc×"]);
    assert_functions_agree(lab, browser, "--root serve --fold price --hide malloc");

    browser.click("#rules li:nth-child(2) button", "");
    assert_functions_agree(lab, browser, "--root serve --hide malloc");
    browser.click("#undo", "");
    assert_eq!(browser.texts("#rules span"), ["serve", "price", "malloc"]);
    browser.press("u u u 1");
    assert_eq!(browser.texts(".frame"), unshaped);

    let flags = "--hide 'p*' --fold libc.so.6:malloc --own-code --hide absent";
    show(lab, browser, flags);
    let listed =
        ["Foldlibc.so.6:malloc×", "Hidep*×", "Hideabsentmatches nothing×", "Own code only×"];
    assert_eq!(browser.texts("#rules li"), listed.map(|it| it.replace("libc.so.6:", "")));
    assert!(browser.text("#warnings").contains("--hide absent matched nothing"));
    browser.press("2");
    assert_functions_agree(lab, browser, flags);
    browser.press("u u u u");
    browser.reload();
    assert_functions_agree(lab, browser, "");
}

pub fn long_names_keep_their_own_name_and_stay_apart(_: &Lab, browser: &mut Browser) {
    browser.resize(900, 900);
    browser.press("2");
    let names = browser.texts("#function-table .name");
    let pushes: Vec<_> = names.iter().filter(|name| name.ends_with("::push_back")).collect();
    assert!(pushes.len() == 2 && pushes[0] != pushes[1], "{names:?}");
    let cut = "[...document.querySelectorAll('.name, html')].filter((it) => it.scrollWidth > it.clientWidth).length";
    assert_eq!(browser.evaluate(cut), 0);
    browser.click("#function-table td", "Receipt");
    browser.press("c");
    assert_eq!(browser.evaluate("getSelection().toString()"), shop::push_back("Receipt"));
    browser.resize(1440, 900);
}

pub fn source_is_in_the_page_only_on_request(lab: &Lab, browser: &mut Browser) {
    browser.open_url(&address(lab, "tab=functions&function=shop:price"));
    browser.press("2 Enter");
    assert!(browser.text("#source-advice").contains("view --source"));
    let bare = table(browser, "#lines");
    assert_eq!(bare.iter().map(|it| &it["Line"]).collect::<Vec<_>>(), ["20", "21", "23"]);
    let code = "import('page/data.mjs').then((it) => JSON.stringify(it.data).includes('line_'))";
    assert_eq!(browser.evaluate_in_page(code), false);

    show(lab, browser, "--source");
    assert_eq!(browser.evaluate_in_page(code), true);
    browser.click(".frame", "price");
    browser.press("v");
    let lines = table(browser, "#lines");
    let annotated = lab.report("--view annotate --function price").rows;
    assert_eq!(lines.len(), annotated.len());
    for (ours, theirs) in lines.iter().zip(&annotated) {
        assert_eq!(ours["Line"], theirs["line"].to_string());
        assert_eq!(ours["Code"], theirs["text"].as_str().unwrap().replace('\t', "    "));
        assert_shows(&ours["Self"], theirs["self_ns"].clone());
        assert_shows(&ours["Total"], theirs["total_ns"].clone());
    }
    assert!(row(&lines, "Line", "21")["Code"].as_str().unwrap().ends_with(shop::HOSTILE));
    assert_eq!(browser.evaluate("document.images.length"), 0);

    // Without its source, `report` shows the instructions.
    lab.sh("mv shop.cpp away.cpp");
    let annotated = lab.report("--view annotate --function price").rows;
    lab.sh("mv away.cpp shop.cpp");
    let instructions = table(browser, "#instructions");
    assert_eq!(instructions.len(), annotated.len());
    for (ours, theirs) in instructions.iter().zip(&annotated) {
        assert_eq!([&ours["Address"], &ours["Code"]], [&theirs["address"], &theirs["text"]]);
    }
    let hot = row(&instructions, "Line", "21");
    assert_eq!(hot["Self"], row(&lines, "Line", "21")["Self"]);
}
