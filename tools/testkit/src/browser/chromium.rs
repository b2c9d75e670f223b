//! Headless Chromium, driven through its debugging pipe.

use super::{Button, Driver, Motion};
use crate::Scratch;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, ChildStdout, Stdio};

const START: &str = "exec chromium-headless-shell --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync \
    --user-data-dir=profile --remote-debugging-pipe \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1";

pub struct Chromium {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    last_id: u64,
    loads: u64,
    requests: Vec<String>,
    _profile: Scratch,
}

impl Chromium {
    pub fn start() -> Self {
        let profile = Scratch::new();
        let is_root = profile.dir().metadata().unwrap().uid() == 0;
        let mut command = profile.command("sh");
        command.args(["-c", START, "sh"]).args(is_root.then_some("--no-sandbox"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut chromium = Self {
            process,
            answers,
            session: None,
            last_id: 0,
            loads: 0,
            requests: Vec::new(),
            _profile: profile,
        };
        let tab = chromium.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = chromium
            .call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}));
        chromium.session = Some(attached["sessionId"].clone());
        for domain in ["Runtime", "Log", "Network", "Page"] {
            chromium.call(&format!("{domain}.enable"), json!({}));
        }
        chromium.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        chromium
    }

    /// Reads an answer or an event. `method` is what is being waited for.
    #[track_caller]
    fn receive(&mut self, method: &str) -> Value {
        let mut bytes = Vec::new();
        self.answers.read_until(0, &mut bytes).unwrap();
        assert!(bytes.pop().is_some(), "Chromium ended; `cargo xtask test` installs it");
        let answer: Value = serde_json::from_slice(&bytes).unwrap();
        let is_error = answer["method"] == "Runtime.exceptionThrown"
            || answer["params"]["entry"]["level"] == "error"
            || answer.get("error").or(answer["result"].get("exceptionDetails")).is_some();
        assert!(!is_error, "at {method}: {:.3000}", answer.to_string());
        self.requests.extend(answer["params"]["request"]["url"].as_str().map(Into::into));
        self.loads += u64::from(answer["method"] == "Page.loadEventFired");
        answer
    }
}

impl Driver for Chromium {
    #[track_caller]
    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.last_id += 1;
        let mut message = json!({"id": self.last_id, "method": method, "params": parameters});
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut answer = self.receive(method);
            if answer["id"] == self.last_id {
                return answer["result"].take();
            }
        }
    }

    fn resize(&mut self, width: u32, height: u32) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    #[track_caller]
    fn navigate(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    #[track_caller]
    fn reload(&mut self) {
        let before = self.loads;
        self.call("Page.reload", json!({}));
        while self.loads == before {
            self.receive("Page.reload");
        }
    }

    #[track_caller]
    fn settle(&mut self, promise: &str) -> Value {
        let asked = json!({"expression": promise, "awaitPromise": true, "returnByValue": true});
        self.call("Runtime.evaluate", asked)["result"]["value"].take()
    }

    fn mouse(&mut self, motion: Motion, [x, y]: [f64; 2]) {
        let (kind, button) = match motion {
            Motion::Hover => ("mouseMoved", None),
            Motion::Press(button) => ("mousePressed", Some(button)),
            Motion::Drag(button) => ("mouseMoved", Some(button)),
            Motion::Release(button) => ("mouseReleased", Some(button)),
        };
        let button = match button {
            None => "none",
            Some(Button::Left) => "left",
            Some(Button::Right) => "right",
        };
        let event = json!({"type": kind, "x": x, "y": y, "button": button, "clickCount": 1});
        self.call("Input.dispatchMouseEvent", event);
    }

    fn press(&mut self, key: &str) {
        let text = match key {
            "Enter" => "\r",
            _ if key.len() == 1 => key,
            _ => "",
        };
        let code = match key {
            "Enter" => 13,
            "Escape" => 27,
            "Tab" => 9,
            _ => 0,
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    fn requests(&self) -> Option<&[String]> {
        Some(&self.requests)
    }
}

impl Drop for Chromium {
    /// Chromium and all its processes end when its pipe is closed.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = std::io::copy(&mut self.answers, &mut std::io::sink());
        let _ = self.process.wait();
    }
}
