//! The URL's fragment: copied links, reloading, Back, and links that are damaged.

use super::{address, shop};
use crate::lab::Lab;
use tracewright_testkit::Browser;

/// All that the user sees of the state.
fn seen(browser: &mut Browser) -> Vec<String> {
    let controls = "[...document.querySelectorAll('input, select')]\
                    .map((it) => `${it.value} ${it.checked}`).join()";
    let mut texts = browser.texts(
        "#caption, #selected, #rules li, .frame, .ancestor, td, th[aria-sort], #function-name, \
         [aria-selected=true], [aria-pressed=true]",
    );
    texts.push(browser.evaluate(controls).to_string());
    texts
}

pub fn links_reloads_and_back_bring_each_view_back(lab: &Lab, browser: &mut Browser) {
    let steps: [&dyn Fn(&mut Browser); 10] = [
        &|it| it.click(".frame", "serve"),
        &|it| it.press("i"),
        &|it| it.choose("#weight", "sleep"),
        &|it| {
            let [from, to] = [0.15, 0.6].map(|x| it.place(".lane canvas", "", [x, 0.2]));
            it.drag(from, to);
        },
        &|it| it.click(".lane button", "packer"),
        &|it| it.click("#tab-functions", ""),
        &|it| it.click("#function-table td", "round"),
        &|it| it.click("#actions button", "Hide"),
        &|it| it.click("#function-table th", "Total"),
        &|it| {
            // All of the typing is one step.
            it.press("/ p a");
            it.type_text("|<b>&#=%");
            it.until("location.hash.includes('%25')");
        },
    ];
    let mut views = vec![seen(browser)];
    for step in steps {
        step(browser);
        let view = seen(browser);
        assert!(!views.contains(&view), "step {} changed nothing", views.len());
        views.push(view);
    }
    let link = browser.evaluate("location.href").as_str().unwrap().to_owned();
    let last = views.pop().unwrap();
    browser.reload();
    assert_eq!(seen(browser), last, "{link}");
    for view in views.iter().rev() {
        browser.go_back();
        assert_eq!(&seen(browser), view);
    }
    // A link also fits a page that has been written again.
    lab.sh("tracewright view --source -o again.html");
    browser.open_url(&link.replace("page.html", "again.html"));
    assert_eq!(seen(browser), last, "{link}");
    assert_eq!(browser.text("#notice"), "");
}

pub fn a_damaged_link_opens_the_default_view(lab: &Lab, browser: &mut Browser) {
    let default = seen(browser);
    for damage in [
        "tab=constructor",
        "weight=gold",
        "range=1s..0.5s",
        "range=1s..9s",
        "threads=100/7",
        "zoom=nowhere",
        "hide=shop:absent",
        "search=%E0%A4%A",
        "sort=__proto__:x",
        "__proto__=1",
        "<img src=x onerror=alert(1)>",
    ] {
        browser.open_url(&address(lab, &format!("invert=1&{damage}")));
        browser.until("!document.querySelector('#notice').hidden");
        assert_eq!(seen(browser), default, "{damage}");
        browser.open_url(&address(lab, "tab=locks"));
        browser.until("document.querySelector('#notice').hidden");
    }
    browser.open_url(&address(lab, "tab=func"));
    browser.reload();
    assert!(browser.text("#notice").contains("damaged"));
    assert_eq!(seen(browser), default);

    browser.open_url(&address(lab, &format!("tab=functions&search={}", shop::HOSTILE)));
    browser.until("document.querySelector('#function-table .empty')");
    assert!(browser.text("#function-table").contains(shop::HOSTILE));
    assert_eq!(browser.evaluate("document.images.length"), 0);
}
