//! Headless Chromium, driven through its debugging pipe with the pointer and the keys of a user.

use crate::Scratch;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

const START: &str = "exec chromium-headless-shell --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync \
    --user-data-dir=profile --remote-debugging-pipe \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1";
/// A promise that resolves once all earlier changes have been drawn.
const TWO_FRAMES: &str =
    "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))";

/// A browser with one tab. An exception in the page, or any error that it logs, fails the test.
pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    last_id: u64,
    /// The URLs that pages have requested so far.
    pub requests: Vec<String>,
    _profile: Scratch,
}

impl Browser {
    /// Starts Chromium with a new profile, and a blank tab of 1440 by 900 pixels.
    pub fn start() -> Self {
        let profile = Scratch::new();
        let is_root = profile.dir().metadata().unwrap().uid() == 0;
        let mut chromium = profile.command("sh");
        chromium.args(["-c", START, "sh"]).args(is_root.then_some("--no-sandbox"));
        let mut process = chromium.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self {
            process,
            answers,
            session: None,
            last_id: 0,
            requests: Vec::new(),
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser
            .call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        let screen = json!({"width": 1440, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser
    }

    /// Calls a method of the DevTools protocol, and returns its result.
    #[track_caller]
    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.last_id += 1;
        let mut message = json!({"id": self.last_id, "method": method, "params": parameters});
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert!(bytes.pop().is_some(), "Chromium ended; `cargo xtask test` installs it");
            let mut answer: Value = serde_json::from_slice(&bytes).unwrap();
            let is_error = answer["method"] == "Runtime.exceptionThrown"
                || answer["params"]["entry"]["level"] == "error"
                || answer.get("error").or(answer["result"].get("exceptionDetails")).is_some();
            assert!(!is_error, "at {method}: {:.3000}", answer.to_string());
            self.requests.extend(answer["params"]["request"]["url"].as_str().map(Into::into));
            if answer["id"] == self.last_id {
                return answer["result"].take();
            }
        }
    }

    /// Loads a file, and returns when the page has drawn itself and is no longer busy.
    #[track_caller]
    pub fn open(&mut self, page: &Path) {
        self.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        let is_ready =
            "document.readyState === 'complete' && !document.querySelector('[aria-busy]')";
        assert!((0..10_000).any(|_| self.evaluate(is_ready) == true), "the page never opened");
    }

    /// Evaluates JavaScript once earlier changes have been drawn, and returns its value.
    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let expression = format!("{TWO_FRAMES}.then(() => {expression})");
        let asked = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        self.call("Runtime.evaluate", asked)["result"]["value"].take()
    }

    /// Returns the text of each visible element that matches the CSS selector.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = self.evaluate(&format!("{}.map((it) => it.textContent)", shown(selector)));
        serde_json::from_value(texts).unwrap()
    }

    /// Returns the texts of the visible elements that match the CSS selector, concatenated.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).concat()
    }

    /// Returns a position in pixels, in the first visible element that matches `selector` and
    /// contains `text`. `x` and `y` are fractions of its width and height. The element is scrolled
    /// into view.
    #[track_caller]
    pub fn place(&mut self, selector: &str, text: &str, [x, y]: [f64; 2]) -> [f64; 2] {
        let element =
            format!("{}.find((it) => it.textContent.includes({}))", shown(selector), json!(text));
        let place = format!(
            "((it) => {{ it.scrollIntoView({{block: 'nearest'}}); const box = it.getBoundingClientRect(); \
             return [box.x + {x} * box.width, box.y + {y} * box.height]; }})({element})"
        );
        serde_json::from_value(self.evaluate(&place)).unwrap()
    }

    fn mouse(&mut self, kind: &str, [x, y]: [f64; 2], button: &str) {
        let event = json!({"type": kind, "x": x, "y": y, "button": button, "clickCount": 1});
        self.call("Input.dispatchMouseEvent", event);
    }

    /// Moves the pointer to a position that [`place`](Self::place) has returned.
    pub fn hover(&mut self, place: [f64; 2]) {
        self.mouse("mouseMoved", place, "none");
    }

    /// Presses the left button at `from`, and releases it at `to`.
    pub fn drag(&mut self, from: [f64; 2], to: [f64; 2]) {
        self.mouse("mousePressed", from, "left");
        self.mouse("mouseMoved", to, "left");
        self.mouse("mouseReleased", to, "left");
    }

    /// Clicks the middle of the first visible element that matches `selector` and contains `text`.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let place = self.place(selector, text, [0.5; 2]);
        self.drag(place, place);
    }

    /// Presses keys in turn. `keys` has their names, such as `/` and `ArrowDown`, with spaces
    /// between them.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            let text = match key {
                "Enter" => "\r",
                _ if key.len() == 1 => key,
                _ => "",
            };
            let code =
                [("Enter", 13), ("Escape", 27), ("Tab", 9)].into_iter().find(|it| it.0 == key);
            for kind in ["keyDown", "keyUp"] {
                let event = json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code.map_or(0, |it| it.1)});
                self.call("Input.dispatchKeyEvent", event);
            }
            self.evaluate("0");
        }
    }

    /// Inserts text into the element that has the focus, without key events.
    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }
}

fn shown(selector: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].filter((it) => it.checkVisibility())",
        json!(selector)
    )
}

impl Drop for Browser {
    /// Chromium and all its processes end when its pipe is closed.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = std::io::copy(&mut self.answers, &mut std::io::sink());
        let _ = self.process.wait();
    }
}
