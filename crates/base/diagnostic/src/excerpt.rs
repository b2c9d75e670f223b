//! Shows a piece of what a user wrote, such as a filter or a script, safely and at a readable width.

use std::ops::Range;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const EXCERPT_COLUMNS: usize = 76;
const MARKED_COLUMNS: usize = 40;

/// Returns two lines, with no newline at the end: the source, cut to fit a terminal, and
/// carets under the bytes in `span`.
pub fn excerpt(source: &str, span: Range<usize>) -> String {
    let before = sanitize(source[..span.start].trim_start());
    let marked = sanitize(&source[span.clone()]);
    let after = sanitize(source[span.end..].trim_end());
    let fits = before.width() + marked.width() + after.width() <= EXCERPT_COLUMNS;
    let marked = if fits { marked } else { head(&marked, MARKED_COLUMNS) };
    let room = EXCERPT_COLUMNS.saturating_sub(marked.width());
    let before = tail(&before, room.saturating_sub(after.width()).max(room / 2));
    let after = head(&after, room.saturating_sub(before.width()));
    let indent = " ".repeat(before.width());
    let carets = "^".repeat(marked.width().max(1));
    format!("{before}{marked}{after}\n{indent}{carets}")
}

/// Shortens and sanitizes text from a user or a traced program, for use in a message.
pub fn abbreviate(text: &str) -> String {
    head(&sanitize(text), MARKED_COLUMNS)
}

/// Returns true for characters of no width that come along when text is copied from a page.
pub fn is_invisible(c: char) -> bool {
    matches!(c, '\u{feff}' | '\u{200b}' | '\u{2060}' | '\u{200e}' | '\u{200f}')
}

/// Replaces the characters that could move a terminal's cursor or reorder its text.
fn sanitize(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = |c: char| match c {
        _ if c.is_whitespace() => ' ',
        _ if c.is_control() || reorders(c) => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.replace("\r\n", "\n").chars().filter(|&c| !is_invisible(c)).map(shown).collect()
}

fn head(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    shortened(text.chars(), columns).collect()
}

fn tail(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    shortened(text.chars().rev(), columns).collect::<String>().chars().rev().collect()
}

fn shortened(chars: impl Iterator<Item = char>, columns: usize) -> impl Iterator<Item = char> {
    let mut used = 0;
    let fits = move |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    chars.take_while(fits).chain(['…'])
}
