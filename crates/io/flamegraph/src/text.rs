//! Turns names and notes into text that XML can hold.

use std::fmt::{self, Write};

/// Shows text so that it is safe as character data and in double-quoted attributes.
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            // XML forbids most of these even as references, so show Unicode's pictures of them.
            '\0'..='\x1f' => f.write_char(('␀'..='␟').nth(c as usize).unwrap_or('\u{fffd}')),
            '\x7f'..='\u{9f}' | '\u{fffe}' | '\u{ffff}' => f.write_char('\u{fffd}'),
            _ => f.write_char(c),
        })
    }
}

/// Breaks text between words, which SVG does not do for itself.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        let mut line = String::new();
        for word in paragraph.split_inclusive(' ') {
            if !line.is_empty() && line.chars().count() + word.chars().count() > columns {
                lines.push(std::mem::take(&mut line));
            }
            line.push_str(word);
        }
        lines.push(line);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_words_and_line_breaks() {
        assert_eq!(wrap("a bb ccc\nunbreakable", 6), ["a bb ", "ccc", "unbreakable"]);
    }
}
