//! A headless browser, driven with the pointer and the keys of a user.

mod chromium;
mod firefox;

use serde_json::{Value, json};
use std::path::Path;

const IS_READY: &str =
    "document.readyState === 'complete' && !document.querySelector('[aria-busy]')";
/// A promise that resolves once all earlier changes have been drawn.
const TWO_FRAMES: &str =
    "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Button {
    Left,
    Right,
}

/// What the pointer does at a place.
#[derive(Clone, Copy)]
enum Motion {
    Hover,
    Press(Button),
    Drag(Button),
    Release(Button),
}

/// What differs between browsers.
trait Driver {
    fn call(&mut self, method: &str, parameters: Value) -> Value;
    fn resize(&mut self, width: u32, height: u32);
    fn navigate(&mut self, url: &str);
    fn reload(&mut self);
    /// Evaluates JavaScript that gives a promise, and waits for its value.
    fn settle(&mut self, promise: &str) -> Value;
    fn mouse(&mut self, motion: Motion, place: [f64; 2]);
    fn press(&mut self, key: &str);
    fn type_text(&mut self, text: &str);
    /// `None` if the browser does not tell.
    fn requests(&self) -> Option<&[String]>;
}

/// A browser with one tab. An exception in the page fails the test, and in Chromium so does any
/// error that it logs.
pub struct Browser(Box<dyn Driver>);

impl Browser {
    /// Starts Chromium with a new profile, and a blank tab of 1440 by 900 pixels.
    pub fn start() -> Self {
        Self::with(Box::new(chromium::Chromium::start()))
    }

    /// Starts Firefox in the same way. Only the long tier installs it.
    pub fn start_firefox() -> Self {
        Self::with(Box::new(firefox::Firefox::start()))
    }

    fn with(mut driver: Box<dyn Driver>) -> Self {
        driver.resize(1440, 900);
        Self(driver)
    }

    /// Calls a method of the browser's own protocol, DevTools or Marionette, and returns its result.
    #[track_caller]
    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.0.call(method, parameters)
    }

    /// The URLs that pages have requested so far, in Chromium.
    pub fn requests(&self) -> &[String] {
        self.0.requests().expect("only Chromium tells of requests")
    }

    /// Gives the tab this size, in pixels.
    pub fn resize(&mut self, width: u32, height: u32) {
        self.0.resize(width, height);
        self.until(&format!("innerWidth === {width}"));
    }

    /// Loads a file afresh, and returns when the page has drawn itself and is no longer busy.
    #[track_caller]
    pub fn open(&mut self, page: &Path) {
        // A URL that differs only in its fragment would not load the file again.
        self.0.navigate("about:blank");
        self.open_url(&format!("file://{}", page.display()));
    }

    /// Like [`open`](Self::open). If only the fragment differs, the page stays and is told so.
    #[track_caller]
    pub fn open_url(&mut self, url: &str) {
        self.0.navigate(url);
        self.until(IS_READY);
    }

    /// Loads the page again, from the URL that it has now.
    #[track_caller]
    pub fn reload(&mut self) {
        self.0.reload();
        self.until(IS_READY);
    }

    /// Goes back to the fragment before.
    #[track_caller]
    pub fn go_back(&mut self) {
        self.evaluate(
            "new Promise((done) => (addEventListener('popstate', () => done(0)), history.back()))",
        );
    }

    /// Waits until a JavaScript expression is true.
    #[track_caller]
    pub fn until(&mut self, condition: &str) {
        let test = format!("Boolean({condition})");
        assert!((0..2000).any(|_| self.evaluate(&test) == true), "never true: {condition}");
    }

    /// Evaluates JavaScript once earlier changes have been drawn, and returns its value.
    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.0.settle(&format!("{TWO_FRAMES}.then(() => {expression})"))
    }

    /// Evaluates JavaScript that gives a promise, as one of the page's own scripts. So it can import
    /// the page's modules.
    #[track_caller]
    pub fn evaluate_in_page(&mut self, promise: &str) -> Value {
        let source = json!(format!(
            "((script) => {promise}.then((it) => (script.id = 'done', script.title = JSON.stringify(it))))\
             (document.currentScript)"
        ));
        self.evaluate(&format!(
            "void document.head.append(Object.assign(document.createElement('script'), {{text: {source}}}))"
        ));
        self.until("document.querySelector('script#done')");
        let answer = self
            .evaluate("((it) => (it.remove(), it.title))(document.querySelector('script#done'))");
        serde_json::from_str(answer.as_str().unwrap()).unwrap()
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

    /// Moves the pointer to a position that [`place`](Self::place) has returned.
    pub fn hover(&mut self, place: [f64; 2]) {
        self.0.mouse(Motion::Hover, place);
    }

    /// Presses the left button at `from`, and releases it at `to`.
    pub fn drag(&mut self, from: [f64; 2], to: [f64; 2]) {
        self.0.mouse(Motion::Press(Button::Left), from);
        self.0.mouse(Motion::Drag(Button::Left), to);
        self.0.mouse(Motion::Release(Button::Left), to);
    }

    /// Like [`click`](Self::click), with the right button.
    #[track_caller]
    pub fn right_click(&mut self, selector: &str, text: &str) {
        let place = self.place(selector, text, [0.5; 2]);
        self.0.mouse(Motion::Press(Button::Right), place);
        self.0.mouse(Motion::Release(Button::Right), place);
    }

    /// Picks the option with this value in a menu.
    #[track_caller]
    pub fn choose(&mut self, selector: &str, value: &str) {
        let menu = format!("Object.assign({}[0], {{value: {}}})", shown(selector), json!(value));
        self.evaluate(&format!("{menu}.dispatchEvent(new Event('change'))"));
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
            self.0.press(key);
            self.evaluate("0");
        }
    }

    /// Inserts text into the element that has the focus.
    pub fn type_text(&mut self, text: &str) {
        self.0.type_text(text);
    }
}

fn shown(selector: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].filter((it) => it.checkVisibility())",
        json!(selector)
    )
}
