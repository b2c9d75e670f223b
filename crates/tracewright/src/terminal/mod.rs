//! Text for people: safe, aligned, no wider than the terminal, and coloured only where welcome.

pub mod downloads;
pub mod notices;
pub mod progress;
pub mod table;
pub mod text;

use anstyle::{AnsiColor, Style};
use std::env;
use std::io::IsTerminal;
use std::os::fd::AsFd;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// What an output stream can show.
#[derive(Clone, Copy)]
pub struct Terminal {
    /// Its width in columns. `None` for a file or a pipe, where nothing is cut.
    pub width: Option<usize>,
    pub has_colour: bool,
}

impl Terminal {
    /// Looks at the stream, and at `COLUMNS`, `NO_COLOR` and `TERM`.
    pub fn of(stream: impl AsFd + IsTerminal) -> Self {
        let asked = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let actual = rustix::termios::tcgetwinsize(&stream).ok().map(|size| size.ws_col.into());
        let refuses_colour = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self {
            width: asked.or(actual).filter(|&width| width > 0),
            has_colour: stream.is_terminal() && !refuses_colour,
        }
    }

    /// Styles the text, if the terminal has colour.
    pub fn paint(self, style: Style, text: &str) -> String {
        if self.has_colour { format!("{style}{text}{style:#}") } else { text.into() }
    }

    /// Breaks `text` between words. Its first line follows `indent` columns that are already there.
    pub fn wrap(self, indent: usize, text: &str) -> String {
        let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(indent).max(20));
        let mut wrapped = String::new();
        let mut used = 0;
        for (index, word) in text::safe(text).split(' ').enumerate() {
            if index > 0 && used + 1 + text::width(word) > room {
                wrapped += &format!("\n{:indent$}", "");
                used = 0;
            } else if index > 0 {
                wrapped.push(' ');
                used += 1;
            }
            wrapped += word;
            used += text::width(word);
        }
        wrapped
    }
}
