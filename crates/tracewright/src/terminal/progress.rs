//! A bar on standard error, for work that turns out to be long. Only a terminal gets one.

use super::{notices, text};
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const WIDTH: usize = 20;
const DELAY_BEFORE_BAR: Duration = Duration::from_millis(500);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

/// When the line that is on show was drawn.
static DRAWN: Mutex<Option<Instant>> = Mutex::new(None);

fn drawn() -> MutexGuard<'static, Option<Instant>> {
    DRAWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether standard error is a terminal that can redraw a line.
pub fn can_draw() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// A bar that is filled to `part`, from 0 to 1.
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

/// Replaces the line that is on show, unless that has only just been drawn.
pub fn draw(line: impl FnOnce() -> String) {
    draw_after(REDRAW_INTERVAL, line);
}

/// Erases the line that is on show, if there is one.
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

/// Makes a callback that shows the progress of each pass over a recording. `None` without a
/// terminal.
pub fn of_passes(what: String) -> Option<Box<dyn Fn(f64) + Send + Sync>> {
    let start = Instant::now();
    let report = move |part: f64| match part < 1.0 && start.elapsed() >= DELAY_BEFORE_BAR {
        true => draw(|| line(&what, Some(part), start)),
        false => clear(),
    };
    can_draw().then(|| Box::new(report) as _)
}

/// Shows progress while `work` runs. Another thread asks `part` how far it is, from 0 to 1.
pub fn during<T>(what: &str, part: impl Fn() -> Option<f64> + Send, work: impl FnOnce() -> T) -> T {
    if !can_draw() {
        return work();
    }
    let start = Instant::now();
    // Dropping the sender ends the drawing thread, even if the work panics.
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut pause = DELAY_BEFORE_BAR;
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
