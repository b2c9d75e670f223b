//! One name with all that could end a string, a tag, a frame or a line, or drive a terminal.

use crate::lab::Lab;
use crate::market;
use crate::page::view;
use serde_json::{Value, json};
use tracewright_testkit::Browser;

/// The kernel keeps 15 bytes of a thread's name, so the worst comes first.
const NAME: &str = "</script>\"';\n\x1b[2J<img src=x onerror=alert(1)>]]>\u{9b}&amp;\\ /*DATA*/";
const SPELLED: &str =
    r#"</script>"';\n\u{1b}[2J<img src=x onerror=alert(1)>]]>\u{9b}&amp;\ /*DATA*/"#;

/// It is a function's name, an event's field, an argument, a label and the start of a thread's name.
fn recorded() -> Lab {
    let lab = market::built("hostile");
    lab.write("name", NAME);
    lab.sh(r#"name=$(cat name); objcopy --strip-debug --redefine-sym "victim=$name" hostile
        script -qec 'tracewright record --label "key=$(cat name)" --cpu -e "bad:*" --calls "hostile:*script*" \
            --live --stacks ./hostile "$(cat name)"' /dev/null >terminal"#);
    lab
}

#[test]
fn in_the_page() {
    let lab = recorded();
    let browser = &mut view(&lab, "");
    assert!(browser.texts(".frame").contains(&SPELLED.into()));
    assert!(
        browser.text("#title").contains("<img src=x") && browser.text("#facts").contains(SPELLED)
    );
    assert!(browser.text(".lane button").starts_with(r#"</script>"';\n\u{1b}["#));
    let place = browser.place(".frame", "<img", [0.5; 2]);
    browser.hover(place);
    assert_eq!(browser.text("#tip strong"), SPELLED);
    browser.press("2");
    browser.click("#function-table td[title*='<img']", "");
    assert_eq!(browser.text("#function-name"), SPELLED);
    browser.press("4");
    browser.click("#event-list td", "bad:event");
    assert!(browser.text("#event-details").contains(r#"text="</script>\"';\n\u{1b}[2J<img"#));
    assert_eq!(
        browser.evaluate("[document.images.length, document.scripts.length]"),
        json!([0, 3])
    );
}

#[test]
fn in_the_flame_graph_and_folded_stacks() {
    let lab = recorded();
    let svg = lab.sh("tracewright export --format svg | tee flame.svg").stdout;
    assert!(!svg.contains(['\x1b', '\u{9b}']));
    let mut browser = Browser::start();
    browser.open(&lab.path("flame.svg"));
    let pictured = NAME.replace('\n', "␊").replace('\x1b', "␛").replace('\u{9b}', "\u{fffd}");
    assert!(browser.texts("#frames text").contains(&pictured));
    assert_eq!(browser.evaluate("document.querySelectorAll('script, img, parsererror').length"), 1);

    let folded = lab.sh("tracewright export --format folded --function main").stdout;
    let kept = NAME.replace(';', ":").replace(char::is_control, "\u{fffd}");
    assert!(folded.lines().all(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().is_ok()));
    assert!(folded.contains(&format!(";main;{kept}")), "{folded}");
}

#[test]
fn in_ctf() {
    let lab = recorded();
    let metadata = lab.sh("tracewright export --format ctf -o ctf; cat ctf/metadata").stdout;
    assert!(!metadata.contains(['\x1b', '\u{9b}']), "{metadata}");
    let read = lab.sh("babeltrace2 ctf");
    assert!(read.stderr.is_empty() && read.stdout.contains("bad:event"), "{read:?}");
    let events = lab.records("event", "ctf");
    assert_eq!(events.iter().find(|it| it["name"] == "bad:event").unwrap()["fields"]["text"], NAME);
    assert!(Value::from(events).to_string().matches("onerror").count() > 3);
}

#[test]
fn on_the_terminal() {
    let lab = recorded();
    let mut commands = Vec::from(
        ["print", "report --baseline trace.twr", "report --function x", "list hostile"]
            .map(String::from),
    );
    let views = "flat tree callers graph pairs slowest lines annotate processes threads modules events health";
    commands.extend(views.split(' ').map(|view| format!("report --view {view}")));
    let mut shown = std::fs::read_to_string(lab.path("terminal")).unwrap();
    for command in commands {
        shown += &lab.sh(&format!("tracewright {command} 2>&1")).stdout;
    }
    assert!(shown.matches(SPELLED).count() > 8, "{shown}");
    for raw in ["\x1b[2J", "\u{9b}", ";\n", ";\r\n"] {
        assert!(
            !shown.contains(raw),
            "{raw:?} in {:?}",
            shown.lines().find(|line| line.contains(raw))
        );
    }
    assert_eq!(lab.records("event", "")[0]["fields"]["text"], NAME);
}
