//! Draws the table on the terminal, and reads the keys.

use super::feed::Feed;
use super::keys::{HELP, Keys, Request};
use super::table::{Order, Table};
use crate::terminal::text;
use crossterm::event::{self, Event};
use crossterm::style::{Attribute, Print, SetAttribute};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue};
use std::io::{self, Write};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tracewright_capture::control::{self, Reply};
use tracewright_recording::Recording;

/// The longest that a key waits to be read.
const KEY_DELAY: Duration = Duration::from_millis(50);
/// The heading, the titles, the status and the help.
const FIXED_LINES: usize = 4;

/// Gives the terminal back when it is dropped, also in a panic.
struct TakenTerminal;

impl TakenTerminal {
    fn take() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let taken = Self;
        execute!(io::stdout(), EnterAlternateScreen, cursor::Hide)?;
        Ok(taken)
    }
}

impl Drop for TakenTerminal {
    fn drop(&mut self) {
        // These fail only if the terminal has gone.
        let _ = execute!(io::stdout(), cursor::Show, LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}

struct Screen {
    table: Table,
    keys: Keys,
    is_paused: bool,
    /// The index of the first row that is in view.
    scroll: usize,
    /// The outcome of the last save.
    notice: Option<String>,
    /// The recorder cannot answer unless we go on taking its records, so another thread asks.
    saving: Option<JoinHandle<String>>,
}

/// Runs until the recording ends, or the user quits. It returns true for the latter.
pub fn run(feed: &mut Feed, table: Table) -> io::Result<bool> {
    let _taken = TakenTerminal::take()?;
    let mut screen = Screen {
        table,
        keys: Keys::default(),
        is_paused: false,
        scroll: 0,
        notice: None,
        saving: None,
    };
    let mut has_changed = true;
    let mut wants_to_quit = false;
    while !feed.has_ended() {
        if std::mem::take(&mut has_changed) {
            screen.draw(feed.recording())?;
        }
        if let Some(window) = feed.next_window(KEY_DELAY).filter(|_| !screen.is_paused) {
            screen.table.show(window, feed.recording());
            has_changed = true;
        }
        while event::poll(Duration::ZERO)? {
            has_changed = true;
            let Event::Key(key) = event::read()? else { continue };
            match screen.keys.press(key, &mut screen.table, room_for_rows()?) {
                Some(Request::Quit) => wants_to_quit = true,
                Some(Request::TogglePause) => screen.is_paused ^= true,
                Some(Request::Save) => _ = screen.saving.get_or_insert_with(|| thread::spawn(save)),
                None => screen.table.arrange(feed.recording()),
            }
        }
        if let Some(saving) = screen.saving.take_if(|saving| saving.is_finished()) {
            screen.notice = saving.join().ok();
            has_changed = true;
        }
        if wants_to_quit && screen.saving.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn room_for_rows() -> io::Result<usize> {
    Ok(usize::from(terminal::size()?.1).saturating_sub(FIXED_LINES))
}

fn save() -> String {
    match control::ask(std::process::id(), &control::Request::Snapshot { path: None }) {
        Ok(Reply::Saved { path }) => format!("wrote {}", path.display()),
        Ok(_) => "the recorder did not save".into(),
        Err(cause) => cause.to_string(),
    }
}

impl Screen {
    fn status(&self, recording: &Recording) -> String {
        let order = match self.table.order {
            Order::Own => "by self",
            Order::Total => "by total",
            Order::Name => "by name",
        };
        let has_filter = self.keys.is_typing || !self.table.filter.is_empty();
        let caret = if self.keys.is_typing { "_" } else { "" };
        let warning = recording.warnings.last().map(|it| format!("warning: {}", it.message));
        let parts = [
            self.is_paused.then(|| "paused".into()),
            Some(order.into()),
            has_filter.then(|| format!("filter: {}{caret}", self.table.filter)),
            self.notice.clone().or(warning),
        ];
        text::safe(&Vec::from_iter(parts.into_iter().flatten()).join(", ")).into()
    }

    fn draw(&mut self, recording: &Recording) -> io::Result<()> {
        let (width, height) = terminal::size()?;
        let room = room_for_rows()?;
        let cursor = self.table.cursor;
        self.scroll = self.scroll.clamp((cursor + 1).saturating_sub(room.max(1)), cursor);
        let mut lines = vec![self.table.heading()];
        lines.extend(self.table.lines(recording, Some(width.into()), self.scroll, room));
        lines.resize(room + 2, String::new());
        lines.extend([self.status(recording), HELP.into()]);

        let mut out = Vec::new();
        for (line, y) in lines.iter().zip(0..height) {
            let look = match usize::from(y).checked_sub(2) {
                None => Attribute::Bold,
                Some(row) if row < room && self.scroll + row == cursor => Attribute::Reverse,
                Some(_) => Attribute::Reset,
            };
            let start = cursor::MoveTo(0, y);
            let line = text::fit(line, width.into());
            queue!(
                out,
                start,
                Clear(ClearType::UntilNewLine),
                SetAttribute(look),
                Print(line),
                SetAttribute(Attribute::Reset)
            )?;
        }
        let mut terminal = io::stdout().lock();
        terminal.write_all(&out)?;
        terminal.flush()
    }
}
