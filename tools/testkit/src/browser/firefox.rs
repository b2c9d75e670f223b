//! Headless Firefox, driven through Marionette, which it serves on a port of the loopback.

use super::{Button, Driver, Motion};
use crate::Scratch;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Stdio};
use std::time::Duration;

/// Firefox resolves no name, and its services that call home are off. With port
/// 0 it picks a free one.
const PREFERENCES: &str = r#"
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("services.settings.server", "data:,");
user_pref("browser.region.network.url", "");
user_pref("browser.safebrowsing.update.enabled", false);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.startup.page", 0);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("datareporting.healthreport.uploadEnabled", false);
user_pref("app.normandy.enabled", false);
user_pref("app.update.enabled", false);
user_pref("extensions.update.enabled", false);
user_pref("extensions.getAddons.cache.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
user_pref("dom.push.connection.enabled", false);
"#;

/// Marionette does not report a page's exceptions, so the page is made to keep the first.
const KEEP_FAILURE: &str = "document.documentElement.dataset.failure ??= (
    addEventListener('error', (it) => (document.documentElement.dataset.failure ||= it.message)), '')";

pub struct Firefox {
    connection: BufReader<TcpStream>,
    last_id: u64,
    process: Process,
    _profile: Scratch,
}

/// Firefox's main process, which takes the others with it when it ends.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Firefox {
    pub fn start() -> Self {
        let profile = Scratch::new();
        profile.write("user.js", PREFERENCES);
        let mut command = profile.command("firefox-esr");
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]).arg(profile.dir());
        // With this, Firefox ends rather than connect to another host.
        command.env("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1").env("HOME", profile.dir());
        command.env("MOZ_CRASHREPORTER_DISABLE", "1");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let started = command.spawn().expect("`cargo xtask test --long` installs Firefox");
        let mut process = Process(started);
        let port: u16 = loop {
            let announced = std::fs::read_to_string(profile.path("MarionetteActivePort"));
            if let Some(port) = announced.ok().and_then(|text| text.trim().parse().ok()) {
                break port;
            }
            assert_eq!(process.0.try_wait().unwrap(), None, "Firefox ended as it started");
            std::thread::sleep(Duration::from_millis(50));
        };
        let connection = BufReader::new(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap());
        let mut firefox = Self { connection, last_id: 0, process, _profile: profile };
        let _greeting = firefox.receive();
        firefox.call("WebDriver:NewSession", json!({}));
        firefox
    }

    /// A message is its length, a colon, and JSON.
    #[track_caller]
    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.connection.read_until(b':', &mut length).unwrap();
        assert!(length.pop().is_some(), "Firefox ended: {:?}", self.process.0.try_wait());
        let mut message = vec![0; String::from_utf8(length).unwrap().parse().unwrap()];
        self.connection.read_exact(&mut message).unwrap();
        serde_json::from_slice(&message).unwrap()
    }

    #[track_caller]
    fn run(&mut self, expression: &str) -> Value {
        let script = json!({"script": format!("return ({expression})"), "args": []});
        self.call("WebDriver:ExecuteScript", script)["value"].take()
    }

    fn press_each(&mut self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let source = json!({"type": "key", "id": "keys", "actions": strokes.collect::<Value>()});
        self.call("WebDriver:PerformActions", json!({"actions": [source]}));
    }
}

impl Driver for Firefox {
    #[track_caller]
    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.last_id += 1;
        let message = json!([0, self.last_id, method, parameters]).to_string();
        let framed = format!("{}:{message}", message.len());
        self.connection.get_mut().write_all(framed.as_bytes()).unwrap();
        let mut answer = self.receive();
        assert!(answer[2].is_null(), "at {method}: {:.3000}", answer[2].to_string());
        answer[3].take()
    }

    fn resize(&mut self, width: u32, height: u32) {
        let frame = self.run("outerHeight - innerHeight").as_u64().unwrap();
        let size = json!({"width": width, "height": u64::from(height) + frame});
        self.call("WebDriver:SetWindowRect", size);
    }

    #[track_caller]
    fn navigate(&mut self, url: &str) {
        self.call("WebDriver:Navigate", json!({"url": url}));
    }

    #[track_caller]
    fn reload(&mut self) {
        self.call("WebDriver:Refresh", json!({}));
    }

    #[track_caller]
    fn settle(&mut self, promise: &str) -> Value {
        let mut both = self.run(&format!("{promise}.then((value) => [value, {KEEP_FAILURE}])"));
        assert_eq!(both[1], "", "the page has thrown an exception");
        both[0].take()
    }

    fn mouse(&mut self, motion: Motion, [x, y]: [f64; 2]) {
        let number = |button| if button == Button::Left { 0 } else { 2 };
        let mut actions = vec![json!({"type": "pointerMove", "x": x as i64, "y": y as i64})];
        actions.extend(match motion {
            Motion::Hover | Motion::Drag(_) => None,
            Motion::Press(button) => Some(json!({"type": "pointerDown", "button": number(button)})),
            Motion::Release(button) => Some(json!({"type": "pointerUp", "button": number(button)})),
        });
        let source = json!({"type": "pointer", "id": "mouse", "actions": actions});
        self.call("WebDriver:PerformActions", json!({"actions": [source]}));
    }

    /// WebDriver has a character of the private use area for each key that types none.
    fn press(&mut self, key: &str) {
        self.press_each(match key {
            "Tab" => "\u{e004}",
            "Enter" => "\u{e006}",
            "Escape" => "\u{e00c}",
            "End" => "\u{e010}",
            "ArrowLeft" => "\u{e012}",
            "ArrowUp" => "\u{e013}",
            "ArrowRight" => "\u{e014}",
            "ArrowDown" => "\u{e015}",
            _ if key.len() == 1 => key,
            _ => panic!("the key {key} is not known"),
        });
    }

    fn type_text(&mut self, text: &str) {
        self.press_each(text);
    }

    fn requests(&self) -> Option<&[String]> {
        None
    }
}
