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
    /// What is between backticks stays on one line if it can, so that a command can be copied.
    pub fn wrap(self, indent: usize, text: &str) -> String {
        let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(indent).max(20));
        let mut wrapped = String::new();
        let mut used = 0;
        let text = text::safe(text);
        let words: Vec<_> = text.split(' ').collect();
        for (index, &word) in words.iter().enumerate() {
            let needed = quoted_width(&words[index..]).filter(|&width| width <= room);
            if index > 0 && used + 1 + needed.unwrap_or(text::width(word)) > room {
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

/// The width of the words up to the closing backtick. `None` unless the first word opens a pair.
fn quoted_width(words: &[&str]) -> Option<usize> {
    words.first()?.strip_prefix('`').filter(|rest| !rest.contains('`'))?;
    let last = 1 + words[1..].iter().position(|word| word.contains('`'))?;
    Some(last + words[..=last].iter().map(|word| text::width(word)).sum::<usize>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_command_is_broken_only_if_it_is_wider_than_a_line() {
        let wrap = |text| Terminal { width: Some(20), has_colour: false }.wrap(0, text);
        assert_eq!(wrap("next, try `ls -l /tmp`, or not"), "next, try\n`ls -l /tmp`, or not");
        assert_eq!(wrap("try `ls -l /tmp /var /home`"), "try `ls -l /tmp /var\n/home`");
    }
}
