//! Drives the page in headless Chromium.

use serde_json::{Value, json};
use std::os::unix::fs::MetadataExt;
use tracewright_flamegraph::{FlameGraph, Node, write_svg};
use tracewright_testkit::{Scratch, run_ok};

const CHROMIUM_FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync \
    --window-size=1200,800 --enable-logging=stderr --user-data-dir=profile --dump-dom";

/// Takes the steps, each an action of `driver.js` and its argument, and tells what each showed.
fn drive<const N: usize>(graph: &FlameGraph, steps: [(&str, &str); N]) -> [Value; N] {
    let mut svg = Vec::new();
    write_svg(graph, &mut svg).unwrap();
    let svg = String::from_utf8(svg).unwrap();
    let unclosed = svg.trim_end().strip_suffix("</svg>").unwrap();
    let steps = json!(steps[..]).to_string().replace('&', "&amp;").replace('<', "&lt;");
    let steps = steps.replace('>', "&gt;");

    let scratch = Scratch::new();
    scratch.write("driver.js", include_str!("driver.js"));
    let page =
        format!(r#"{unclosed}<desc id="steps">{steps}</desc><script href="driver.js"/></svg>"#);
    let page = scratch.write("page.svg", page);
    let is_root = page.metadata().unwrap().uid() == 0;
    let mut chromium = scratch.command("chromium-headless-shell");
    chromium.args(CHROMIUM_FLAGS.split_whitespace()).args(is_root.then_some("--no-sandbox"));
    let browser = run_ok(chromium.arg(format!("file://{}", page.display())));

    assert!(!browser.stdout.contains("parsererror"), "not well-formed:\n{}", browser.stdout);
    assert!(!browser.stderr.contains("Uncaught"), "{}", browser.stderr);
    let seen = browser.stdout.split("SEEN").nth(1).expect("the driver reports what it saw");
    let seen = seen.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    serde_json::from_str::<Vec<Value>>(&seen).unwrap().try_into().unwrap()
}

fn graph<'a>(nodes: impl IntoIterator<Item = (u32, &'a str, u64)>) -> FlameGraph {
    let node = |(depth, name, weight): (u32, &str, u64)| {
        let module = (depth > 0).then(|| "libshop.so".into());
        Node { name: name.into(), module, depth, weight, baseline: None }
    };
    FlameGraph {
        title: "Shop".into(),
        notes: vec![],
        nodes: nodes.into_iter().map(node).collect(),
        format_weight: Box::new(|weight| format!("{weight} ns")),
    }
}

fn shop() -> FlameGraph {
    graph([
        (0, "shop", 800),
        (1, "parse", 400),
        (2, "parse_item", 200),
        (3, "operator[]", 100),
        (1, "pay", 400),
        (0, "sh", 200),
        (1, "parse", 100),
    ])
}

#[test]
fn a_click_zooms_and_the_button_or_escape_resets() {
    let [first, zoomed, reset, _, escaped] = drive(
        &shop(),
        [("look", ""), ("click", "parse"), ("button", "reset"), ("click", "sh"), ("key", "Escape")],
    );
    let whole = [
        "shop 80%",
        "parse 40%",
        "parse_item 20%",
        "operator[] 10%",
        "pay 40%",
        "sh 20%",
        "parse 10%",
    ];
    assert_eq!(first["frames"], json!(whole));
    assert_eq!(
        zoomed["frames"],
        json!(["shop 100%", "parse 100%", "parse_item 50%", "operator[] 25%"])
    );
    assert_eq!(reset, first);
    assert_eq!(escaped, first);
}

#[test]
fn search_counts_nested_matches_once() {
    let [first, nested, literal, pattern, zoomed, invalid, cleared] = drive(
        &shop(),
        [
            ("key", "/"),
            ("type", "PARSE"),
            ("type", "r[]"),
            ("type", "^pay$|item"),
            ("click", "shop"),
            ("type", "("),
            ("key", "Escape"),
        ],
    );
    assert_eq!(nested["matches"], json!(["parse", "parse_item", "parse"]));
    assert_eq!(nested["status"], "Matched 50.00% of all");
    assert_eq!(literal["matches"], json!(["operator[]"]));
    assert_eq!(pattern["matches"], json!(["parse_item", "pay"]));
    assert_eq!(zoomed["status"], "Matched 60.00% of all, 75.00% of the zoom");
    assert_eq!(invalid["status"], "No matches");
    assert_eq!((&cleared["status"], &cleared["frames"]), (&first["status"], &zoomed["frames"]));
}

#[test]
fn hovering_shows_name_module_time_and_share() {
    let [hovered] = drive(&shop(), [("hover", "pay")]);
    assert_eq!(hovered["details"], json!(["pay", "libshop.so\n400 ns, 40.00% of all"]));
}

#[test]
fn names_stay_text() {
    let name = "</script>]]><b a=\"'\">&amp;\0\x1b\r\n\u{ffff}é";
    let shown = "</script>]]><b a=\"'\">&amp;␀␛␍␊\u{fffd}é";
    let node =
        Node { name: name.into(), module: Some(name.into()), depth: 0, weight: 1, baseline: None };
    let graph = FlameGraph {
        title: name.into(),
        notes: vec!["<a>\0".into()],
        nodes: vec![node],
        ..graph([])
    };
    let [hovered] = drive(&graph, [("hover", shown)]);
    assert_eq!(hovered["details"], json!([shown, format!("{shown}\n1 ns, 100.00% of all")]));
    assert_eq!((&hovered["text"][0], &hovered["text"][2]), (&json!(shown), &json!("<a>␀")));
}

#[test]
fn the_bottom_of_a_deep_stack_can_be_reached() {
    let stack = (0..2000).map(|depth| (depth, "recurse", 100)).chain([(2000, "leaf", 10)]);
    let [zoomed] = drive(&graph(stack), [("click", "leaf")]);
    assert_eq!(zoomed["frames"][2000], "leaf 100%");
}

#[test]
fn the_page_says_what_it_leaves_out() {
    let [narrow] =
        drive(&graph([(0, "shop", 1_000_000), (1, "a", 9), (2, "b", 9)]), [("look", "")]);
    assert_eq!(narrow["frames"], json!(["shop 100%"]));
    assert!(narrow["text"][1].as_str().unwrap().contains("2 frames under 0.01% are not drawn"));

    let [empty] = drive(&graph([]), [("look", "")]);
    assert_eq!(empty["text"], json!(["Shop", "No samples to show."]));
}
