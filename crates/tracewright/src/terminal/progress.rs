//! A bar on standard error, for work that turns out to be long. Only a terminal gets one.

use super::{notices, text};
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const WIDTH: usize = 20;
const WORTH_A_BAR: Duration = Duration::from_millis(500);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

/// When the line that is on show was drawn.
static DRAWN: Mutex<Option<Instant>> = Mutex::new(None);

fn drawn() -> MutexGuard<'static, Option<Instant>> {
    DRAWN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn is_welcome() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn bar(part: f64) -> String {
    format!("[{:WIDTH$}]", "#".repeat((part.clamp(0.0, 1.0) * WIDTH as f64) as usize))
}

/// Replaces the line that is on show, unless that is newer than `age`.
fn draw_after(age: Duration, line: impl FnOnce() -> String) {
    let mut drawn = drawn();
    if drawn.is_none_or(|it| it.elapsed() >= age) {
        // A line that wrapped could not be drawn over.
        let room = notices::terminal().width.unwrap_or(80).saturating_sub(1);
        let _ = write!(io::stderr(), "{CLEAR_LINE}{}", text::fit(&text::safe(&line()), room));
        *drawn = Some(Instant::now());
    }
}

pub fn draw(line: impl FnOnce() -> String) {
    draw_after(REDRAW_INTERVAL, line);
}

pub fn clear() {
    if drawn().take().is_some() {
        let _ = io::stderr().write_all(CLEAR_LINE.as_bytes());
    }
}

fn line(what: &str, part: Option<f64>, start: Instant) -> String {
    match part {
        Some(part) => format!("{} {:3.0}% {what}", bar(part), 100.0 * part),
        None => format!("{what} ({} s)", start.elapsed().as_secs()),
    }
}

/// For each pass over a recording's records.
pub fn of_passes(what: String) -> Option<Box<dyn Fn(f64) + Send + Sync>> {
    let start = Instant::now();
    let tell = move |part: f64| match part < 1.0 && start.elapsed() >= WORTH_A_BAR {
        true => draw(|| line(&what, Some(part), start)),
        false => clear(),
    };
    is_welcome().then(|| Box::new(tell) as _)
}

/// `part` is asked from another thread how far the work is.
pub fn during<T>(what: &str, part: impl Fn() -> Option<f64> + Send, work: impl FnOnce() -> T) -> T {
    if !is_welcome() {
        return work();
    }
    let (start, (running, ended)) = (Instant::now(), mpsc::channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut pause = WORTH_A_BAR;
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                // A download's bar is drawn more often, and so keeps the line.
                draw_after(3 * REDRAW_INTERVAL, || line(what, part(), start));
                pause = REDRAW_INTERVAL;
            }
            clear();
        });
        let _running = running;
        work()
    })
}
