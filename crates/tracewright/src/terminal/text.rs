//! Single values as text.

use std::borrow::Cow;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Spells out the characters that would drive the terminal or reorder a line.
pub fn safe(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect::<String>().into()
}

pub fn width(text: &str) -> usize {
    text.width()
}

/// Cuts out the middle: the ends of a path, a C++ name or a command line say the most.
pub fn fit(text: &str, room: usize) -> Cow<'_, str> {
    fn take(characters: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
        let fits =
            |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some();
        characters.take_while(fits).collect()
    }
    if width(text) <= room {
        return text.into();
    }
    let room = room.saturating_sub(1);
    let (start, end) = (take(text.chars(), room - room / 3), take(text.chars().rev(), room / 3));
    start.into_iter().chain(['…']).chain(end.into_iter().rev()).collect::<String>().into()
}

pub fn time(nanoseconds: u64) -> String {
    let scaled = |unit: f64| nanoseconds as f64 / unit;
    match nanoseconds {
        0 => "0".into(),
        1..1_000 => format!("{nanoseconds} ns"),
        1_000..1_000_000 => format!("{:.1} µs", scaled(1e3)),
        1_000_000..1_000_000_000 => format!("{:.1} ms", scaled(1e6)),
        _ => format!("{:.2} s", scaled(1e9)),
    }
}

fn sign(number: i64) -> &'static str {
    ["-", "", "+"][(number.signum() + 1) as usize]
}

pub fn growth(nanoseconds: i64) -> String {
    format!("{}{}", sign(nanoseconds), time(nanoseconds.unsigned_abs()))
}

/// Empty if there was nothing before.
pub fn growth_share(nanoseconds: i64, before: u64) -> String {
    match before {
        0 => String::new(),
        _ => format!(
            "{}{:.1}%",
            sign(nanoseconds),
            100.0 * nanoseconds.unsigned_abs() as f64 / before as f64
        ),
    }
}

pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        _ => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
    }
}

/// As in "1 sample" and "2,000 samples".
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// As it could be typed to a shell.
pub fn command_line(words: &[impl AsRef<str>]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+@%".contains(c);
    let quoted = words.iter().map(AsRef::as_ref).map(|word| match word {
        _ if !word.is_empty() && word.chars().all(is_plain) => word.to_owned(),
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    });
    quoted.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_are_cut_by_their_width() {
        assert_eq!(fit("日本語のながい名前", 10), "日本語…前");
        assert_eq!(fit("abcdefghij", 7), "abcd…ij");
    }

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(safe("a\x1b[2J\nb\u{9b}"), r"a\u{1b}[2J\nb\u{9b}");
    }
}
